// Removing a task's worktree, for a merge, a task's end, `gc` and deleting a session alike.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Home } from "../../../records/home.ts";
import type { Worktree } from "../../core/state/entries.ts";
import type { Git } from "../../lib/git.ts";
import { deleteCheckout, isCheckedOut } from "./checkout.ts";
import { checkSettled, listed, withRepoLock } from "./git.ts";
import { isHeld, unsavedIn } from "./unsaved.ts";

/** A copied home's journal still names the original's worktrees. */
export const isOwn = (home: Home, tree: Worktree) => dirname(tree.path) === home.file("worktrees");

/** Throws unless the commit `saved` can bring back all that is in the worktree. */
export async function checkRemovable(repository: Git, { path }: Worktree, saved: string): Promise<void> {
  if (!isCheckedOut(path)) return;
  const git = repository.at(path);
  await checkSettled(git);
  if (existsSync(join(await git.directory(), "locked"))) throw new Error(`${path} is locked by \`git worktree lock\`.`);
  const unsaved = await unsavedIn(git, saved, repository.cwd);
  if (unsaved.length) throw new Error(`These files are not committed: ${listed(unsaved)}`);
}

/** Its reflog holds the commits of worktrees that were merged or discarded. It is outside refs/, so no push sends it. */
const SHELF = "ROOKERY_REMOVED";

/** Keeps a commit from `git gc` for as long as git keeps reflogs. */
export async function shelve(repository: Git, { branch }: Worktree, commit: string): Promise<void> {
  await withRepoLock(repository.cwd, () =>
    repository.run("update-ref", "--create-reflog", "-m", branch, SHELF, commit),
  );
}

/** Whether this is the commit that a merge or a discard shelved. */
export const isShelved = ({ state, head }: Worktree, commit: string) =>
  commit === head && (state === "merged" || state === "discarded");

/** Such a commit has nothing that its parents' branches lack. */
const onlyTakesIn = ({ origin, base }: Worktree, commit: string) => Boolean(origin) && commit === base;

/** Removes a worktree that `checkRemovable` has passed. Its branch stays if nothing else holds its commits. */
export async function removeWorktree(repository: Git, tree: Worktree): Promise<{ branchKept: boolean }> {
  const { path, branch } = tree;
  await deleteCheckout(repository, path);
  const tip = await repository.resolve(`refs/heads/${branch}`);
  if (!tip) return { branchKept: false };
  const isCurrent = (await repository.find("symbolic-ref", "--quiet", "HEAD")) === `refs/heads/${branch}`;
  if (isCurrent || !(isShelved(tree, tip) || onlyTakesIn(tree, tip) || (await isHeld(repository, tip, branch))))
    return { branchKept: true };
  return { branchKept: !(await repository.succeeds("update-ref", "-d", `refs/heads/${branch}`, tip)) };
}
