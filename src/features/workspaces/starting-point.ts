// Where a worktree starts: at what the user sees, or at what they name.
import { lstatSync, readlinkSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { isInside } from "../../lib/files.ts";
import { ABSENT_MODE, type Git, readable } from "../../lib/git.ts";
import { isEnvFile } from "./env-files.ts";
import { LINK_MODE, withRelativeLinks } from "./links.ts";
import { boundedSnapshot, withIndex } from "./snapshot.ts";

/** It names its own tree, so that a commit which was amended no longer passes for one. */
const messageFor = (tree: string) =>
  `Uncommitted work\n\nThe files that this branch started with. They are not the task's.\n\nSnapshot: ${tree}`;

/** `parent`, or else a commit on top of it that stands for the user's own uncommitted work. */
export async function commitUncommitted(git: Git, tree: string, parent: string): Promise<string> {
  return tree === (await git.run("rev-parse", `${parent}^{tree}`))
    ? parent
    : git.commit(tree, [parent], messageFor(tree));
}

export async function isUncommittedWork(git: Git, commit: string): Promise<boolean> {
  const text = await git.run("cat-file", "commit", commit);
  return text.endsWith(`\n\n${messageFor(text.slice("tree ".length, text.indexOf("\n")))}`);
}

/** Takes out the new links that would lead from a worktree to the user's own files. */
async function withoutOutwardLinks(git: Git, head: string, tree: string): Promise<{ tree: string; links: string[] }> {
  const outward = (await git.changes(head, tree)).filter((change) => {
    if (change.old.mode !== ABSENT_MODE || change.new.mode !== LINK_MODE) return false;
    const link = join(git.cwd, readable(change.path));
    if (!lstatSync(link, { throwIfNoEntry: false })?.isSymbolicLink()) return false;
    const target = readlinkSync(link);
    return isAbsolute(target) || !isInside(git.cwd, join(dirname(link), target));
  });
  if (!outward.length) return { tree, links: [] };
  return withIndex(git, async (scratch) => {
    await scratch.run("read-tree", tree);
    await scratch.stage(outward, "old");
    return { tree: await scratch.run("write-tree"), links: outward.map(({ path }) => readable(path)) };
  });
}

/** Takes out the `.env` files that the user has not given to git. A worktree gets copies of them. */
async function withoutEnvFiles(git: Git, head: string, tree: string): Promise<string> {
  const added = (await git.changes(head, tree)).filter(({ old, path }) => old.mode === ABSENT_MODE && isEnvFile(path));
  if (!added.length) return tree;
  const staged = new Set(await git.records("ls-files", "-z"));
  return withIndex(git, async (scratch) => {
    await scratch.run("read-tree", tree);
    await scratch.stage(
      added.filter(({ path }) => !staged.has(path)),
      "old",
    );
    return scratch.run("write-tree");
  });
}

/** The commit to start from, and the untracked paths that it leaves out. `from` names a commit or a tree. */
export async function startingPoint(git: Git, from?: string): Promise<{ base: string; omitted: string[] }> {
  const head = await git.resolve("HEAD");
  if (!head) throw new Error("The repository has no commit yet. Make one: git add -A && git commit -m Start");
  const baseOf = async (tree: string, parent: string) =>
    commitUncommitted(git, await withRelativeLinks(git, tree), parent);
  if (from === undefined) {
    const seen = await boundedSnapshot(git);
    const { tree, links } = await withoutOutwardLinks(git, head, seen.tree);
    return { base: await baseOf(await withoutEnvFiles(git, head, tree), head), omitted: [...seen.omitted, ...links] };
  }
  const named = from.startsWith("-") ? undefined : await git.resolve(from).catch(() => undefined);
  const peel = async (type: string) => named && git.resolve(`${named}^{${type}}`).catch(() => undefined);
  const commit = await peel("commit");
  const tree = await peel("tree");
  if (!tree) throw new Error(`It can't start from "${from}": there is no such branch, tag or commit.`);
  return { base: await baseOf(commit ? tree : await withoutEnvFiles(git, head, tree), commit ?? head), omitted: [] };
}
