// The ignored files of a checkout that are nothing to lose: untouched copies, and what can be installed again.
import { existsSync, readFileSync } from "node:fs";
import { lstat, readdir, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { PLACEHOLDER_MARKER } from "../../core/session/paths.ts";
import type { Git } from "../../lib/git.ts";

/** By path, how each file was when it was copied or set up. */
type Stamps = Record<string, string>;

const recordOf = async (git: Git) => join(await git.directory(), "rookery-copies.json");

/** A record that a crash cut short counts as none, so that its files are kept. */
function readStamps(record: string): Stamps {
  try {
    return JSON.parse(readFileSync(record, "utf8"));
  } catch {
    return {};
  }
}

/** Whether a package manager, an interpreter or the sandbox makes this folder again. */
function isInstalled(folder: string): boolean {
  const name = basename(folder);
  if (name === "node_modules") return existsSync(join(dirname(folder), "package.json"));
  if (name === ".venv" || name === "venv") return existsSync(join(folder, "pyvenv.cfg"));
  return name === "__pycache__" || PLACEHOLDER_MARKER.test(name);
}

/** The files at or below `path`, outside installed folders, each with what any write would change. */
async function stampsUnder(root: string, path: string): Promise<[path: string, stamp: string][]> {
  const stat = await lstat(join(root, path), { bigint: true }).catch(() => undefined);
  // A name that isn't UTF-8 can't be looked at, and so never matches.
  if (!stat) return [[path, ""]];
  if (!stat.isDirectory()) return [[path, `${stat.size} ${stat.mtimeNs} ${stat.ctimeNs}`]];
  if (isInstalled(join(root, path))) return [];
  const names = await readdir(join(root, path));
  return (await Promise.all(names.map((name) => stampsUnder(root, join(path, name))))).flat();
}

export const isFurnished = async (git: Git) => existsSync(await recordOf(git));

/** Notes that these paths, as they are now, hold nobody's work. */
export async function noteReplaceable(git: Git, paths: readonly string[]): Promise<void> {
  const record = await recordOf(git);
  const stamps = (await Promise.all(paths.map((path) => stampsUnder(git.cwd, path)))).flat();
  await writeFile(record, JSON.stringify({ ...readStamps(record), ...Object.fromEntries(stamps) }));
}

/** Of these ignored files and folders, those that hold something which can't be had again. */
export async function irreplaceable(git: Git, paths: readonly string[]): Promise<string[]> {
  if (!paths.length) return [];
  const noted = readStamps(await recordOf(git));
  const found: string[] = [];
  for (const path of paths)
    if ((await stampsUnder(git.cwd, path)).some(([file, stamp]) => !stamp || noted[file] !== stamp)) found.push(path);
  return found;
}
