// Works out what a change would make of its target, in the object store alone.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Git, readable, SUBMODULE_MODE } from "../../lib/git.ts";
import { applyChange, type ChangeSet, withConflictMarkers } from "./changes.ts";
import { checkSettled, listed } from "./git.ts";
import { boundedSnapshot } from "./snapshot.ts";

/** Starts the reflog's message for each commit that lands. */
export const REFLOG_PREFIX = "rookery merge";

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

/** The commit to land on. A branch that is named must be new, or one that only merges have added to. */
export async function targetOf(git: Git, branch: string | undefined): Promise<string> {
  if (branch === undefined) await checkSettled(git);
  else {
    const ref = `refs/heads/${branch}`;
    if (/^(-|HEAD$)/.test(branch) || !(await git.succeeds("check-ref-format", ref)))
      throw new Error(`"${branch}" is not a valid name for a branch.`);
    const tip = await git.resolve(ref);
    if (tip) {
      const reason = await git.run("reflog", "show", "-1", "--no-show-signature", "--format=%gs", ref, "--");
      if (!reason.startsWith(REFLOG_PREFIX)) throw new Error(`The branch ${branch} exists already. Name a new one.`);
      const checkout = await git.run("for-each-ref", "--format=%(worktreepath)", ref);
      if (checkout)
        throw new Error(`The branch ${branch} is checked out in ${checkout}. Merge there without --branch.`);
      return tip;
    }
  }
  const head = await git.resolve("HEAD");
  if (head) return head;
  throw new Error(`The branch that is checked out in ${git.cwd} has no commit yet.`);
}

/** The tree that the change makes of the commit `target`, with markers where the two conflict. */
export async function planLanding(git: Git, change: ChangeSet, target: string) {
  const marked = await withConflictMarkers(git, change);
  if (marked.length) throw new Error(`It leaves conflict markers in ${listed(marked)}. Resolve them first.`);
  await checkSubmodules(git, change);
  const landing = await applyChange(git, change, target);
  if (landing.conflicts && (await fitsUncommittedWork(git, change, target)))
    throw new Error(
      `It builds on what you have not committed in ${listed(landing.conflicts)}, and can't be committed without that. Commit yours first.`,
    );
  return landing;
}

async function fitsUncommittedWork(git: Git, change: ChangeSet, target: string): Promise<boolean> {
  if (target !== (await git.resolve("HEAD"))) return false;
  // A checkout that can't be read that way still gets its conflict named.
  const seen = await boundedSnapshot(git).catch(() => undefined);
  return seen !== undefined && !(await applyChange(git, change, seen.tree)).conflicts;
}
