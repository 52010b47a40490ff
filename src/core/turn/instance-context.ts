import type { Mode } from "../../../protocol/enums.ts";
import { type Environment, withoutSecrets } from "../../config/environment.ts";
import type { Agent, AgentEnv, InstanceContext } from "../session/backend.ts";
import type { Services, Setup } from "../session/services.ts";
import type { Session } from "../session/session.ts";
import type { Access } from "../state/entries.ts";
import { branchesFromEnd } from "../state/history.ts";
import { modeOf, narrower } from "../state/modes.ts";
import type { Instance } from "../state/state.ts";
import { sandboxOf, sandboxRules } from "./command.ts";

/** `id` is the task's, if there is one. */
type TaskAccess = Access & { depth: number; id?: string };

export function conversationOf(session: Session, instanceKey: string): string {
  return `${session.id}/${instanceKey}`;
}

/** An environment with no session, for probing whether an agent is available. */
export function bareEnv(
  services: Services,
  { config }: Setup,
  agent: Agent,
  workdir: string,
  env: Environment,
): AgentEnv {
  const { processes, log } = services;
  return {
    // A probe sends no prompt, and its directory may be no project.
    agent: "sandbox" in agent ? { ...agent, sandbox: undefined } : agent,
    workdir,
    mode: "ask",
    config,
    env,
    processes,
    log,
    childEnv: (pass) => withoutSecrets(env, config, pass),
  };
}

/** What a backend sees of a session and an instance. */
export class SessionInstanceContext implements InstanceContext {
  readonly session: Session;
  readonly agent: Agent;
  readonly instance: Instance | undefined;
  readonly access: TaskAccess;

  constructor(session: Session, agent: Agent, instance: Instance | undefined, access: TaskAccess) {
    this.session = session;
    this.agent = agent;
    this.instance = instance;
    this.access = access;
  }

  get workdir(): string {
    const tree = this.instance?.worktree;
    return tree?.state === "open" ? tree.workdir : this.session.state.workdir;
  }

  get mode(): Mode {
    return narrower(modeOf(this.access, this.session.state.mode), this.agent.permissions);
  }

  get config() {
    return this.session.setup.config;
  }

  get env() {
    return this.session.env;
  }

  get processes() {
    return this.session.services.processes;
  }

  get log() {
    return this.session.services.log;
  }

  /** One process serves many tasks, so it reads the whole session's records. */
  get confinement() {
    const { services, recordsDir } = this.session;
    return { sandbox: sandboxOf(services), rules: sandboxRules(this), records: [recordsDir] };
  }

  get conversation(): string {
    return conversationOf(this.session, this.instance?.key ?? "");
  }

  get model(): string | undefined {
    return this.instance?.model ?? this.agent.model;
  }

  get agentMode(): string | undefined {
    return this.instance?.agentMode;
  }

  get tier(): string | undefined {
    return this.session.state.tier;
  }

  get branchesFromEnd(): boolean {
    return branchesFromEnd(this.instance?.head);
  }

  childEnv(pass: readonly string[] | undefined, shared: boolean): Record<string, string> {
    const { session, mode } = this;
    // A direct turn and a first spawn are both one step from the user, and so can share a process.
    const depth = Math.max(this.access.depth, shared ? 1 : 0);
    const scope = {
      sessionId: session.id,
      mode,
      depth,
      instance: shared ? undefined : this.instance?.key,
      task: shared || this.instance ? undefined : this.access.id,
    };
    const tree = session.state.task(this.access.id ?? "")?.worktree ?? this.instance?.worktree;
    const port = tree?.state === "open" && tree.port ? { PORT: String(tree.port) } : undefined;
    return { ...withoutSecrets(this.env, this.config, pass), ...port, ...session.services.credentials(scope) };
  }

  recall(): unknown[] {
    return this.instance?.memory.map((ref) => this.session.read<"memory">(ref).item) ?? [];
  }

  remember(item: unknown, options?: { replace: boolean }): void {
    const { instance, session } = this;
    if (!instance || session.state.instances.get(instance.key) !== instance) return;
    session.append({ type: "memory", instance: instance.key, item, replace: options?.replace });
  }
}
