import type { Environment } from "../../config/environment.ts";
import type { OwnedProcess } from "../../lib/processes.ts";
import { SHELL } from "../../lib/run-command.ts";
import { evaluatePolicy } from "../rules/policy.ts";
import type { AgentEnv } from "../session/backend.ts";
import { projectGrants } from "../session/grants.ts";
import type { Services } from "../session/services.ts";
import type { Session } from "../session/session.ts";

/** On whose behalf a command runs. A turn is one. */
interface CommandScope extends Pick<AgentEnv, "workdir" | "mode" | "processes"> {
  /** Absent for an agent's own process, which may serve several tasks. */
  readonly taskId?: string;
}

/** Starts a program that an agent causes, outside the sandbox. The caller has the approval for that. */
export function startCommand(
  scope: CommandScope,
  program: string,
  args: readonly string[],
  env: Record<string, string>,
): OwnedProcess {
  return scope.processes.start(program, args, { cwd: scope.workdir, env });
}

/** What the config and the user's grants say. Paths are patterns. */
export interface SandboxRules {
  allowPaths: readonly string[];
  denyPaths: readonly string[];
  hosts: string[];
  deniedHosts: string[];
}

export interface SandboxScope extends SandboxRules {
  workdir: string;
  /** Whether it may write the workdir. */
  write: boolean;
  /** What else it may read, such as its records. */
  readable: readonly string[];
  /** For an agent's own process: its program, and where it keeps its login and conversations. */
  program?: string;
  state?: readonly string[];
}

export interface SandboxedCommand extends OwnedProcess {
  /** The hosts that it was refused. Settles once it has ended. */
  blockedHosts: Promise<string[]>;
}

export interface Sandbox {
  /** Why commands can't be confined here, as far as is known without starting anything. */
  knownProblem(workdir: string, env: Environment): string | undefined;
  /** Why commands can't be confined here. It starts the sandbox to find out. */
  problem(workdir: string, env: Environment): Promise<string | undefined>;
  /** Rejects if the command can't be confined. It never runs outside instead. */
  start(scope: SandboxScope, command: string, env: Record<string, string>): Promise<SandboxedCommand>;
}

type InSession = { session: Session; mode: AgentEnv["mode"] };

export function sandboxOf(services: Services): Sandbox | undefined {
  return services.hooks.find((hooks) => hooks.sandbox)?.sandbox?.(services);
}

export function expectsSandbox({
  session,
  workdir,
  env,
}: { session: Session } & Pick<AgentEnv, "workdir" | "env">): boolean {
  const sandbox = sandboxOf(session.services);
  return sandbox !== undefined && !sandbox.knownProblem(workdir, env);
}

/** The sandbox for an agent's commands. There is none in `full`, or where it can't start. */
export async function sandboxFor({ session, mode }: InSession, workdir: string): Promise<Sandbox | undefined> {
  const sandbox = mode === "full" ? undefined : sandboxOf(session.services);
  return (await sandbox?.problem(workdir, session.env)) ? undefined : sandbox;
}

/** A check can't ask to leave the sandbox, so one that the user has allowed runs outside. */
export async function sandboxForCheck(
  context: InSession,
  workdir: string,
  command: string,
): Promise<Sandbox | undefined> {
  const ruling = evaluatePolicy(context.session, { kind: "shell", subject: command, description: "" }, context.mode);
  return ruling === "allow" ? undefined : sandboxFor(context, workdir);
}

/** What to approve so that a sandboxed command may reach a host. With no path, it is never the address of a page. */
export const hostSubject = (host: string) => `https://${host}`;

export function sandboxRules({ session, mode }: InSession): SandboxRules {
  const { allow, deny } = session.setup.config;
  const grants = [...session.state.allowed, ...projectGrants(session)];
  const granted = grants.flatMap((grant) => /^network:https:\/\/([^/]+)$/.exec(grant)?.[1] ?? []);
  return {
    allowPaths: allow?.paths ?? [],
    denyPaths: deny?.paths ?? [],
    hosts: mode === "read-only" ? [] : [...(allow?.hosts ?? []), ...granted],
    deniedHosts: deny?.hosts ?? [],
  };
}

interface ShellLine {
  taskId?: string;
  workdir: string;
  command: string;
  env: Record<string, string>;
  /** Left out, it runs outside. */
  inside?: { sandbox: Sandbox; write: boolean; records?: readonly string[]; hosts?: readonly string[] };
}

/** Starts a line of shell that has been approved: the shell tool's, or a check. */
export async function startShellLine(
  { session, mode }: InSession,
  { taskId, workdir, command, env, inside }: ShellLine,
): Promise<OwnedProcess & Partial<SandboxedCommand>> {
  const { processes } = session.services;
  if (!inside) return startCommand({ taskId, workdir, mode, processes }, SHELL, ["-c", command], env);
  const { sandbox, write, records: readable = [], hosts = [] } = inside;
  const rules = sandboxRules({ session, mode });
  return sandbox.start({ ...rules, workdir, write, readable, hosts: [...rules.hosts, ...hosts] }, command, env);
}
