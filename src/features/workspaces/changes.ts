// A task's change is one tree against another. The same pair is shown and landed.
import { hash } from "node:crypto";
import { type Git, readable, recordsOf } from "../../lib/git.ts";
import { withIndex } from "./snapshot.ts";
import { isUncommittedWork } from "./starting-point.ts";

const MAX_FILES_LISTED = 200;
const DIFF = ["diff-tree", "-r", "--find-renames", "--ignore-submodules=none"];

export interface ChangeSet {
  /** The tree that the task's own work starts from. */
  from: string;
  to: string;
  /** The commit whose tree is `to`. */
  head: string;
  /** The commits that `from` was made of. */
  bases: string[];
  /** Names this pair of trees. */
  snapshot: string;
}

/** Merges two commits in the object store alone. */
async function mergeCommits(git: Git, ours: string, theirs: string) {
  // A merge driver may drop a side without a word, and a guessed folder rename would move files elsewhere.
  const drivers = await git.find("config", "--name-only", "--get-regexp", "^merge\\..*\\.driver$");
  const settings = {
    ...Object.fromEntries((drivers?.split("\n") ?? []).map((name) => [name, "git merge-file --quiet %A %O %B"])),
    "merge.default": "text",
    "merge.directoryRenames": "false",
  };
  const args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
  const { code, stdout, stderr } = await git.with({ settings }).exec(args);
  const [tree, ...conflicts] = recordsOf(stdout);
  if (!tree || (code !== 0 && code !== 1)) throw new Error(stderr || "git merge-tree failed.");
  return { tree, conflicts: code ? conflicts.map(readable) : undefined };
}

/** Applies a change to a tree. Git would pick a base from history, so it is given a history with only this one. */
export async function applyChange(git: Git, { from, to }: { from: string; to: string }, onto: string) {
  const trees = await git.run("rev-parse", ...[from, to, onto].map((name) => `${name}^{tree}`));
  const [old = "", changed = "", target = ""] = trees.split("\n");
  if (target === old) return { tree: changed, conflicts: undefined };
  const base = await git.commit(old, [], "Base");
  const [ours, theirs] = await Promise.all([git.commit(target, [base], "Ours"), git.commit(changed, [base], "Theirs")]);
  return mergeCommits(git, ours, theirs);
}

export async function between(git: Git, base: string, head: string, bases = [base]): Promise<ChangeSet> {
  const [from = "", to = ""] = (await git.run("rev-parse", `${base}^{tree}`, `${head}^{tree}`)).split("\n");
  return { from, to, head, bases, snapshot: hash("sha256", from + to).slice(0, 12) };
}

/** What `head` adds to `base`, without the commits that it has taken in from the branch checked out at `git`. */
async function ownCommits(git: Git, base: string, head: string): Promise<ChangeSet> {
  if (base === head) return between(git, base, head);
  const [start = base, taken] = await Promise.all([
    git.find("merge-base", base, head),
    git.resolve("HEAD").then((target) => target && git.find("merge-base", target, head)),
  ]);
  if (!taken || taken === start) return between(git, start, head);
  const bases = (await git.run("merge-base", "--independent", start, taken)).split("\n");
  return between(git, bases.length > 1 ? (await mergeCommits(git, start, taken)).tree : bases.join(), head, bases);
}

/** The task's own work. The user's uncommitted work is no part of it, even if the agent rebased or reset over it. */
export async function changeSet(git: Git, base: string, head: string): Promise<ChangeSet> {
  const change = await ownCommits(git, base, head);
  if (change.bases.includes(base) || !(await isUncommittedWork(git, base)) || (await git.contains(head, base)))
    return change;
  const { tree, conflicts = [] } = await applyChange(git, { from: `${base}^`, to: base }, change.from);
  const stillThere = new Set((await git.changes(change.from, change.to)).map(({ path }) => path));
  const users = (await git.changes(change.from, tree)).filter(
    ({ path }) => stillThere.has(path) && !conflicts.includes(readable(path)),
  );
  const from = await withIndex(git, async (scratch) => {
    await scratch.run("read-tree", change.from);
    await scratch.stage(users, "new");
    return scratch.run("write-tree");
  });
  return between(git, from, head, change.bases);
}

export async function diffOf(git: Git, { from, to }: Pick<ChangeSet, "from" | "to">): Promise<string> {
  return (await git.bytes([...DIFF, "--patch", from, to])).toString();
}

export async function summaryOf(git: Git, { from, to, head, snapshot }: ChangeSet) {
  if (from === to) return { head, snapshot, files: [], stat: "" };
  const [files, stat] = await Promise.all([
    git.records(...DIFF, "--name-only", "-z", from, to),
    git.run(...DIFF, "--shortstat", from, to),
  ]);
  return { head, snapshot, files: files.slice(0, MAX_FILES_LISTED).map(readable), stat: stat.trim() };
}

/** The files in which the change leaves conflict markers that were not there before. */
export async function withConflictMarkers(git: Git, { from, to }: ChangeSet): Promise<string[]> {
  const [opening, closing] = ["^<{7,} ", "^>{7,} "];
  const suspects = await git.records(...DIFF, "--name-only", "-z", `-G${opening}`, from, to);
  if (!suspects.length) return [];
  const marked = async (tree: string) => {
    const grep = ["--literal-pathspecs", "grep", "--no-color", "-lzE", "--all-match", "-e", opening, "-e", closing];
    const found = await git.bytes([...grep, tree, "--", ...suspects.map(readable)], { codes: [0, 1] });
    return new Set(recordsOf(found).map((name) => readable(name.slice(tree.length + 1))));
  };
  return [...(await marked(to)).difference(await marked(from))];
}
