// Puts a rewind's files in place, whole across a kill.
//
// They are written aside first, with a plan. The rewind's journal entry decides: without it the staging folder is only
// deleted, and with it the files are renamed into place, by this host or the next.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../../protocol/errors.ts";
import { writeDurably } from "../../../records/home.ts";
import type { Session } from "../../core/session/session.ts";
import { ABSENT_MODE, type Change, type Git, type RawPath, readable } from "../../lib/git.ts";
import { editedAmong } from "../workspaces/advance.ts";
import { moveFile, obstaclesTo, pruneFolders, stampOf } from "../workspaces/files.ts";
import { listed } from "../workspaces/git.ts";
import { withIndex } from "../workspaces/snapshot.ts";
import { CHANGED_SINCE, type FilePlan } from "./plan.ts";

const FEATURE = "rewind";

export interface Moves {
  /** The files to replace or delete, with the stamps that they must still have. */
  leaving: [RawPath, string][];
  coming: RawPath[];
}

interface Swap {
  root: string;
  instance: string;
}

/** It is inside the checkout, since a rename can't leave its file system. */
function stagingOf(root: string, id: string) {
  const folder = join(root, `.rookery-rewind-${id}`);
  return { folder, plan: join(folder, "plan.json"), old: join(folder, "old"), new: join(folder, "new") };
}

const pathsWith = (changes: Change[], side: "old" | "new") =>
  changes.flatMap((change) => (change[side].mode === ABSENT_MODE ? [] : change.path));

/** Takes out of a plan whatever would destroy something that no checkpoint has, and gives the moves that are left. */
export async function clearWay(git: Git, plan: FilePlan): Promise<Moves> {
  const root = git.cwd;
  const keep = (paths: RawPath[], reason: string) => {
    for (const path of paths) plan.kept.set(path, reason);
    plan.changes = plan.changes.filter(({ path }) => !plan.kept.has(path));
  };
  const stamps = new Map(pathsWith(plan.changes, "old").map((path) => [path, stampOf(root, path)]));
  const replaced = plan.changes.filter(({ path }) => stamps.has(path));
  keep(await editedAmong(git, replaced), CHANGED_SINCE);
  const leaving = [...stamps].filter(([path]) => !plan.kept.has(path));
  const going = new Set(leaving.map(([, stamp]) => stamp));
  const blocked = pathsWith(plan.changes, "new").filter((path) => obstaclesTo(root, path, going).length);
  keep(blocked, "another file is in its way");
  return { leaving: leaving.filter(([path]) => !plan.kept.has(path)), coming: pathsWith(plan.changes, "new") };
}

/** Writes the files aside. Whether or not that works, `settle` must follow. */
export async function stage(
  session: Session,
  { id, instance }: { id: string; instance: string },
  git: Git,
  { tree, changes, moves }: { tree: string; changes: Change[]; moves: Moves },
): Promise<void> {
  const swap: Swap = { root: git.cwd, instance };
  session.append({ type: "feature", feature: FEATURE, id, change: swap, standing: true });
  await session.journal.synced();
  const staging = stagingOf(git.cwd, id);
  mkdirSync(staging.folder);
  writeFileSync(join(staging.folder, ".gitignore"), "*\n");
  await withIndex(git, async (aside) => {
    await aside.run("read-tree", tree);
    await aside.stage(changes, "new");
    await aside.feed(moves.coming, "checkout-index", `--prefix=${staging.new}/`, "-z", "--stdin");
  });
  writeDurably(staging.plan, JSON.stringify(moves));
}

/** It can be cut off anywhere and run again. Gives the files that it had to leave. */
function move(root: string, id: string): RawPath[] {
  const staging = stagingOf(root, id);
  if (!existsSync(staging.plan)) return [];
  const { leaving, coming }: Moves = JSON.parse(readFileSync(staging.plan, "utf8"));
  const left = new Set<RawPath>();
  for (const [path, stamp] of leaving) {
    if (stampOf(staging.old, path) === stamp) continue;
    if (stampOf(root, path) !== stamp || !moveFile(root, staging.old, path)) left.add(path);
  }
  for (const path of coming)
    if (stampOf(staging.new, path) && (left.has(path) || !moveFile(staging.new, root, path))) left.add(path);
  for (const [path] of leaving) pruneFolders(root, path);
  rmSync(staging.plan);
  return [...left];
}

/** Finishes a rewind that is in the journal, and clears up. Gives the files that someone changed in the meantime. */
export function settle(session: Session, id: string, swap: Swap): RawPath[] {
  const decided = session.state.instances.get(swap.instance)?.rewinds?.some((rewind) => rewind.id === id);
  const left = decided ? move(swap.root, id) : [];
  rmSync(stagingOf(swap.root, id).folder, { recursive: true, force: true });
  session.append({ type: "feature", feature: FEATURE, id, change: swap, standing: false });
  return left;
}

export function recoverRewinds(session: Session): void {
  const { features, standing } = session.state;
  for (const ref of standing.size ? (features.get(FEATURE) ?? []) : []) {
    const { id, change } = session.read<"feature">(ref);
    if (!standing.has(id)) continue;
    try {
      const left = listed(settle(session, id, change as Swap).map(readable));
      if (left)
        session.append({ type: "notice", text: `The rewind ${id} left these alone, as ${CHANGED_SINCE}: ${left}` });
    } catch (error) {
      session.append({ type: "notice", text: `The rewind ${id} could not be finished. ${messageOf(error)}` });
    }
  }
}
