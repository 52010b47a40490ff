import { mkdirSync } from "node:fs";
import type { Git, RawPath } from "../../lib/git.ts";
import { withIndex } from "../workspaces/snapshot.ts";

/** Those of these paths that were ignored by the `.gitignore` files in a tree. */
export function ignoredIn(checkout: Git, tree: string, paths: readonly RawPath[]): Promise<Set<RawPath>> {
  return withIndex(checkout, async (git, index) => {
    const rules = `${index}-rules`;
    mkdirSync(rules);
    await git.run("read-tree", tree);
    const files = (await git.records("ls-files", "-z")).filter(isIgnoreFile);
    await git.feed(files, "checkout-index", `--prefix=${rules}/`, "-z", "--stdin");
    const location = [`--git-dir=${await checkout.directory()}`, `--work-tree=${rules}`];
    // With "./" in front, a name that starts with ":" is no pathspec magic.
    const input = Buffer.from(paths.map((path) => `./${path}\0`).join(""), "latin1");
    const args = [...location, "check-ignore", "--no-index", "-z", "--stdin"];
    const ignored = await git.at(rules).bytes(args, { input, codes: [0, 1] });
    return new Set(
      ignored
        .toString("latin1")
        .split("\0")
        .map((path) => path.slice(2)),
    );
  });
}

export const isIgnoreFile = (path: RawPath) => /(^|\/)\.gitignore$/.test(path);
