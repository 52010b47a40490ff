import { once } from "node:events";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { AgentEnv, Backend, BoundTool, InstanceContext, Menus, Probe, Turn } from "../../core/session/backend.ts";
import { missingProgram } from "../find-program.ts";
import { sandboxAccess } from "../sandboxed.ts";
import { payerOf } from "../vendors/account.ts";
import { needsRestraint, presetOf } from "../vendors/presets.ts";
import { AgentSession, reopenMethod, savedOf } from "./agent-session.ts";
import { isWithin, modelMenu, modeMenu, modesWithin } from "./config-options.ts";
import { examine, sampleOffer } from "./probe.ts";
import { launchOf, Pool, type Pooled } from "./process-pool.ts";
import { Exchange } from "./prompt-turn.ts";
import { dialectOf } from "./steering.ts";
import { Grant, ToolEndpoint } from "./tool-endpoint.ts";

const SESSIONS_PER_PROCESS = 8;

interface Attached {
  pooled: Pooled;
  session: Promise<AgentSession>;
  opened?: AgentSession;
  /** Unset for a conversation that has no tools, such as a run's task. */
  grant: Grant | undefined;
  busy: boolean;
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  const aborted = signal.aborted ? Promise.resolve() : once(signal, "abort");
  return Promise.race([work, aborted.then(() => Promise.reject(signal.reason))]);
}

/** A new mode or a first need of tools calls for a new session, but not at the price of the conversation. */
function canStay({ pooled, grant }: Attached, turn: Turn<"acp">, tools: BoundTool[]): boolean {
  if (pooled.process.failure || pooled.launch !== launchOf(turn)) return false;
  if (!pooled.replaceable) return pooled.restrained || !needsRestraint(turn);
  return pooled.restrained === needsRestraint(turn) && (grant !== undefined || !tools.length);
}

const commandLine = ({ agent }: AgentEnv<"acp">) => JSON.stringify([agent.command, agent.args]);

export class AcpBackend implements Backend<"acp"> {
  readonly cancelGraceMs = 8000;
  readonly #pool = new Pool(async () => [await this.#endpoint.host()]);
  readonly #endpoint = new ToolEndpoint();
  /** By conversation, least recently used first. */
  readonly #attached = new Map<string, Attached>();
  /** A conversation that comes back must wait until its old session has closed. */
  readonly #closing = new Map<string, Promise<void>>();
  /** The process that last held each conversation, for as long as that process lives. */
  readonly #lastOn = new Map<string, Pooled>();
  /** Where each running turn is, or is about to be. */
  readonly #arriving = new WeakMap<InstanceContext, Promise<Attached>>();
  /** What each agent showed when it last started, by its command line. */
  readonly #known = new Map<string, Probe>();

  async run(turn: Turn<"acp">): Promise<string> {
    const attached = await this.#arrive(turn);
    const { pooled, grant } = attached;
    try {
      const session = await unlessAborted(attached.session, turn.signal);
      for (const notice of await unlessAborted(session.configure(turn), turn.signal)) turn.notice(notice);
      const reply = await new Exchange(turn, session, await session.process.ready, grant).run();
      const excuse = turn.isHost && grant && !grant.used && presetOf(turn.agent)?.withoutTools;
      if (excuse) turn.notice(`"${turn.agent.name}" has not taken Rookery's tools, so it can't delegate. ${excuse}`);
      return reply;
    } finally {
      attached.busy = false;
      grant?.rest();
      if (turn.signal.aborted && presetOf(turn.agent)?.closeAfterCancel) await this.release(turn.conversation);
      pooled.leave();
    }
  }

  /** Asked only about a running turn, which may not have reached its process yet. */
  async steerable(instanceContext: InstanceContext<"acp">): Promise<boolean> {
    const preset = presetOf(instanceContext.agent);
    const arriving =
      this.#arriving.get(instanceContext)?.then(({ pooled }) => pooled) ?? this.#pool.pick(instanceContext);
    try {
      return Boolean(dialectOf(await (await arriving).greeting(), preset));
    } catch {
      return false;
    }
  }

  /** Allow-lists are set aside at an agent's launch, and one such as Codex reads its own mode only as a turn begins. */
  exceedsMode(turn: Turn<"acp">): boolean {
    const attached = this.#attached.get(turn.conversation);
    if (!attached?.busy) return false;
    if (sandboxAccess(turn) && attached.pooled.launch !== launchOf(turn)) return true;
    const own = attached.opened?.mode?.current;
    return (needsRestraint(turn) && !attached.pooled.restrained) || Boolean(own && !isWithin(own, turn));
  }

  async menus(instanceContext: InstanceContext<"acp">): Promise<Menus> {
    const pooled = this.#pool.pick(instanceContext);
    const offer = pooled.offer ?? (await pooled.use(() => sampleOffer(pooled.process, instanceContext)));
    pooled.offer = offer;
    return {
      modes: modesWithin(modeMenu(offer), instanceContext),
      models: modelMenu(offer)?.choices.map(({ id, name }) => ({ value: id, name })) ?? [],
    };
  }

  async probe(agentEnv: AgentEnv<"acp">, start: boolean): Promise<Probe> {
    const probe = await this.#look(agentEnv, start);
    const preset = presetOf(agentEnv.agent);
    // Agents that share a program, and so its probe, may differ in their keys.
    return preset && probe.status === "ready"
      ? { ...probe, detail: `${probe.detail} Its work is billed to ${payerOf(agentEnv, preset)}.` }
      : probe;
  }

  async #look(agentEnv: AgentEnv<"acp">, start: boolean): Promise<Probe> {
    const missing = missingProgram(agentEnv);
    if (missing) return missing;
    if (!start)
      return (
        this.#known.get(commandLine(agentEnv)) ?? {
          status: "unknown",
          detail: "Found, but not started yet.",
          steerable: false,
        }
      );
    const pooled = this.#pool.pick(agentEnv);
    // Agent types that run on one agent share one probe.
    pooled.examined ??= pooled.use(() => examine(pooled.process, agentEnv, true)).finally(() => pooled.retire());
    const probe = await pooled.examined;
    this.#known.set(commandLine(agentEnv), probe);
    if (!pooled.users) await pooled.process.shutDown();
    return probe;
  }

  release(conversation: string): Promise<void> {
    const attached = this.#attached.get(conversation);
    if (!attached) return this.#closing.get(conversation) ?? Promise.resolve();
    this.#forget(conversation, attached);
    const closing = this.#close(attached).finally(
      () => this.#closing.get(conversation) === closing && this.#closing.delete(conversation),
    );
    this.#closing.set(conversation, closing);
    return closing;
  }

  async close(): Promise<void> {
    await this.#pool.close();
    await this.#endpoint.close();
  }

  async #close({ session, pooled }: Attached): Promise<void> {
    await session.then(
      (open) => open.close(),
      () => {},
    );
    const isEmpty = ![...this.#attached.values()].some((each) => each.pooled === pooled);
    if (pooled.owner || !existsSync(pooled.workdir) || (isEmpty && !pooled.replaceable)) pooled.retire();
  }

  #forget(conversation: string, attached: Attached): void {
    this.#endpoint.revoke(attached.grant);
    if (this.#attached.get(conversation) === attached) this.#attached.delete(conversation);
  }

  #arrive(turn: Turn<"acp">): Promise<Attached> {
    const sharesProcess = !presetOf(turn.agent)?.sharesMcpServers;
    if (sharesProcess && !this.#lastOn.has(turn.conversation)) this.#pool.warm(turn);
    const arriving = turn.tools().then((tools) => {
      const before = this.#attached.get(turn.conversation);
      const attached = before && canStay(before, turn, tools) ? before : this.#attach(turn, tools);
      this.#attached.delete(turn.conversation);
      this.#attached.set(turn.conversation, attached);
      attached.busy = true;
      attached.pooled.enter();
      if (attached.grant) Object.assign(attached.grant, { turn, tools });
      return attached;
    });
    this.#arriving.set(turn, arriving);
    return arriving;
  }

  #attach(instanceContext: InstanceContext<"acp">, tools: BoundTool[]): Attached {
    const { conversation } = instanceContext;
    const grant = tools.length ? new Grant() : undefined;
    const left = this.#lastOn.get(conversation);
    const leaving = this.release(conversation);
    const owner = grant && presetOf(instanceContext.agent)?.sharesMcpServers ? conversation : undefined;
    const holder = presetOf(instanceContext.agent)?.locksSessions ? left : undefined;
    const goesBack = holder && !holder.process.failure && holder.launch === launchOf(instanceContext);
    // A process that can't close a session would go on with the old one's tools.
    const pooled = goesBack
      ? holder
      : this.#pool.pick(instanceContext, {
          owner,
          avoid: left?.process.routes.has(savedOf(instanceContext).sessionId ?? "") ? left : undefined,
        });
    this.#lastOn.set(conversation, pooled);
    const open = async () => {
      const [greeting] = await Promise.all([pooled.process.ready, leaving]);
      if (holder && !goesBack) {
        holder.retire();
        await Promise.race([
          holder.process.gone,
          sleep(instanceContext.config.limits.agentStartSeconds * 1000, undefined, { ref: false }),
        ]);
      }
      const server =
        grant && (await this.#endpoint.admit(grant, greeting, instanceContext.config.limits.messageBytes * 2));
      return AgentSession.open(pooled.process, instanceContext, server ? [server] : []);
    };
    const attached: Attached = { pooled, grant, busy: false, session: open() };
    attached.session.then(
      (opened) => {
        attached.opened = opened;
        return this.#trim(pooled);
      },
      () => this.#forget(conversation, attached),
    );
    if (!pooled.adopted) this.#adopt(instanceContext, pooled);
    return attached;
  }

  #adopt(agentEnv: AgentEnv<"acp">, pooled: Pooled): void {
    pooled.adopted = true;
    void examine(pooled.process, agentEnv, false).then((probe) => this.#known.set(commandLine(agentEnv), probe));
    pooled.process.gone.finally(() => {
      for (const [conversation, last] of this.#lastOn) if (last === pooled) this.#lastOn.delete(conversation);
      for (const [conversation, attached] of this.#attached)
        if (attached.pooled === pooled) this.#forget(conversation, attached);
    });
  }

  /** Closes a process's least used sessions, if they can be loaded again. */
  async #trim(pooled: Pooled): Promise<void> {
    const greeting = await pooled.process.ready;
    if (!greeting.agentCapabilities?.sessionCapabilities?.close || !reopenMethod(greeting)) return;
    const its = [...this.#attached].filter(([, attached]) => attached.pooled === pooled);
    const spare = its.filter(([, { busy }]) => !busy).slice(0, Math.max(0, its.length - SESSIONS_PER_PROCESS));
    for (const [conversation] of spare) void this.release(conversation);
  }
}
