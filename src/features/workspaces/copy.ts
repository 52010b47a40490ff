// Copies files into a checkout, so that no write to a copy can reach an original.
import { accessSync, constants, existsSync, rmSync, statSync, symlinkSync } from "node:fs";
import { lstat, mkdir, readdir } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { dirname, join, relative } from "node:path";
import { isInside, realPath } from "../../lib/files.ts";
import type { Processes } from "../../lib/processes.ts";
import { awaitCommand } from "../../lib/run-command.ts";

const COPY_SECONDS = 3600;
const MAX_PROCESSES = Math.min(availableParallelism(), 8);
const MAX_NAMES_PER_PROCESS = 200;
/** The system's own, whose flags are known. */
const CP = existsSync("/bin/cp") ? "/bin/cp" : "cp";
/** Either way a file is cloned where the file system can. */
const CP_FLAGS = process.platform === "darwin" ? "-cRPp" : "-RPp";

interface Copier {
  processes: Processes;
  env: Record<string, string>;
  signal: AbortSignal;
}

/** An original, and where its copy is. */
export type Pair = readonly [original: string, copy: string];

async function cp({ processes, env, signal }: Copier, ...paths: string[]): Promise<void> {
  const owned = processes.start(CP, [CP_FLAGS, ...paths], { cwd: "/", env });
  const { ok, text } = await awaitCommand(owned, COPY_SECONDS, signal);
  signal.throwIfAborted();
  if (!ok) throw new Error(text);
}

/** Links are copied as links. A folder's entries are shared among processes: `fs.cp` takes several times as long. */
export async function copyTree(copier: Copier, [original, copy]: Pair): Promise<void> {
  await mkdir(dirname(copy), { recursive: true });
  const stat = await lstat(original);
  if (!stat.isDirectory()) return cp(copier, original, copy);
  await mkdir(copy, { mode: stat.mode | 0o700 });
  const entries = (await readdir(original)).map((name) => join(original, name));
  const size = Math.min(Math.ceil(entries.length / MAX_PROCESSES / 4), MAX_NAMES_PER_PROCESS);
  const work = async () => {
    while (entries.length) await cp(copier, ...entries.splice(0, size), copy);
  };
  const workers = Array.from({ length: MAX_PROCESSES }, work);
  // None may still be writing when a failure is cleaned up.
  await Promise.allSettled(workers);
  await Promise.all(workers);
}

/** The relative paths of the links in a copy. A recursive `readdir` would follow them. */
async function linksIn(copy: string): Promise<string[]> {
  const stat = await lstat(copy);
  const links = stat.isSymbolicLink() ? [""] : [];
  const walk = async (folder: string): Promise<unknown> => {
    const entries = await readdir(join(copy, folder), { withFileTypes: true });
    for (const entry of entries) if (entry.isSymbolicLink()) links.push(join(folder, entry.name));
    return Promise.all(entries.flatMap((entry) => (entry.isDirectory() ? walk(join(folder, entry.name)) : [])));
  };
  if (stat.isDirectory()) await walk("");
  return links;
}

function isWritable(path: string): boolean {
  try {
    accessSync(path, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** Nothing, for a link that leads round in a circle. */
function targetOf(link: string): string | undefined {
  try {
    return realPath(link);
  } catch {
    return undefined;
  }
}

/**
 * Makes the links harmless in a copy that is about to move to `home`. One that led into the original of any of
 * `mirrors` leads into its copy. One that led elsewhere, as after `npm link`, is replaced by a copy of its target,
 * unless the user can't write there.
 */
export async function confineLinks(copier: Copier, [original, copy]: Pair, home: string, mirrors: Pair[]) {
  const links = (await linksIn(copy)).map((path) => ({ path, target: targetOf(join(original, path)) }));
  // A package comes before its programs, whose links then lead into its copy.
  links.sort((a, b) => (a.target?.length ?? 0) - (b.target?.length ?? 0));
  for (const { path, target } of links) {
    const [link, final] = [join(copy, path), join(home, path)];
    rmSync(link);
    if (!target) continue;
    const mirror = mirrors.findLast(([from]) => isInside(from, target));
    if (mirror) {
      symlinkSync(relative(dirname(final), join(mirror[1], relative(mirror[0], target))) || ".", link);
      continue;
    }
    const stat = statSync(target, { throwIfNoEntry: false });
    const leadsAbove = mirrors.some(([from, to]) => isInside(target, from) || isInside(target, to));
    if (!stat || leadsAbove) continue;
    if (!isWritable(target) || !(stat.isFile() || stat.isDirectory())) {
      symlinkSync(target, link);
      continue;
    }
    mirrors.push([target, final]);
    await copyTree(copier, [target, link]);
    await confineLinks(copier, [target, link], final, mirrors);
  }
}
