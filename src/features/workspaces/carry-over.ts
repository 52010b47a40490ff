// Keeps the user's uncommitted edits to a file that a landing changes too.
import { readFileSync } from "node:fs";
import { type Change, type Git, onDisk, type RawPath, readable } from "../../lib/git.ts";
import { applyChange } from "./changes.ts";
import { statOf, withIndex } from "./snapshot.ts";

/** From one tree to another. */
export interface Move {
  from: string;
  to: string;
}

const isFile = ({ mode }: Change["old"]) => mode.startsWith("100");

/** The move as it applies on top of these edits. An edit that conflicts is left out, and so blocks the landing. */
async function moveWith(checkout: Git, move: Move, edits: Change[]): Promise<Move> {
  if (!edits.length) return move;
  const from = await withIndex(checkout, async (git) => {
    await git.run("read-tree", move.from);
    await git.stage(edits, "new");
    return git.run("write-tree");
  });
  const { tree, conflicts } = await applyChange(checkout, move, from);
  if (!conflicts) return { from, to: tree };
  const rest = edits.filter(({ path }) => !conflicts.includes(readable(path)));
  return rest.length < edits.length ? moveWith(checkout, move, rest) : move;
}

/** The edits on disk that git would write back byte for byte. */
function editsOnDisk(checkout: Git, commit: string, paths: RawPath[]): Promise<Change[]> {
  return withIndex(checkout, async (git) => {
    await git.run("read-tree", commit);
    const present = paths.filter((path) => statOf(onDisk(git.cwd, path))?.isFile());
    await git.feed(present, "update-index", "-z", "--stdin");
    const edits: Change[] = [];
    for (const edit of await git.changes(commit, await git.run("write-tree"))) {
      const { stdout } = await git.exec(["cat-file", "--filters", `:0:${readable(edit.path)}`]);
      if (stdout.equals(readFileSync(onDisk(git.cwd, edit.path)))) edits.push(edit);
    }
    return edits;
  });
}

/** How the checkout's files and its index must move when HEAD does. */
export async function carryOver(git: Git, move: Move): Promise<{ files: Move; index: Move }> {
  const changes = await git.changes(move.from, move.to);
  const paths = new Set(changes.filter((change) => isFile(change.old) && isFile(change.new)).map(({ path }) => path));
  if (!paths.size) return { files: move, index: move };
  const [edited, staged] = await Promise.all([editsOnDisk(git, move.from, [...paths]), git.changes(move.from)]);
  const [files, index] = await Promise.all([
    moveWith(git, move, edited),
    moveWith(
      git,
      move,
      staged.filter((edit) => paths.has(edit.path) && isFile(edit.new)),
    ),
  ]);
  return { files, index };
}
