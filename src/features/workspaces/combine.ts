// Combines worktrees' changes, some of which may contain others.
import type { Session } from "../../core/session/session.ts";
import type { Contribution, Worktree } from "../../core/state/entries.ts";
import type { Git } from "../../lib/git.ts";
import { applyChange } from "./changes.ts";
import { isCheckedOut } from "./checkout.ts";

/** All that a worktree holds beyond the user's own files: its change, and the changes that it took in. */
export function contributionOf(tree: Worktree, { from, head } = { from: tree.base, head: tree.head }): Contribution {
  return { id: tree.id, from: tree.origin || from, to: head };
}

const takenBy = (session: Session, { id }: Contribution) => session.state.task(id)?.worktree?.takes ?? [];

/** Those that none of the others has taken in as they now stand. */
export function leavesOf(session: Session, all: Contribution[]): Contribution[] {
  const taken = new Set(all.flatMap((each) => takenBy(session, each)).map(({ id, to }) => `${id} ${to}`));
  const leaves = all.filter(({ id, to }) => !taken.has(`${id} ${to}`));
  // An instance that works on two nodes can take in what was built on its own change. The last then has it all.
  return leaves.length ? leaves : all.slice(-1);
}

/** A contribution and all that went into it, by worktree. */
function ancestryOf(session: Session, leaf: Contribution): Map<string, Contribution> {
  const found = new Map([[leaf.id, leaf]]);
  for (const each of found.values()) for (const taken of takenBy(session, each)) found.getOrInsert(taken.id, taken);
  return found;
}

/**
 * Applies them all to a tree, with markers where they conflict. What two have in common is the base of their merge,
 * so it is applied once, and a conflict that one of them resolved stays resolved.
 */
export async function combine(session: Session, git: Git, all: Contribution[], onto: string) {
  const applied = new Map<string, Contribution>();
  const conflicts = new Set<string>();
  let tree = onto;
  for (const leaf of leavesOf(session, all)) {
    const ancestry = ancestryOf(session, leaf);
    const common = [...ancestry.values()].flatMap((each) => {
      const earlier = applied.get(each.id);
      return earlier ? [each === leaf ? earlier : each] : [];
    });
    const from: string = (await combine(session, git, common, leaf.from)).tree;
    const result = await applyChange(git, { from, to: leaf.to }, tree);
    tree = result.tree;
    for (const path of result.conflicts ?? []) conflicts.add(path);
    for (const each of ancestry.values()) applied.set(each.id, each);
  }
  return { tree, conflicts: [...conflicts] };
}

/** Moves a worktree whose work is committed to a commit on top of that work. */
export async function moveWorktree(git: Git, { path, branch }: Worktree, commit: string): Promise<void> {
  if (isCheckedOut(path)) await git.at(path).run("checkout", "--quiet", "--no-overwrite-ignore", "-B", branch, commit);
  else await git.run("update-ref", `refs/heads/${branch}`, commit);
}
