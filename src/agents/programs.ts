import { accessSync, constants, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import type { Environment } from "../core/environment.ts";

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Where a command would be found if it were started in `cwd`. */
export function findProgram(command: string, env: Environment, cwd: string): string | undefined {
  const directories = command.includes("/") ? [""] : (env.PATH ?? "/usr/bin:/bin").split(delimiter);
  return directories.map((directory) => resolve(cwd, directory, command)).find(isProgram);
}
