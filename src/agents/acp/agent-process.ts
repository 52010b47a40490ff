import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type {
  ClientConnection,
  InitializeResponse,
  RequestPermissionRequest,
  RequestPermissionResponse,
  SessionUpdate,
  Stream,
} from "@agentclientprotocol/sdk";
import { messageOf } from "../../../protocol/errors.ts";
import { cut } from "../../../protocol/format/text.ts";
import { isRecord } from "../../../protocol/objects.ts";
import { VERSION } from "../../../protocol/version.ts";
import { redact, secretValues } from "../../config/environment.ts";
import { type AgentEnv, Crashed, CutOff } from "../../core/session/backend.ts";
import type { Log } from "../../lib/log.ts";
import type { OwnedProcess } from "../../lib/processes.ts";
import { startAgent } from "../sandboxed.ts";
import { needsRestraint, presetOf } from "../vendors/presets.ts";
import { frameStream } from "./framing.ts";

const DIAGNOSTICS_KEPT = 2000;
const POLITE_EXIT_MS = 4000;
const LAST_WORDS_MS = 200;
const AUTH_REQUIRED = -32000;
const PROTOCOL_VERSION: typeof import("@agentclientprotocol/sdk")["PROTOCOL_VERSION"] = 1;

/** It loads while the first agent starts. */
const sdk = () => import("./sdk.ts");

/** Where one ACP session's traffic goes. */
export interface Route {
  update(update: SessionUpdate): void;
  permission(request: RequestPermissionRequest): Promise<RequestPermissionResponse>;
  /** The next message was too long to take whole. It is about this tool call, if any. */
  abridged(toolCallId: string | undefined): void;
  /** Hands over the pending steers, to an agent that comes for them. */
  drain(): string[];
}

/** The agent answered a request with an error. Its process is still there. */
export class Refused extends Error {
  needsLogin = false;
}

export class NotInstalled extends Error {}

/** One running ACP agent, which may serve several sessions. */
export class AgentProcess {
  readonly routes = new Map<string, Pick<Route, "update"> & { turn: Route | undefined }>();
  readonly ready: Promise<InitializeResponse>;
  /** Resolves once it, and all that it started, is gone. */
  readonly gone: Promise<void>;
  /** Why it can't be used any more. */
  failure: Error | undefined;
  /** Resolves if it ever says whether it is logged in. */
  readonly loggedOut = Promise.withResolvers<boolean>();
  /** What its preset wants each session opened with. */
  readonly sessionMeta: Record<string, unknown> | undefined;
  readonly #name: string;
  readonly #owned: Promise<OwnedProcess>;
  readonly #connection: Promise<ClientConnection>;
  readonly #startSeconds: number;
  readonly #secrets: string[];
  readonly #log: Log;
  #loginHint = "";
  #started = false;
  #diagnostics = "";

  constructor(agentEnv: AgentEnv<"acp">, env: Record<string, string>, ownHosts: () => Promise<string[]>) {
    const { name, basedOn, args = [] } = agentEnv.agent;
    const preset = presetOf(agentEnv.agent);
    const added = needsRestraint(agentEnv) ? preset?.restrain?.(agentEnv) : undefined;
    const kept = Object.entries(env).filter(([variable]) => !preset?.unsetEnv?.includes(variable));
    this.sessionMeta = added?.sessionMeta ?? preset?.sessionMeta;
    const { messageBytes, agentStartSeconds } = agentEnv.config.limits;
    this.#name = basedOn ?? name;
    this.#log = agentEnv.log;
    this.#startSeconds = agentStartSeconds;
    this.#secrets = secretValues(agentEnv.env, agentEnv.config);
    const launchEnv = { ...Object.fromEntries(kept), ...preset?.env?.(env), ...added?.env };
    this.#owned = startAgent(agentEnv, [...args, ...(added?.args ?? [])], launchEnv, ownHosts);
    this.#connection = this.#owned.then(({ child }) => {
      child.stderr.setEncoding("utf8").on("data", (text) => this.#note(text));
      return this.#connect(
        frameStream(child.stdout, child.stdin, messageBytes, {
          intercept: (frame) => this.#intercept(frame),
          abridged: (frame) => this.#abridged(frame),
          noise: (line) => this.#note(`${line}\n`),
          broken: (error) => void this.kill(this.#explain(`was stopped: ${error.message}`)),
        }),
      );
    });
    this.gone = this.#watchExit(agentEnv);
    this.ready = this.starting("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      clientCapabilities: { session: { cursors: {} } },
      clientInfo: { name: "rookery", version: VERSION },
    });
    this.ready.then(
      ({ authMethods }) => {
        this.#started = true;
        const methods = Array.isArray(authMethods) ? authMethods : [];
        this.#loginHint = preset
          ? ` ${preset.login}`
          : methods.map((method) => ` ${method?.description ?? method?.name}`).join(";");
      },
      (error) => this.kill(error),
    );
  }

  async request<Response>(method: string, params: object): Promise<Response> {
    try {
      const { agent } = await this.#connection;
      if (this.failure) throw this.failure;
      return ((await agent.request<Response>(method, params)) ?? {}) as Response;
    } catch (error) {
      // Before anything is awaited: an agent may exit right after it has said why.
      if (this.failure) throw this.failure;
      if (!(error instanceof (await sdk()).RequestError)) throw error;
      const details = error.data === undefined ? "" : ` ${cut(messageOf(error.data), DIAGNOSTICS_KEPT)}`;
      const needsLogin = error.code === AUTH_REQUIRED && /auth|log.?in|api key/i.test(error.message);
      const hint = needsLogin ? ` Log in first.${this.#loginHint}` : "";
      throw Object.assign(
        new Refused(`"${this.#name}" answered ${method} with an error: ${error.message}${details}${hint}`),
        { needsLogin },
      );
    }
  }

  /** A request that involves no model, and so has a deadline. */
  async starting<Response>(method: string, params: object): Promise<Response> {
    const { promise: deadline, reject } = Promise.withResolvers<never>();
    const late = `did not answer ${method} within ${this.#startSeconds} s (limits.agentStartSeconds).`;
    const timer = setTimeout(() => reject(this.#explain(late)), this.#startSeconds * 1000).unref();
    return Promise.race([this.request<Response>(method, params), deadline]).finally(() => clearTimeout(timer));
  }

  notify(method: string, params: object): void {
    // It fails only if the process is gone, and the pending request reports that.
    this.#connection.then(({ agent }) => agent.notify(method, params)).catch(() => {});
  }

  /** Keeps what the agent said while no turn was listening. */
  logAside(text: string): void {
    this.#log.info({ agent: this.#name, text: redact(text, this.#secrets) }, "an agent spoke outside a turn");
  }

  kill(reason: Error = new CutOff(`"${this.#name}" was stopped by the host.`)): Promise<void> {
    this.#fail(reason);
    return this.#end();
  }

  /** Agents save their sessions and end their own children when their input closes, so that comes before any signal. */
  async shutDown(): Promise<void> {
    this.#fail(new CutOff(`"${this.#name}" was shut down by the host.`));
    await this.#owned.then(
      ({ child }) => child.stdin.end(),
      () => {},
    );
    await Promise.race([this.gone, sleep(POLITE_EXIT_MS, undefined, { ref: false })]);
    await this.#end();
  }

  async #connect(stream: Stream): Promise<ClientConnection> {
    return (await sdk())
      .client({ name: "rookery" })
      .onRequest(
        "session/request_permission",
        ({ params }) =>
          this.routes.get(params.sessionId)?.turn?.permission(params) ?? { outcome: { outcome: "cancelled" } },
      )
      .onRequest(
        "craft/drainMidTurnQueue",
        (params) => params as { sessionId?: string },
        ({ params }) => ({
          messages: this.routes.get(String(params?.sessionId))?.turn?.drain() ?? [],
          hasQueuedPrompt: false,
        }),
      )
      .connect(stream);
  }

  #abridged({ params }: Record<string, unknown>): void {
    if (!isRecord(params)) return;
    const id = isRecord(params.update) ? params.update.toolCallId : undefined;
    this.routes.get(String(params.sessionId))?.turn?.abridged(id === undefined ? undefined : String(id));
  }

  #intercept({ method, params }: Record<string, unknown>): boolean {
    if (method === "auth/status_update" && isRecord(params)) this.loggedOut.resolve(params.state === "unauthenticated");
    if (method !== "session/update") return false;
    if (isRecord(params) && isRecord(params.update)) {
      try {
        this.routes.get(String(params.sessionId))?.update(params.update as SessionUpdate);
      } catch (error) {
        this.#note(`A malformed update was ignored: ${messageOf(error)}\n`);
      }
    }
    return true;
  }

  async #watchExit(agentEnv: AgentEnv<"acp">): Promise<void> {
    let pid: number | undefined;
    try {
      const { child } = await this.#owned;
      pid = child.pid;
      const closed = new Promise((resolve) => child.once("close", resolve));
      const [code, signal] = await once(child, "exit");
      // A grandchild can hold the pipes open, so its last output is not waited for long.
      await Promise.race([closed, sleep(LAST_WORDS_MS)]);
      await new Promise(setImmediate);
      const exit = this.#explain(`exited ${signal ? `on ${signal}` : `with code ${code}`}.`);
      // One that can't even start would do no better a second time.
      this.#fail(this.#started ? new Crashed(exit.message) : exit);
    } catch (error) {
      const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
      const { command } = agentEnv.agent;
      this.#fail(
        missing
          ? new NotInstalled(`"${this.#name}" can't start: "${command}" was not found, or ${agentEnv.workdir} is gone.`)
          : this.#explain(`can't start: ${messageOf(error)}`),
      );
    }
    this.#log.info(
      { agent: this.#name, pid, diagnostics: redact(this.#diagnostics, this.#secrets) },
      "agent process ended",
    );
    await this.#end();
  }

  #end(): Promise<void> {
    return this.#owned.then(
      ({ end }) => end(),
      () => {},
    );
  }

  #note(text: string): void {
    this.#diagnostics = (this.#diagnostics + text.slice(-DIAGNOSTICS_KEPT * 2)).slice(-DIAGNOSTICS_KEPT * 2);
  }

  #explain(what: string): Error {
    const tail = redact(this.#diagnostics, this.#secrets).trim().slice(-DIAGNOSTICS_KEPT);
    return new Error(`"${this.#name}" ${what}${tail ? ` Its last output:\n${tail}` : ""}`);
  }

  #fail(reason: Error): void {
    this.failure ??= reason;
    this.#connection.then((connection) => connection.close(reason)).catch(() => {});
  }
}
