// Only what exists can be mounted read-only, so a folder stands in for each guarded path that is missing.
// The library would use empty files, which git sees: they would get into checkpoints and commits.
//
// Removing the folder would take the mount from every command that still runs, also another host's. So each command
// keeps a marker in it, and the kernel refuses to remove it until the last marker has gone.
import { existsSync, lstatSync, mkdirSync, readdirSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { processIdentity } from "../../../records/lock.ts";
import { PLACEHOLDER_MARKER } from "../../core/session/paths.ts";

/** The sticky bit tells a placeholder that has no marker from the user's own empty folder. */
const MODE = 0o1700;
const MAX_TRIES = 5;

const identityOf = (pid: number) => processIdentity(pid)?.replaceAll("/", "-");
const hasCode = (error: unknown, code: string) => (error as NodeJS.ErrnoException).code === code;

/** The markers in a folder, and whether it is there for them alone. */
function inspect(path: string): { markers: string[]; isPlaceholder: boolean } {
  const stat = lstatSync(path);
  if (!stat.isDirectory()) return { markers: [], isPlaceholder: false };
  const names = readdirSync(path);
  const markers = names.filter((name) => PLACEHOLDER_MARKER.test(name));
  return { markers, isPlaceholder: names.length ? markers.length === names.length : (stat.mode & 0o1777) === MODE };
}

/** False if the path needs no placeholder. */
function mark(path: string, marker: string): boolean {
  try {
    mkdirSync(path, MODE);
  } catch (error) {
    if (!hasCode(error, "EEXIST")) throw error;
    if (!inspect(path).isPlaceholder) return false;
  }
  mkdirSync(join(path, marker));
  // Git, `git clean` and npm pass over a folder that ignores itself.
  writeFileSync(join(path, marker, ".gitignore"), "*\n", { flag: "wx" });
  return true;
}

function isAbandoned(marker: string): boolean {
  const [, pid, identity] = PLACEHOLDER_MARKER.exec(marker) ?? [];
  return identityOf(Number(pid)) !== identity;
}

/** Removes the markers of processes that have died and the one given, and then each placeholder that is empty. */
export function removePlaceholders(paths: Iterable<string>, own?: string): void {
  for (const path of paths) {
    if (!existsSync(path)) continue;
    try {
      const { markers, isPlaceholder } = inspect(path);
      for (const marker of markers)
        if (marker === own || isAbandoned(marker)) rmSync(join(path, marker), { recursive: true, force: true });
      if (isPlaceholder) rmdirSync(path);
    } catch {
      // Another command holds it, or has just removed it.
    }
  }
}

let count = 0;

/** Makes sure that each path exists until the returned function is called. */
export function holdPlaceholders(paths: readonly string[]): () => void {
  const marker = `.rookery-${process.pid}-${identityOf(process.pid)}-${++count}`;
  const held = paths.filter((path) => {
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      try {
        if (tries) mkdirSync(dirname(path), { recursive: true });
        return mark(path, marker);
      } catch (error) {
        // Its parent may be missing, or another host removed it just now. The library guards what can't be made.
        if (!hasCode(error, "ENOENT")) break;
      }
    }
    return true;
  });
  return () => removePlaceholders(held, marker);
}
