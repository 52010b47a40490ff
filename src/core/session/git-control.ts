import { readdirSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { askGitSync } from "../../lib/git.ts";

/** A burst of edits asks git once. */
const CACHE_MS = 2000;

const cache = new Map<string, string[]>();

function lookUp(cwd: string): string[] {
  const [root, hooksPath] = askGitSync(cwd, "rev-parse", "--show-toplevel", "--git-path", "hooks").split("\n");
  if (!root || !hooksPath) return [];
  const hooks = resolve(cwd, hooksPath);
  // A hook may be a link to a script elsewhere in the project.
  const scripts = statSync(hooks, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(hooks) : [];
  const configs = askGitSync(cwd, "config", "--list", "--show-origin", "--name-only", "-z")
    .split("\0")
    .flatMap((origin) => (origin.startsWith("file:") ? [resolve(root, origin.slice("file:".length))] : []));
  return [hooks, ...scripts.map((name) => join(hooks, name)), ...new Set(configs)];
}

/** The hooks and config files that git would use in a directory, wherever its settings put them. */
export function gitControlPaths(directory: string): string[] {
  return cache.getOrInsertComputed(directory, () => {
    setTimeout(() => cache.delete(directory), CACHE_MS).unref();
    return lookUp(directory);
  });
}
