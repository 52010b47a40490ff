// A directory's state as a git tree, taken without touching its index, HEAD or stash.
import { existsSync, lstatSync } from "node:fs";
import { cp, mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Git, onDisk } from "../../lib/git.ts";

/** Each of these would let git overlook a changed file, or write beside the checkout's own index. */
const THOROUGH = {
  "core.splitIndex": "false",
  "core.untrackedCache": "false",
  "core.sparseCheckout": "false",
  "core.checkStat": "default",
  "core.trustctime": "true",
};

/** Runs `use` with an empty index of its own. */
export async function withIndex<T>(git: Git, use: (git: Git, file: string) => Promise<T>): Promise<T> {
  await using scratch = await mkdtempDisposable(join(tmpdir(), "rookery-index-"));
  const index = join(scratch.path, "index");
  return await use(git.with({ index, settings: THOROUGH }), index);
}

/** Runs `use` with a private index of the tracked files, and the untracked ones that git doesn't ignore. */
export function withSnapshot<T>(checkout: Git, use: (tree: string, git: Git) => Promise<T>): Promise<T> {
  return withIndex(checkout, async (git, index) => {
    const own = join(await checkout.directory(), "index");
    // The copy spares reading unchanged files. Git compares their times with the index's own.
    if (existsSync(own)) await cp(own, index, { preserveTimestamps: true });
    else await git.run("read-tree", "HEAD");
    const hidden = (await git.records("ls-files", "-z", "-v")).filter((entry) => /^[a-zS]/.test(entry));
    // A file that a sparse checkout leaves out has not been deleted.
    const isLeftOut = (entry: string) => /^s/i.test(entry) && !statOf(onDisk(git.cwd, entry.slice(2)));
    const paths = hidden.filter((entry) => !isLeftOut(entry)).map((entry) => entry.slice(2));
    for (const flag of ["--no-assume-unchanged", "--no-skip-worktree"])
      await git.feed(paths, "update-index", flag, "-z", "--stdin");
    await git.run("add", "--all", "--sparse");
    return use(await git.run("write-tree"), git);
  });
}

export const snapshot = (checkout: Git) => withSnapshot(checkout, async (tree) => tree);

/** What is at this path, without following a link there. */
export function statOf(path: Buffer) {
  try {
    return lstatSync(path, { bigint: true, throwIfNoEntry: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOTDIR") return undefined;
    throw error;
  }
}

/** A commit of all that is in a checkout: its HEAD, or a new one on top that no ref holds yet. */
export async function snapshotCommit(git: Git, message: string): Promise<string> {
  const [tree, current] = await Promise.all([snapshot(git), git.run("rev-parse", "HEAD", "HEAD^{tree}")]);
  const [head = "", headTree] = current.split("\n");
  return tree === headTree ? head : git.commit(tree, [head], message);
}
