import type { OwnedProcess } from "../../lib/processes.ts";
import type { AgentEnv } from "../session/backend.ts";

/** On whose behalf a command runs. A turn is one. */
interface CommandScope extends Pick<AgentEnv, "workdir" | "mode" | "processes"> {
  /** Absent for an agent's own process, which may serve several tasks. */
  readonly taskId?: string;
}

/** Starts every command that an agent causes: the shell tool, checks, and agents' own processes. */
export function startCommand(
  scope: CommandScope,
  program: string,
  args: readonly string[],
  env: Record<string, string>,
): OwnedProcess {
  return scope.processes.start(program, args, { cwd: scope.workdir, env });
}
