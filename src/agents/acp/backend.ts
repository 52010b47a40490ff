import { once } from "node:events";
import { messageOf } from "../../../protocol/errors.ts";
import type { Backend, Menus, Place, Probe, Seat, Turn } from "../../core/backend.ts";
import { findProgram } from "../programs.ts";
import { NotInstalled } from "./agent-process.ts";
import { AgentSession, reopenMethod } from "./agent-session.ts";
import { Exchange } from "./exchange.ts";
import { launchOf, Pool, type Pooled } from "./pool.ts";
import { dialectOf } from "./steering.ts";

const SESSIONS_PER_PROCESS = 8;

interface Attached {
  pooled: Pooled;
  session: Promise<AgentSession>;
  users: number;
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  const aborted = signal.aborted ? Promise.resolve() : once(signal, "abort");
  return Promise.race([work, aborted.then(() => Promise.reject(signal.reason))]);
}

export class AcpBackend implements Backend<"acp"> {
  readonly cancelGraceMs = 8000;
  readonly #pool = new Pool();
  /** By conversation, least recently used first. */
  readonly #attached = new Map<string, Attached>();
  /** A conversation that comes back must wait until its old session has closed. */
  readonly #closing = new Map<string, Promise<void>>();
  /** What each agent showed when it last started, by its command line. */
  readonly #known = new Map<string, Probe>();

  run(turn: Turn<"acp">): Promise<string> {
    return this.#withSession(turn, async ({ session: opening }) => {
      const session = await unlessAborted(opening, turn.signal);
      for (const notice of await unlessAborted(session.configure(turn), turn.signal)) turn.notice(notice);
      return new Exchange(turn, session, await session.process.ready).run();
    });
  }

  steerable(seat: Seat<"acp">): Promise<boolean> {
    return this.#withSession(seat, async ({ pooled }) => Boolean(dialectOf(await pooled.process.ready))).catch(
      () => false,
    );
  }

  menus(seat: Seat<"acp">): Promise<Menus> {
    return this.#withSession(seat, async (attached) => {
      const session = await attached.session;
      return {
        modes: session.modesWithin(seat),
        models: session.model?.choices.map(({ id, name }) => ({ value: id, name })) ?? [],
      };
    });
  }

  async probe(place: Place<"acp">, start: boolean): Promise<Probe> {
    const { command, env } = place.agent;
    if (!findProgram(command, { ...place.env, ...env }, place.workdir)) {
      return {
        status: "missing",
        detail: `"${command}" was not found. Install it, or give its full path as the row's command.`,
        steerable: false,
      };
    }
    if (!start)
      return (
        this.#known.get(commandLine(place)) ?? {
          status: "unknown",
          detail: "Found, but not started yet.",
          steerable: false,
        }
      );
    const pooled = this.#pool.pick(place);
    const probe = await pooled.use(() => this.#observe(place, pooled));
    if (!pooled.users) await pooled.process.shutDown();
    return probe;
  }

  async release(conversation: string): Promise<void> {
    const attached = this.#attached.get(conversation);
    this.#attached.delete(conversation);
    await attached?.session.then(
      (session) => session.close(),
      () => {},
    );
  }

  close(): Promise<void> {
    return this.#pool.close();
  }

  async #observe(place: Place<"acp">, { process }: Pooled): Promise<Probe> {
    const probe = await process.ready.then(
      (greeting): Probe => {
        const { name = "It", version = "" } = greeting.agentInfo ?? {};
        return {
          status: "ready",
          detail: `${`${name} ${version}`.trim()} answered.`,
          steerable: Boolean(dialectOf(greeting)),
        };
      },
      (error): Probe => ({
        status: error instanceof NotInstalled ? "missing" : "attention",
        detail: messageOf(error),
        steerable: false,
      }),
    );
    this.#known.set(commandLine(place), probe);
    return probe;
  }

  async #withSession<T>(seat: Seat<"acp">, work: (attached: Attached) => Promise<T>): Promise<T> {
    const attached = this.#attach(seat);
    attached.users++;
    try {
      return await attached.pooled.use(() => work(attached));
    } finally {
      attached.users--;
    }
  }

  #attach(seat: Seat<"acp">): Attached {
    const { conversation } = seat;
    let attached = this.#attached.get(conversation);
    if (
      !attached ||
      attached.pooled.process.failure ||
      (!attached.users && attached.pooled.launch !== launchOf(seat))
    ) {
      const leaving = Promise.all([this.release(conversation), this.#closing.get(conversation)]);
      const pooled = this.#pool.pick(seat);
      const fresh: Attached = {
        pooled,
        users: 0,
        session: leaving.then(() => AgentSession.open(pooled.process, seat)),
      };
      const forget = () => this.#attached.get(conversation) === fresh && this.#attached.delete(conversation);
      fresh.session.then(() => this.#trim(pooled), forget);
      if (!pooled.process.routes.size) this.#adopt(seat, pooled);
      attached = fresh;
    }
    this.#attached.delete(conversation);
    this.#attached.set(conversation, attached);
    return attached;
  }

  #adopt(place: Place<"acp">, pooled: Pooled): void {
    void this.#observe(place, pooled);
    pooled.process.gone.finally(() => {
      for (const [conversation, attached] of this.#attached)
        if (attached.pooled === pooled) this.#attached.delete(conversation);
    });
  }

  /** Closes a process's least used sessions, if they can be loaded again. */
  async #trim(pooled: Pooled): Promise<void> {
    const greeting = await pooled.process.ready;
    if (!greeting.agentCapabilities?.sessionCapabilities?.close || !reopenMethod(greeting)) return;
    const its = [...this.#attached].filter(([, attached]) => attached.pooled === pooled);
    for (const [conversation] of its
      .filter(([, { users }]) => !users)
      .slice(0, Math.max(0, its.length - SESSIONS_PER_PROCESS))) {
      this.#closing.set(
        conversation,
        this.release(conversation).finally(() => this.#closing.delete(conversation)),
      );
    }
  }
}

function commandLine({ agent }: Place<"acp">): string {
  return JSON.stringify([agent.command, agent.args]);
}
