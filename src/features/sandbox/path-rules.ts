// A mount needs a path, so the config's patterns become the paths that match them now.
import { existsSync, globSync } from "node:fs";
import { dirname, isAbsolute, resolve } from "node:path";
import { expand, matchingPath } from "../../core/rules/patterns.ts";
import { isInside } from "../../lib/files.ts";
import { ripgrep } from "../../lib/ripgrep.ts";

const leavesWorkdir = (glob: string) => isAbsolute(glob) || glob.startsWith("..");

export function allowedPaths(patterns: readonly string[], workdir: string): string[] {
  const outside = patterns.map(expand).filter(leavesWorkdir);
  return outside
    .flatMap((glob) => globSync(glob.replace(/\/\*\*$/, ""), { cwd: workdir }))
    .map((path) => resolve(workdir, path));
}

export async function deniedPaths(patterns: readonly string[], workdir: string): Promise<string[]> {
  const inside = patterns.map(expand).flatMap((glob) => (leavesWorkdir(glob) ? [] : [glob.replace(/^\.\//, "")]));
  const globs = inside.flatMap((glob) => [`--glob=/${glob}`, `--glob=/${glob}/**`]);
  const listed = inside.length
    ? await ripgrep(["--files", "--null", "--no-ignore", ...globs, "--"], { cwd: workdir, env: {} })
    : "";
  if (listed && !listed.endsWith("\0"))
    throw new Error("deny.paths matches too many files to hide them from a command.");
  const folders = new Map<string, string | undefined>();
  const deniedFolder = (folder: string): string | undefined =>
    folders.getOrInsertComputed(folder, () =>
      folder !== workdir && isInside(workdir, folder) && matchingPath(patterns, workdir, folder)
        ? (deniedFolder(dirname(folder)) ?? folder)
        : undefined,
    );
  const files = listed.split("\0").flatMap((name) => (name ? [resolve(workdir, name)] : []));
  const found = [...files.map((file) => deniedFolder(dirname(file)) ?? file), ...allowedPaths(patterns, workdir)];
  return [...new Set(found)].filter((path) => existsSync(path));
}
