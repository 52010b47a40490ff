// A tracked link that names the user's checkout would lead there from a worktree too.
import { realpathSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { isInside, realPath } from "../../lib/files.ts";
import { type Git, readable } from "../../lib/git.ts";
import { withIndex } from "./snapshot.ts";

export const LINK_MODE = "120000";

async function linksOf(git: Git, tree: string) {
  const links = (await git.records("ls-tree", "-r", "-z", tree))
    .filter((entry) => entry.startsWith(LINK_MODE))
    .map((entry) => ({ id: entry.split(/[ \t]/)[2], path: entry.slice(entry.indexOf("\t") + 1) }));
  if (!links.length) return [];
  const input = Buffer.from(links.map(({ id }) => `${id}\n`).join(""));
  const blobs = await git.bytes(["cat-file", "--batch=%(objectsize)"], { input });
  let at = 0;
  return links.map(({ path }) => {
    const start = blobs.indexOf("\n", at) + 1;
    const end = start + Number(blobs.toString("latin1", at, start));
    at = end + 1;
    return { path, target: blobs.toString("utf8", start, end) };
  });
}

/** The relative target for a link that reaches into `root` from outside. */
function inwardTarget(root: string, path: string, target: string): string | undefined {
  if (!/^(\/|\.\.(\/|$))/.test(target.startsWith("/") ? target : join(dirname(path), target))) return undefined;
  const folder = join(root, dirname(path));
  try {
    const reached = realPath(resolve(folder, target));
    return isInside(root, reached) ? relative(folder, reached) || "." : undefined;
  } catch {
    // It leads round in a circle, and so to no file.
    return undefined;
  }
}

/** The tree with such links made relative, so that they lead into whichever checkout they are in. */
export async function withRelativeLinks(git: Git, tree: string): Promise<string> {
  const root = realpathSync(git.cwd);
  const entries: string[] = [];
  for (const { path, target } of await linksOf(git, tree)) {
    const inward = inwardTarget(root, readable(path), target);
    if (!inward) continue;
    const id = await git.bytes(["hash-object", "-w", "--stdin"], { input: Buffer.from(inward) });
    entries.push(`${LINK_MODE} ${id.toString().trim()}\t${path}`);
  }
  if (!entries.length) return tree;
  return withIndex(git, async (scratch) => {
    await scratch.run("read-tree", tree);
    await scratch.feed(entries, "update-index", "-z", "--index-info");
    return scratch.run("write-tree");
  });
}
