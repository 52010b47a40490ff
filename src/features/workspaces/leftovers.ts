import { existsSync } from "node:fs";
import { join } from "node:path";
import { isBusy } from "../../core/lifecycle/session-index.ts";
import type { Leftover } from "../../core/session/hooks.ts";
import type { Session } from "../../core/session/session.ts";
import type { Worktree } from "../../core/state/entries.ts";
import type { Git } from "../../lib/git.ts";
import { isCheckedOut } from "./checkout.ts";
import { withRepoLock } from "./git.ts";
import { checkRemovable, isOwn, removeWorktree } from "./removal.ts";
import { isHeld } from "./unsaved.ts";
import { gitIn, worktreesOf } from "./worktrees.ts";

/** The user may have merged or deleted the branch by hand. */
async function checkMerged(git: Git, tree: Worktree): Promise<void> {
  const tip = tree.state === "open" ? await git.resolve(`refs/heads/${tree.branch}`) : undefined;
  const head = isCheckedOut(tree.path) ? await git.at(tree.path).run("rev-parse", "HEAD") : undefined;
  for (const commit of new Set([tip, head])) {
    if (!commit || (tree.state !== "open" && commit === tree.head) || (await isHeld(git, commit, "rookery/*")))
      continue;
    throw new Error(`The branch ${tree.branch} is not merged: rookery merge ${tree.id}`);
  }
  await checkRemovable(git, tree, head ?? tree.head);
}

/** The worktrees that would go with a session. Throws the reason to keep it, if one has something to lose. */
export async function leftovers(session: Session): Promise<Leftover[]> {
  const { home } = session.services;
  const trees: Leftover[] = [];
  for (const tree of worktreesOf(session).keys()) {
    const path = join(home.file("worktrees"), tree.id);
    if (!isOwn(home, tree)) {
      if (existsSync(path)) throw new Error(`${path} was made at ${tree.path}, so git can't tell what it holds.`);
    } else if (existsSync(path) || (tree.state === "open" && existsSync(tree.repository))) {
      await checkMerged(gitIn(session, tree.repository), tree);
      trees.push({ path: tree.path, remove: () => remove(session, tree) });
    }
  }
  return trees;
}

/** Checks again under the lock, since a task may have entered the worktree meanwhile. */
function remove(session: Session, tree: Worktree): Promise<void> {
  const git = gitIn(session, tree.repository);
  return withRepoLock(tree.path, async () => {
    await checkMerged(git, tree);
    if (isBusy(session.state)) throw new Error("It was used just now.");
    await removeWorktree(git, tree);
  });
}
