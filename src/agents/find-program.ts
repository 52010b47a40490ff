import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import type { Environment } from "../config/environment.ts";
import type { AgentEnv, Probe } from "../core/session/backend.ts";

function isProgram(path: string): boolean {
  try {
    // Most candidates don't exist, and an exception for each would slow every start of work.
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** Where a command would be found if it were started in `cwd`. */
export function findProgram(command: string, env: Environment, cwd: string): string | undefined {
  const directories = command.includes("/") ? [""] : (env.PATH ?? "/usr/bin:/bin").split(delimiter);
  return directories.map((directory) => resolve(cwd, directory, command)).find(isProgram);
}

export function missingProgram({ agent, env, workdir }: AgentEnv<"acp" | "cli">): Probe | undefined {
  if (!agent.unavailable && findProgram(agent.command, { ...env, ...agent.env }, workdir)) return undefined;
  const detail =
    agent.unavailable ?? `"${agent.command}" was not found. Install it, or give its full path as the agent's command.`;
  return { status: "missing", detail, steerable: false };
}
