// Deletes sessions. One that has unfinished work, or files that can't be brought back, is kept.
import { existsSync } from "node:fs";
import { glob, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import type { Result } from "../../../protocol/methods.ts";
import type { SessionRow } from "../../../protocol/views.ts";
import { diskUsage } from "../../../records/disk-usage.ts";
import type { Home } from "../../../records/home.ts";
import { FORMAT_VERSION } from "../../../records/journal.ts";
import { isCheckedOut } from "../../features/workspaces/checkout.ts";
import { listed, withRepoLock } from "../../features/workspaces/git.ts";
import { checkRemovable, isOwn, removeWorktree } from "../../features/workspaces/removal.ts";
import { isHeld } from "../../features/workspaces/unsaved.ts";
import { gitIn, worktreesOf } from "../../features/workspaces/worktrees.ts";
import type { Git } from "../../lib/git.ts";
import type { Session } from "../session/session.ts";
import type { Worktree } from "../state/entries.ts";
import { isBusy } from "./session-index.ts";
import { type Sessions, Watchers } from "./session-manager.ts";

/** Opening a session rewrites the index, so it is done only for one that may have a branch, or can't be read. */
async function needsALook(home: Home, id: string): Promise<boolean> {
  const journal = await readFile(home.journal(id)).catch(() => undefined);
  return journal?.indexOf(JSON.stringify({ format: FORMAT_VERSION })) !== 0 || journal.includes('"type":"worktree"');
}

function checkIdle(session: Session): void {
  const [work] = session.state.open;
  const [standing] = session.state.standing;
  if (work) throw new Error(`${work.id} is ${work.status}.`);
  if (standing) throw new Error(`It has a campaign or a schedule (${standing}).`);
  if (session.service(Watchers).count) throw new Error("A client is watching it.");
}

/** A local trial's `$TRIAL_DIR` lies in its campaign's record, and nothing else has what it wrote there. */
async function checkNoOutputs(home: Home, id: string): Promise<void> {
  const folders: string[] = [];
  for await (const name of glob("*/*/out/", { cwd: home.records(id) })) {
    const folder = join(home.records(id), name);
    if ((await readdir(folder)).length) folders.push(folder);
  }
  if (folders.length) throw new Error(`Its trials wrote files. Move or delete them first: ${listed(folders.sort())}`);
}

/** The user may have merged or deleted the branch by hand. */
async function checkMerged(git: Git, tree: Worktree): Promise<void> {
  const tip = tree.state === "open" ? await git.resolve(`refs/heads/${tree.branch}`) : undefined;
  const head = isCheckedOut(tree.path) ? await git.at(tree.path).run("rev-parse", "HEAD") : undefined;
  for (const commit of new Set([tip, head])) {
    if (!commit || (tree.state !== "open" && commit === tree.head) || (await isHeld(git, commit, "rookery/*")))
      continue;
    throw new Error(`The branch ${tree.branch} is not merged: rookery merge ${tree.id}`);
  }
  await checkRemovable(git, tree, head ?? tree.head);
}

/** The worktrees that would go with a session. Throws the reason to keep it, if one has something to lose. */
async function removableWorktrees(session: Session): Promise<Worktree[]> {
  const { home } = session.services;
  const trees: Worktree[] = [];
  for (const tree of worktreesOf(session).keys()) {
    const path = join(home.file("worktrees"), tree.id);
    if (!isOwn(home, tree)) {
      if (existsSync(path)) throw new Error(`${path} was made at ${tree.path}, so git can't tell what it holds.`);
    } else if (existsSync(path) || (tree.state === "open" && existsSync(tree.repository))) {
      await checkMerged(gitIn(session, tree.repository), tree);
      trees.push(tree);
    }
  }
  return trees;
}

/** Checks again in each worktree's turn, since a task may have entered it meanwhile. */
async function removeWorktrees(session: Session, trees: Worktree[]): Promise<void> {
  for (const tree of trees) {
    const git = gitIn(session, tree.repository);
    await withRepoLock(tree.path, async () => {
      await checkMerged(git, tree);
      if (isBusy(session.state)) throw new Error("It was used just now.");
      await removeWorktree(git, tree);
    });
  }
}

/** Gives the space that its worktrees take, or throws the reason to keep it. */
async function windUp(sessions: Sessions, row: SessionRow, dryRun: boolean): Promise<number> {
  const session = sessions.get(row.id);
  checkIdle(session);
  const trees = await removableWorktrees(session);
  let bytes = 0;
  for (const { path } of trees) bytes += await diskUsage(path);
  if (dryRun) return bytes;
  if (session.state.updatedAt / 1000 !== row.updated_at) throw new Error("It was used just now.");
  await removeWorktrees(session, trees);
  await sessions.close(session);
  return bytes;
}

export async function deleteSession(sessions: Sessions, session: Session): Promise<void> {
  // One with running work is refused below, in the words of `session.close`.
  if (!isBusy(session.state) && !session.state.standing.size) {
    try {
      await checkNoOutputs(session.services.home, session.id);
      await removeWorktrees(session, await removableWorktrees(session));
    } catch (error) {
      throw new RookeryError("forbidden", `The session is kept. ${messageOf(error)}`);
    }
  }
  await sessions.delete(session);
}

export async function collectGarbage(
  sessions: Sessions,
  home: Home,
  { before, dryRun }: { before: number; dryRun: boolean },
): Promise<Result<"storage.gc">> {
  const old = sessions.list().filter(({ updated_at }) => updated_at * 1000 <= before);
  const open = new Set(sessions.open.map(({ id }) => id));
  const kept: Result<"storage.gc">["kept"] = [];
  let deleted: Result<"storage.gc">["deleted"] = [];
  for (const row of old.sort((a, b) => a.updated_at - b.updated_at)) {
    try {
      await checkNoOutputs(home, row.id);
      const trees = open.has(row.id) || (await needsALook(home, row.id)) ? await windUp(sessions, row, dryRun) : 0;
      deleted.push({ ...row, bytes: trees + (await diskUsage(home.session(row.id))) });
    } catch (error) {
      kept.push({ ...row, reason: messageOf(error) });
    }
  }
  if (!dryRun) {
    const gone = sessions.discard(deleted);
    for (const { bytes: _, ...row } of deleted)
      if (!gone.has(row.id)) kept.push({ ...row, reason: "It was used just now." });
    deleted = deleted.filter(({ id }) => gone.has(id));
    await rm(home.trash, { recursive: true, force: true });
  }
  return { bytes: deleted.reduce((sum, { bytes }) => sum + bytes, 0), deleted, kept };
}
