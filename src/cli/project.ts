// Which directories' sessions a command may mean, seen from where it is typed.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { resolveHome } from "../../protocol/serve-file.ts";

/** The current directory and those above it, nearest first. The user's home is no project, so it ends below that. */
function upwards(): string[] {
  const line = [process.cwd()];
  for (let each = process.cwd(); each !== homedir() && !existsSync(join(each, ".git")); each = dirname(each)) {
    if (dirname(each) === each || dirname(each) === homedir()) break;
    line.push(dirname(each));
  }
  return line;
}

function hasSetup(directory: string): boolean {
  const folder = join(directory, ".rookery");
  return folder !== resolveHome() && existsSync(folder);
}

/** From here up to the top of the project: the nearest directory with `.rookery` or `.git`. */
export function projectLine(): string[] {
  const line = upwards();
  const top = line.findIndex((each) => hasSetup(each) || existsSync(join(each, ".git")));
  return line.slice(0, Math.max(0, top) + 1);
}

/** Looking at a session changes nothing, so it needs no sign that the directory above is the same project. */
export const visibleLine = upwards;

/** Where a new session works: where the project's `.rookery` is, or else here. */
export const newWorkdir = () => projectLine().find(hasSetup) ?? process.cwd();
