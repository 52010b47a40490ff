import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Git } from "../../lib/git.ts";

const MAX_PATHS_NAMED = 10;

const queues = new Map<string, Promise<unknown>>();

/**
 * Git's locks fail rather than wait, so changes to one checkout or repository take turns.
 * Work that needs both takes the worktree's turn first.
 */
export function withRepoLock<T>(directory: string, work: () => Promise<T>): Promise<T> {
  const result = (queues.get(directory) ?? Promise.resolve()).then(work);
  const tail = result.catch(() => {}).finally(() => queues.get(directory) === tail && queues.delete(directory));
  queues.set(directory, tail);
  return result;
}

export function listed(paths: readonly string[]): string {
  const more = paths.length - MAX_PATHS_NAMED;
  return paths.slice(0, MAX_PATHS_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

const OPERATIONS = {
  "rebase-merge": "A rebase",
  "rebase-apply": "A rebase or `git am`",
  MERGE_HEAD: "A merge",
  CHERRY_PICK_HEAD: "A cherry-pick",
  REVERT_HEAD: "A revert",
  sequencer: "A cherry-pick or revert",
  BISECT_LOG: "A bisection",
};

/** Throws if git is in the middle of something in this checkout. */
export async function checkSettled(git: Git): Promise<void> {
  const [directory, unmerged] = await Promise.all([git.directory(), git.records("ls-files", "-z", "--unmerged")]);
  const [, operation] = Object.entries(OPERATIONS).find(([file]) => existsSync(join(directory, file))) ?? [];
  if (operation) throw new Error(`${operation} is under way in ${git.cwd}. Finish or abort it first.`);
  if (unmerged.length) throw new Error(`${git.cwd} has unresolved conflicts. Resolve them first.`);
}
