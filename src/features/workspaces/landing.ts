// Works out what a change would make of the checked-out branch, in the object store alone.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Git, readable, SUBMODULE_MODE } from "../../lib/git.ts";
import { type ChangeSet, mergeCommits, withConflictMarkers } from "./changes.ts";
import { checkSettled, listed } from "./git.ts";

/** `to` is `from` if the branch already has the change. */
type Landing = { from: string; to: string } | { conflicts: string[] };

/** A link to a commit that only the worktree has would lead nowhere. */
async function checkSubmodules(git: Git, change: ChangeSet): Promise<void> {
  for (const { path, new: link } of await git.changes(change.from, change.to)) {
    if (link.mode !== SUBMODULE_MODE) continue;
    const folder = join(git.cwd, readable(path));
    if (existsSync(join(folder, ".git")) && (await git.at(folder).succeeds("cat-file", "-e", link.id))) continue;
    throw new Error(
      `${readable(path)} is a repository of its own, and ${folder} lacks its commit ${link.id}. Fetch that from the worktree first, or delete the folder's .git there to make it plain files.`,
    );
  }
}

/** Applies the change to a tree. Git would pick a base from history, so it is given a history with only this one. */
async function apply(git: Git, change: ChangeSet, tree: string) {
  if (tree === change.from) return { tree: change.to, conflicts: undefined };
  const base = await git.commit(change.from, [], "Base");
  const [ours, theirs] = await Promise.all([git.commit(tree, [base], "Ours"), git.commit(change.to, [base], "Theirs")]);
  return mergeCommits(git, ours, theirs);
}

export async function planLanding(git: Git, change: ChangeSet, message: string): Promise<Landing> {
  const [marked, from] = await Promise.all([withConflictMarkers(git, change), git.resolve("HEAD"), checkSettled(git)]);
  if (marked.length) throw new Error(`It leaves conflict markers in ${listed(marked)}. Resolve them first.`);
  if (!from) throw new Error(`The branch that is checked out in ${git.cwd} has no commit yet.`);
  await checkSubmodules(git, change);
  const current = await git.run("rev-parse", `${from}^{tree}`);
  const { tree, conflicts } = await apply(git, change, current);
  if (conflicts) return { conflicts };
  // As a parent, the task's branch would make git take the commits that it started from for merged too.
  const known = await Promise.all(change.bases.map((base) => git.contains(from, base)));
  if (!known.every(Boolean)) return { from, to: tree === current ? from : await git.commit(tree, [from], message) };
  if (tree === change.to && (await git.contains(change.head, from))) return { from, to: change.head };
  return { from, to: await git.commit(tree, [from, change.head], message) };
}
