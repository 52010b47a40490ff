import type { InitializeResponse } from "@agentclientprotocol/sdk";
import type { AgentEnv, Probe } from "../../core/session/backend.ts";
import { sandboxAccess } from "../sandboxed.ts";
import { launchEnv } from "../vendors/account.ts";
import { needsRestraint, presetOf } from "../vendors/presets.ts";
import { AgentProcess } from "./agent-process.ts";
import { reopenMethod } from "./agent-session.ts";
import type { Offer } from "./config-options.ts";

const TURNS_PER_PROCESS = 8;
/** An agent that can't close sessions only grows, so after this many it gets no new ones. */
const SESSIONS_BEFORE_RETIRING = 64;
const RETIRED_IDLE_MS = 5000;
/** A vendor's process takes hundreds of megabytes, and each worktree has its own. */
const MAX_IDLE_PROCESSES = 8;
/** Closing one of these loses its conversations, so only their number ends them. */
const MAX_IDLE_IRREPLACEABLE = 32;

/** A process, and how much it is in use. */
export class Pooled {
  readonly process: AgentProcess;
  readonly launch: string;
  readonly restrained: boolean;
  readonly workdir: string;
  /** The one conversation that it serves, if it can't be shared. */
  readonly owner: string | undefined;
  users = 0;
  idleSince = Infinity;
  /** Its conversations can be loaded by another process. */
  replaceable = false;
  adopted = false;
  offer: Offer | undefined;
  examined: Promise<Probe> | undefined;
  readonly #idleMs: number;
  readonly #onIdle: () => void;
  #idle: NodeJS.Timeout | undefined;
  #spent = false;

  constructor(agentEnv: AgentEnv<"acp">, process: AgentProcess, owner: string | undefined, onIdle: () => void) {
    this.process = process;
    this.launch = launchOf(agentEnv);
    this.restrained = needsRestraint(agentEnv);
    this.workdir = agentEnv.workdir;
    this.owner = owner;
    this.#idleMs = agentEnv.config.limits.agentIdleSeconds * 1000;
    this.#onIdle = onIdle;
    // The timer would keep an ended process in memory until it fired.
    this.process.gone.finally(() => clearTimeout(this.#idle));
    this.process.ready.then(
      (greeting) => {
        this.replaceable = Boolean(reopenMethod(greeting));
      },
      () => {},
    );
  }

  get retired(): boolean {
    return this.#spent || this.process.routes.size >= SESSIONS_BEFORE_RETIRING;
  }

  /** It holds conversations that would end with it. */
  get irreplaceable(): boolean {
    return !this.replaceable && this.process.routes.size > 0;
  }

  enter(): void {
    this.users++;
    this.idleSince = Infinity;
    clearTimeout(this.#idle);
  }

  leave(): void {
    if (--this.users > 0 || this.process.failure) return;
    const delay = this.#spent ? 0 : Math.min(this.retired ? RETIRED_IDLE_MS : Infinity, this.#idleMs);
    if (this.#spent || !this.irreplaceable) this.#idle = setTimeout(() => this.process.shutDown(), delay).unref();
    this.idleSince = performance.now();
    this.#onIdle();
  }

  async use<T>(work: () => Promise<T>): Promise<T> {
    this.enter();
    try {
      return await work();
    } finally {
      this.leave();
    }
  }

  greeting(): Promise<InitializeResponse> {
    return this.use(() => this.process.ready);
  }

  /** It takes no more work, and ends with what it has. */
  retire(): void {
    this.#spent = true;
    if (!this.users) void this.process.shutDown();
  }
}

/** A conversation needs a new process if any of this changes. */
export function launchOf(agentEnv: AgentEnv<"acp">): string {
  const { agent, workdir } = agentEnv;
  const access = sandboxAccess(agentEnv);
  const inside = access && [access, agent.sandbox, agentEnv.confinement?.rules, agentEnv.confinement?.records];
  return JSON.stringify([agent.basedOn ?? agent.name, agent.command, agent.args, agent.env, workdir, inside]);
}

/** Warm processes, shared by sessions that have the same agent, directory, mode and environment. */
export class Pool {
  readonly #processes = new Map<Pooled, string>();
  readonly #ownHosts: () => Promise<string[]>;
  #closed = false;

  constructor(ownHosts: () => Promise<string[]>) {
    this.#ownHosts = ownHosts;
  }

  pick(agentEnv: AgentEnv<"acp">, { owner, avoid }: { owner?: string; avoid?: Pooled } = {}): Pooled {
    if (this.#closed) throw new Error("The host is stopping.");
    const env = launchEnv(agentEnv, presetOf(agentEnv.agent));
    const key = JSON.stringify([launchOf(agentEnv), agentEnv.mode, env, owner]);
    for (const [pooled, its] of this.#processes) {
      const hasRoom = !pooled.process.failure && !pooled.retired && pooled.users < TURNS_PER_PROCESS;
      if (its === key && hasRoom && pooled !== avoid) return pooled;
    }
    const pooled = new Pooled(agentEnv, new AgentProcess(agentEnv, env, this.#ownHosts), owner, () =>
      this.#closeSurplus(),
    );
    this.#processes.set(pooled, key);
    pooled.process.gone.finally(() => this.#processes.delete(pooled));
    return pooled;
  }

  /** Has an agent start while the host gets its turn ready. */
  warm(agentEnv: AgentEnv<"acp">): void {
    const launch = launchOf(agentEnv);
    if ([...this.#processes.keys()].some((pooled) => pooled.launch === launch)) return;
    const pooled = this.pick(agentEnv);
    // It takes no turn's place while it starts, and counts as idle if no turn has come by then.
    pooled.process.ready.then(() => pooled.greeting()).catch(() => {});
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#processes.keys()].map(({ process }) => process.shutDown()));
  }

  #closeSurplus(): void {
    const idle = [...this.#processes.keys()]
      .filter((pooled) => pooled.idleSince < Infinity && !pooled.process.failure)
      .sort((a, b) => b.idleSince - a.idleSince);
    const surplus = [
      ...idle.filter((pooled) => !pooled.irreplaceable).slice(MAX_IDLE_PROCESSES),
      ...idle.filter((pooled) => pooled.irreplaceable).slice(MAX_IDLE_IRREPLACEABLE),
    ];
    for (const pooled of surplus) pooled.retire();
  }
}
