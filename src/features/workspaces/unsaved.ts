// The one rule for deleting: only what can be brought back may go.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Git, onDisk, type RawPath, readable, recordsOf } from "../../lib/git.ts";
import { submodulesOf } from "./checkout.ts";
import { irreplaceable } from "./replaceable.ts";
import { statOf, withSnapshot } from "./snapshot.ts";
import { isUncommittedWork } from "./starting-point.ts";

/** Values of the `filter` attribute whose files need no look. */
const LOSSLESS = new Set<string | undefined>(["unspecified", "unset", "lfs"]);

/**
 * Whether a branch other than `except`, a tag or a remote holds this commit. A copy of the user's uncommitted work
 * needs no holding.
 */
export async function isHeld(git: Git, commit: string, except: string): Promise<boolean> {
  const others = [`--exclude=${except}`, "--branches", "--tags", "--remotes"];
  const unheld = await git.run("rev-list", "--max-count=1", commit, "--not", ...others);
  return !unheld || ((await isUncommittedWork(git, unheld)) && isHeld(git, `${unheld}^`, except));
}

/**
 * Of these files in git's index, those that a filter would not give back as they are on disk. Git calls a notebook
 * unchanged if a filter strips its outputs.
 */
export async function lostToFilters(git: Git, paths: readonly RawPath[]): Promise<RawPath[]> {
  if (!paths.length) return [];
  const input = Buffer.from(`${paths.join("\0")}\0`, "latin1");
  const answers = recordsOf(await git.bytes(["check-attr", "-z", "--stdin", "filter"], { input }));
  const lost: RawPath[] = [];
  for (const path of answers.filter((_, i) => i % 3 === 0 && !LOSSLESS.has(answers[i + 2]))) {
    const file = onDisk(git.cwd, path);
    if (!statOf(file)?.isFile()) continue;
    const { stdout, cut } = await git.exec(["cat-file", "--filters", `:0:${readable(path)}`]);
    if (cut || !stdout.equals(readFileSync(file))) lost.push(path);
  }
  return lost;
}

/** Whether the user's own copy of a submodule has all the commits and stashes that this one has. */
async function isCopyOf(git: Git, original: string): Promise<boolean> {
  if (!existsSync(join(original, ".git"))) return false;
  const input = await git.bytes(["rev-parse", "HEAD", "--branches", "--tags", "--glob=refs/stas[h]"]);
  const { code, stdout } = await git.at(original).exec(["rev-list", "-1", "--stdin", "--not", "--all"], { input });
  return code === 0 && !stdout.length;
}

/**
 * The paths in a checkout that the commit `saved` can't bring back: changed and untracked files, ignored ones that
 * can't be had again, and work inside submodules. `original` is the checkout whose submodules it copied.
 */
export function unsavedIn(checkout: Git, saved: string, original: string): Promise<string[]> {
  return withSnapshot(checkout, async (tree, git) => {
    const [changed, ignored, filtered, submodules] = await Promise.all([
      git.changes(saved, tree),
      git
        .records("ls-files", "-z", "--others", "--directory", "--no-empty-directory")
        .then((paths) => irreplaceable(git, paths.map(readable))),
      git.records("ls-files", "-z").then((paths) => lostToFilters(git, paths)),
      submodulesOf(git),
    ]);
    const paths = [...changed.map(({ path }) => readable(path)), ...ignored, ...filtered.map(readable)].map((path) =>
      join(git.cwd, path),
    );
    for (const { name } of submodules) {
      const [inner, source] = [git.at(join(git.cwd, name)), join(original, name)];
      if (!existsSync(inner.cwd) || !readdirSync(inner.cwd).length) continue;
      const isCopy = existsSync(join(inner.cwd, ".git")) && (await isCopyOf(inner, source));
      paths.push(...(isCopy ? await unsavedIn(inner, "HEAD", source) : [inner.cwd]));
    }
    return [...new Set(paths)];
  });
}
