// Moves the user's checkout to a new commit, whole or not at all.
//
// The new files are written aside first, with a plan. Then they are renamed into place, the index is set, and HEAD
// moves. Until HEAD has moved, `settle` undoes it all from the plan, also after a crash.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeDurably } from "../../../records/home.ts";
import { processIdentity } from "../../../records/lock.ts";
import { ABSENT_MODE, type Change, type Git, onDisk, type RawPath, readable, SUBMODULE_MODE } from "../../lib/git.ts";
import { carryOver, type Move } from "./carry-over.ts";
import { moveFile, obstaclesTo, pruneFolders, stampOf } from "./files.ts";
import { listed } from "./git.ts";
import { statOf, withIndex } from "./snapshot.ts";
import { lostToFilters } from "./unsaved.ts";

interface Plan {
  from: string;
  to: string;
  /** How the files and the index move. These differ from the commits where the user has uncommitted work. */
  files: Move;
  index: Move;
  /** The new files' stamps, which tell them from files that the user has changed since. */
  stamps: [RawPath, string][];
}

/** It is inside the checkout, since a rename can't leave its file system. */
const STAGING = ".rookery-landing";

function stagingOf(root: string) {
  const folder = join(root, STAGING);
  const [plan, owner] = [join(folder, "plan.json"), join(folder, "owner")];
  return { folder, plan, owner, old: join(folder, "old"), new: join(folder, "new") };
}

const withFile = (changes: Change[], side: "old" | "new") =>
  changes.filter((change) => change[side].mode !== ABSENT_MODE && change[side].mode !== SUBMODULE_MODE);

const stagedAgainst = async (git: Git, commit: string) =>
  new Set(await git.records("diff-index", "--cached", "--name-only", "-z", "--ignore-submodules=none", commit, "--"));

/** The files that differ from their old side, read afresh: the checkout's index may be told to overlook them. */
export async function editedAmong(checkout: Git, changes: Change[]): Promise<RawPath[]> {
  if (!changes.length) return [];
  const edited = await withIndex(checkout, async (git) => {
    await git.stage(changes, "old");
    await git.run("update-index", "-q", "--refresh");
    const paths = changes.map(({ path }) => path);
    return [...(await git.records("diff-files", "--name-only", "-z")), ...(await lostToFilters(git, paths))];
  });
  if (!edited.length) return [];
  const sparse = new Set((await checkout.records("ls-files", "-z", "-t")).filter((entry) => entry.startsWith("S")));
  return edited.filter((path) => !sparse.has(`S ${path}`) || stampOf(checkout.cwd, path));
}

function wouldOverwrite(root: string, paths: Iterable<RawPath>): Error {
  const names = listed([...new Set(paths)].map(readable));
  return new Error(`It would overwrite what you have not committed in ${root}: ${names}. Commit or move that first.`);
}

/** Gives the stamps of the files that will be replaced or deleted, or throws if one holds the user's own work. */
async function checkWay(git: Git, changes: Change[], index: Move): Promise<Map<RawPath, string>> {
  const root = git.cwd;
  const lock = join(await git.directory(), "index.lock");
  if (existsSync(lock)) throw new Error(`${lock} exists. If no git is running there, delete it.`);
  if (changes.some(({ path }) => path.split("/")[0]?.toLowerCase() === STAGING))
    throw new Error(`It has files in ${STAGING}, which is where a merge keeps its own.`);
  const old = withFile(changes, "old");
  const leaving = new Map(old.map(({ path }) => [path, stampOf(root, path)]));
  const [staged, edited, entries] = await Promise.all([
    stagedAgainst(git, index.from),
    editedAmong(git, old),
    git.changes(index.from, index.to),
  ]);
  const stamps = new Set(leaving.values());
  const blocked = withFile(changes, "new").filter(({ path, new: { mode } }) => {
    // A link to the user's own folder, even an empty one, would become a link to itself.
    const isFolder = mode === "120000" && statOf(onDisk(root, path))?.isDirectory();
    if (isFolder && !old.some((each) => each.path.startsWith(`${path}/`))) return true;
    return obstaclesTo(root, path, stamps).length > 0;
  });
  const paths = [...edited, ...[...blocked, ...entries.filter(({ path }) => staged.has(path))].map(({ path }) => path)];
  if (paths.length) throw wouldOverwrite(root, paths);
  return leaving;
}

async function undo(git: Git, { from, files, index, stamps }: Plan, head: string): Promise<void> {
  const root = git.cwd;
  const staging = stagingOf(root);
  // What the user has committed since a crash stays as it is.
  const committed = new Set((await git.changes(from, head)).map(({ path }) => path));
  const changesOf = async (move: Move) =>
    (await git.changes(move.from, move.to)).filter(({ path }) => !committed.has(path));
  const placed = stamps.filter(([path, stamp]) => !committed.has(path) && stampOf(root, path) === stamp);
  for (const [path] of placed) rmSync(onDisk(root, path));
  for (const { path } of withFile(await changesOf(files), "old"))
    if (statOf(onDisk(staging.old, path))?.isDirectory() === false) moveFile(staging.old, root, path);
  for (const [path] of placed) pruneFolders(root, path);
  const notOurs = await stagedAgainst(git, index.to);
  const staged = (await changesOf(index)).filter(({ path }) => !notOurs.has(path));
  await git.stage(staged, "old");
}

export const isUnsettled = (root: string) => existsSync(stagingOf(root).folder);

/** Clears up after a landing, and undoes it if it was cut off before HEAD moved. */
export async function settle(git: Git): Promise<void> {
  if (!isUnsettled(git.cwd)) return;
  const staging = stagingOf(git.cwd);
  const [pid, identity] = existsSync(staging.owner) ? readFileSync(staging.owner, "utf8").split("\n") : [];
  if (identity && Number(pid) !== process.pid && processIdentity(Number(pid)) === identity)
    throw new Error(`Another host (pid ${pid}) is merging into ${git.cwd}. Try again when it is done.`);
  if (existsSync(staging.plan)) {
    const plan: Plan = JSON.parse(readFileSync(staging.plan, "utf8"));
    const head = await git.run("rev-parse", "HEAD");
    if (!(await git.contains(head, plan.to))) await undo(git, plan, head);
    rmSync(staging.plan);
  }
  rmSync(staging.folder, { recursive: true, force: true });
}

/** Synchronous, so that the checkout is between its two states for as short a time as can be. */
function swap(root: string, leaving: Map<RawPath, string>, coming: RawPath[]): void {
  const staging = stagingOf(root);
  for (const [path, stamp] of leaving) {
    if (stampOf(root, path) !== stamp || (stamp && !moveFile(root, staging.old, path)))
      throw wouldOverwrite(root, [path]);
  }
  for (const path of coming) if (!moveFile(staging.new, root, path)) throw wouldOverwrite(root, [path]);
  for (const path of leaving.keys()) pruneFolders(root, path);
}

export async function advance(git: Git, from: string, to: string, reason: string): Promise<void> {
  const root = git.cwd;
  const staging = stagingOf(root);
  const { files, index } = await carryOver(git, { from, to });
  const [changes, entries] = await Promise.all([git.changes(files.from, files.to), git.changes(index.from, index.to)]);
  const leaving = await checkWay(git, changes, index);
  const coming = withFile(changes, "new").map(({ path }) => path);
  // Once files move, an abort must not stop the steps that finish or undo that.
  const firm = git.with({ signal: undefined });
  mkdirSync(staging.folder);
  try {
    writeFileSync(join(staging.folder, ".gitignore"), "*\n");
    writeFileSync(staging.owner, `${process.pid}\n${processIdentity(process.pid)}`);
    await withIndex(git, async (aside) => {
      await aside.run("read-tree", files.to);
      await aside.feed(coming, "checkout-index", `--prefix=${staging.new}/`, "-z", "--stdin");
    });
    const plan: Plan = { from, to, files, index, stamps: coming.map((path) => [path, stampOf(staging.new, path)]) };
    writeDurably(staging.plan, JSON.stringify(plan));
    swap(root, leaving, coming);
    await firm.stage(entries, "new");
    await firm.run("update-ref", "-m", reason, "HEAD", to, from);
  } catch (error) {
    // A git that is ended just after it moved HEAD has still done its job.
    if ((await firm.resolve("HEAD")) !== to) throw error;
  } finally {
    await settle(firm);
    // Plumbing takes a file for changed until the index has its times.
    await firm.exec(["update-index", "-q", "--refresh"]);
  }
}
