import type { Place } from "../../core/backend.ts";
import { AgentProcess } from "./agent-process.ts";

const TURNS_PER_PROCESS = 8;
/** An agent that can't close sessions only grows, so after this many it gets no new ones. */
const SESSIONS_BEFORE_RETIRING = 64;
const RETIRED_IDLE_MS = 5000;

/** A process, and how much it is in use. */
export class Pooled {
  readonly process: AgentProcess;
  readonly launch: string;
  users = 0;
  readonly #idleMs: number;
  #idle: NodeJS.Timeout | undefined;

  constructor(place: Place<"acp">, env: Record<string, string>) {
    this.process = new AgentProcess(place, env);
    this.launch = launchOf(place);
    this.#idleMs = place.config.limits.agentIdleSeconds * 1000;
  }

  get retired(): boolean {
    return this.process.routes.size >= SESSIONS_BEFORE_RETIRING;
  }

  async use<T>(work: () => Promise<T>): Promise<T> {
    this.users++;
    clearTimeout(this.#idle);
    try {
      return await work();
    } finally {
      const delay = this.retired ? Math.min(RETIRED_IDLE_MS, this.#idleMs) : this.#idleMs;
      if (--this.users === 0) this.#idle = setTimeout(() => this.process.shutDown(), delay).unref();
    }
  }
}

/** What a conversation can't keep its process across a change of. */
export function launchOf({ agent, workdir, mode }: Place<"acp">): string {
  return JSON.stringify([agent.name, agent.command, agent.args, agent.env, workdir, mode]);
}

/** Warm processes, shared by sessions that have the same agent, directory, mode and environment. */
export class Pool {
  readonly #processes = new Map<Pooled, string>();
  #closed = false;

  pick(place: Place<"acp">): Pooled {
    if (this.#closed) throw new Error("The host is stopping.");
    const env = { ...place.childEnv(place.agent.passEnv, true), ...place.agent.env };
    const key = launchOf(place) + JSON.stringify(env);
    for (const [pooled, its] of this.#processes) {
      if (its === key && !pooled.process.failure && !pooled.retired && pooled.users < TURNS_PER_PROCESS) return pooled;
    }
    const pooled = new Pooled(place, env);
    this.#processes.set(pooled, key);
    pooled.process.gone.finally(() => this.#processes.delete(pooled));
    return pooled;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#processes.keys()].map(({ process }) => process.shutDown()));
  }
}
