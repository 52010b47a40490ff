// A directory's state as a git tree, taken without touching its index, HEAD or stash.
import { existsSync, lstatSync } from "node:fs";
import { cp, mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Git, onDisk, type RawPath, readable } from "../../lib/git.ts";
import { envCopiesIn } from "./env-files.ts";

/** Each of these would let git overlook a changed file, or write beside the checkout's own index. */
const THOROUGH = {
  "core.splitIndex": "false",
  "core.untrackedCache": "false",
  "core.sparseCheckout": "false",
  "core.checkStat": "default",
  "core.trustctime": "true",
};

const MAX_UNTRACKED_FILE_BYTES = 20 * 2 ** 20;
const MAX_UNTRACKED_BYTES = 500 * 2 ** 20;
const MAX_UNTRACKED_FILES = 20_000;

/** Runs `use` with an empty index of its own. */
export async function withIndex<T>(git: Git, use: (git: Git, file: string) => Promise<T>): Promise<T> {
  await using scratch = await mkdtempDisposable(join(tmpdir(), "rookery-index-"));
  const index = join(scratch.path, "index");
  return await use(git.with({ index, settings: THOROUGH }), index);
}

/** Starts a private index from the checkout's own, with no file hidden from git. Gives the paths to keep out of it. */
async function copyIndex(checkout: Git, git: Git, index: string): Promise<RawPath[]> {
  const directory = await checkout.directory();
  const own = join(directory, "index");
  // The copy spares reading unchanged files. Git compares their times with the index's own.
  if (existsSync(own)) await cp(own, index, { preserveTimestamps: true });
  else await git.run("read-tree", (await git.resolve("HEAD")) ?? "--empty");
  const hidden = (await git.records("ls-files", "-z", "-v")).filter((entry) => /^[a-zS]/.test(entry));
  // A file that a sparse checkout leaves out has not been deleted.
  const isLeftOut = (entry: string) => /^s/i.test(entry) && !statOf(onDisk(git.cwd, entry.slice(2)));
  const paths = hidden.filter((entry) => !isLeftOut(entry)).map((entry) => entry.slice(2));
  for (const flag of ["--no-assume-unchanged", "--no-skip-worktree"])
    await git.feed(paths, "update-index", flag, "-z", "--stdin");
  const copies = envCopiesIn(directory);
  if (!copies.length) return [];
  // One that was added on purpose is tracked from then on.
  const tracked = new Set(await git.records("ls-files", "-z"));
  return copies.map((path) => Buffer.from(path).toString("latin1")).filter((path) => !tracked.has(path));
}

/** Git can store neither the files of a repository with no commit, nor a link to it. */
async function checkNestedRepositories(git: Git): Promise<void> {
  for (const path of await git.records("ls-files", "-z", "--others", "--exclude-standard")) {
    const folder = join(git.cwd, readable(path));
    if (path.endsWith("/") && !(await git.at(folder).resolve("HEAD")))
      throw new Error(
        `${readable(path)} is a repository of its own, with no commit. To make it plain files, delete ${join(folder, ".git")}`,
      );
  }
}

/** Runs `use` with a private index of the tracked files, and the untracked ones that git doesn't ignore. */
export function withSnapshot<T>(checkout: Git, use: (tree: string, git: Git) => Promise<T>): Promise<T> {
  return withIndex(checkout, async (git, index) => {
    const leftOut = await copyIndex(checkout, git, index);
    await git.run("add", "--all", "--sparse").catch(async (error) => {
      await checkNestedRepositories(git);
      throw error;
    });
    await git.feed(leftOut, "update-index", "--force-remove", "-z", "--stdin");
    return use(await git.run("write-tree"), git);
  });
}

/** Splits the untracked files into those to store, and those that are too large or are repositories of their own. */
async function untrackedIn(checkout: Git): Promise<{ kept: RawPath[]; omitted: RawPath[] }> {
  const paths = await checkout.records("ls-files", "-z", "--others", "--exclude-standard");
  const tooMuch = (what: string) =>
    new Error(`${checkout.cwd} has more than ${what} that git neither tracks nor ignores. Add them to .gitignore.`);
  if (paths.length > MAX_UNTRACKED_FILES) throw tooMuch(`${MAX_UNTRACKED_FILES} files`);
  let bytes = 0;
  const { kept = [], omitted = [] } = Object.groupBy(paths, (path) => {
    const size = Number(statOf(onDisk(checkout.cwd, path))?.size ?? 0);
    if (path.endsWith("/") || size > MAX_UNTRACKED_FILE_BYTES) return "omitted";
    bytes += size;
    return "kept";
  });
  if (bytes > MAX_UNTRACKED_BYTES) throw tooMuch(`${MAX_UNTRACKED_BYTES / 2 ** 20} MB of files`);
  return { kept, omitted };
}

/** A snapshot of a directory that may be the user's own, where a stray data set must not be copied into git. */
export function boundedSnapshot(checkout: Git): Promise<{ tree: string; omitted: string[] }> {
  return withIndex(checkout, async (git, index) => {
    const addTracked = (leftOut: RawPath[]) => git.run("add", "--update", "--sparse").then(() => leftOut);
    const [{ kept, omitted }, leftOut] = await Promise.all([
      untrackedIn(checkout),
      copyIndex(checkout, git, index).then(addTracked),
    ]);
    await git.feed(
      kept.filter((path) => !leftOut.includes(path)),
      "update-index",
      "--add",
      "--remove",
      "--replace",
      "-z",
      "--stdin",
    );
    return { tree: await git.run("write-tree"), omitted: [...omitted, ...leftOut].map(readable) };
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
