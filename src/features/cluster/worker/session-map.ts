import { setTimeout as sleep } from "node:timers/promises";
import { sessionIdOf } from "../../../../protocol/enums.ts";
import { messageOf } from "../../../../protocol/errors.ts";
import type { Agent, Menus, Probe } from "../../../core/session/backend.ts";
import { findAgent, type Setup, usableAgent } from "../../../core/session/services.ts";
import type { Session } from "../../../core/session/session.ts";
import { narrower } from "../../../core/state/modes.ts";
import type { Task } from "../../../core/state/state.ts";
import { bareEnv, conversationOf, SessionInstanceContext } from "../../../core/turn/instance-context.ts";
import { RunningTurns } from "../../../core/turn/turn.ts";
import type { Assignment, Inquiry, RemoteContext } from "../transport/wire.ts";
import type { Engine } from "./engine.ts";
import type { Job } from "./job.ts";
import type { WorkerOptions } from "./worker.ts";

/** Streamed text is sent this often. */
const STREAM_MS = 30;

/** Passes all that happens in one of the engine's sessions to the jobs that it belongs to. */
export class Relay {
  readonly jobs = new Map<string, Job>();

  constructor(session: Session) {
    session.service(RunningTurns).remoteAuthority = ({ task }) => this.jobs.get(task.id);
    session.observers.push((entry, work) => {
      const turn = "turn" in entry ? entry.turn : undefined;
      const id = work?.id ?? (turn ? session.state.turns.get(turn)?.task.id : "task" in entry && entry.task);
      if (id) this.jobs.get(id)?.observe(entry);
      else if (entry.type === "notice") for (const job of this.jobs.values()) job.observe(entry);
    });
    void this.#stream(session);
  }

  async #stream(session: Session): Promise<void> {
    while (!session.closed) {
      if (!session.text.size) await session.activity();
      await sleep(STREAM_MS);
      session.checkpoint();
    }
  }
}

/** Finds the engine's session, agent and instance for what a host names. */
export class SessionMap {
  readonly #engine: Engine;
  readonly #options: WorkerOptions & { workdir: string };
  /** One for each of the hosts' sessions and directories, so that idle ones are unloaded. */
  readonly #sessions = new Map<string, string>();
  /** The latest task of each conversation. */
  readonly #conversations = new Map<string, string>();

  constructor(engine: Engine, options: WorkerOptions & { workdir: string }) {
    this.#engine = engine;
    this.#options = options;
  }

  /** Read anew each time, so a change to the config needs no restart. */
  get setup(): Setup {
    return this.#engine.services.setup(this.#options.workdir, this.#engine.env);
  }

  sessionFor({ host, task }: Assignment, workdir = this.#options.workdir): Session {
    const { sessions } = this.#engine;
    const key = JSON.stringify([host, sessionIdOf(task), workdir]);
    const known = this.#sessions.get(key);
    const session = known ? sessions.get(known) : sessions.create({ workdir, mode: this.#options.permissions });
    this.#sessions.set(key, session.id);
    return session;
  }

  latestIn(conversation: string): { session: Session; task: Task } | undefined {
    const id = this.#conversations.get(conversation);
    const session = id === undefined ? undefined : this.#engine.sessions.get(sessionIdOf(id));
    const task = session?.state.task(id ?? "");
    return session && task && { session, task };
  }

  record(conversation: string, task: Task): void {
    this.#conversations.set(conversation, task.id);
  }

  /** Lets go of the conversation's agent, until its next turn. */
  async release(conversation: string): Promise<void> {
    const { session, task } = this.latestIn(conversation) ?? {};
    if (session && task?.instance) await session.services.release(conversationOf(session, task.instance.key));
  }

  agentFor(setup: Setup, { agent, anyAgent, conversation }: RemoteContext): Agent {
    const fallback = anyAgent && !findAgent(setup, agent) ? setup.host.name : agent;
    return usableAgent(setup, this.latestIn(conversation)?.task.facts.agent ?? fallback);
  }

  async answer(inquiry: Inquiry): Promise<{ found?: Probe | Menus; error?: string }> {
    try {
      return { found: await (inquiry.about === "menus" ? this.#menus(inquiry.seat) : this.#probe(inquiry)) };
    } catch (error) {
      return { error: messageOf(error) };
    }
  }

  async #probe({ agent: name, start }: { agent: string; start: boolean }): Promise<Probe> {
    const { services, env } = this.#engine;
    const { setup } = this;
    const agent = usableAgent(setup, name);
    const backend = await services.backend(agent.kind);
    return backend.probe(bareEnv(services, setup, agent, this.#options.workdir, env), start);
  }

  async #menus(context: RemoteContext): Promise<Menus> {
    const latest = this.latestIn(context.conversation);
    if (!latest) throw new Error("A remote instance offers its modes and models once it has had a turn.");
    const { session, task } = latest;
    const agent = this.agentFor(session.setup, context);
    const access = { cap: narrower(context.mode, this.#options.permissions), depth: 0 };
    const backend = await session.services.backend(agent.kind);
    return (
      (await backend.menus?.(new SessionInstanceContext(session, agent, task.instance, access))) ?? {
        modes: [],
        models: [],
      }
    );
  }
}
