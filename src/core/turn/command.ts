import type { Environment } from "../../config/environment.ts";
import type { OwnedProcess } from "../../lib/processes.ts";
import { SHELL } from "../../lib/run-command.ts";
import type { AgentEnv } from "../session/backend.ts";
import { projectGrants } from "../session/grants.ts";
import type { Services } from "../session/services.ts";
import type { SessionInstanceContext } from "./instance-context.ts";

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

export interface SandboxScope {
  workdir: string;
  /** Whether it may write the workdir. */
  write: boolean;
  /** What it may read in Rookery's home. */
  records: readonly string[];
  /** The config's patterns. */
  allowPaths: readonly string[];
  denyPaths: readonly string[];
  hosts: string[];
  deniedHosts: string[];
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

export function sandboxOf(services: Services): Sandbox | undefined {
  return services.hooks.find((hooks) => hooks.sandbox)?.sandbox?.(services);
}

export function expectsSandbox({ session, workdir, env }: SessionInstanceContext): boolean {
  const sandbox = sandboxOf(session.services);
  return sandbox !== undefined && !sandbox.knownProblem(workdir, env);
}

/** The sandbox for an agent's commands. There is none in `full`, or where it can't start. */
export async function sandboxFor(
  { session, mode, env }: SessionInstanceContext,
  workdir: string,
): Promise<Sandbox | undefined> {
  const sandbox = mode === "full" ? undefined : sandboxOf(session.services);
  return (await sandbox?.problem(workdir, env)) ? undefined : sandbox;
}

/** What to approve so that a sandboxed command may reach a host. With no path, it is never the address of a page. */
export const hostSubject = (host: string) => `https://${host}`;

interface ShellLine {
  taskId: string;
  workdir: string;
  command: string;
  env: Record<string, string>;
  /** Left out, it runs outside. */
  inside?: { sandbox: Sandbox; write: boolean; records?: readonly string[]; hosts?: readonly string[] };
}

/** Starts a line of shell that has been approved: the shell tool's, or a check. */
export async function startShellLine(
  { session, mode, processes, config }: SessionInstanceContext,
  { taskId, workdir, command, env, inside }: ShellLine,
): Promise<OwnedProcess & Partial<SandboxedCommand>> {
  if (!inside) return startCommand({ taskId, workdir, mode, processes }, SHELL, ["-c", command], env);
  const { sandbox, write, records = [], hosts: approved = [] } = inside;
  const grants = [...session.state.allowed, ...projectGrants(session)];
  const granted = grants.flatMap((grant) => /^network:https:\/\/([^/]+)$/.exec(grant)?.[1] ?? []);
  const hosts = mode === "read-only" ? [] : [...(config.allow?.hosts ?? []), ...granted, ...approved];
  // The host is out of reach from inside, and its token must not be a way out.
  const { ROOKERY_URL, ROOKERY_TOKEN, ...kept } = env;
  const { paths: denyPaths = [], hosts: deniedHosts = [] } = config.deny ?? {};
  const allowPaths = config.allow?.paths ?? [];
  return sandbox.start({ workdir, write, records, allowPaths, denyPaths, hosts, deniedHosts }, command, kept);
}
