// Frees old sessions. What can't be shown to be finished and merged is kept.
import { existsSync } from "node:fs";
import { readFile, rm } from "node:fs/promises";
import { messageOf } from "../../protocol/errors.ts";
import type { Result } from "../../protocol/methods.ts";
import type { SessionRow } from "../../protocol/views.ts";
import { diskUsage } from "../../records/disk-usage.ts";
import type { Home } from "../../records/home.ts";
import { FORMAT_VERSION } from "../../records/journal.ts";
import type { Worktree } from "./entries.ts";
import type { Session } from "./session.ts";
import { type Sessions, Watchers } from "./sessions.ts";
import { inTurn } from "./worktrees/git.ts";
import { gitIn, remove } from "./worktrees/worktrees.ts";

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
  if (session.part(Watchers).count) throw new Error("A client is watching it.");
}

function openWorktrees({ state }: Session): Worktree[] {
  const trees = [...state.work.values()].flatMap((work) =>
    work.is === "task" && work.worktree?.state === "open" ? [[work.worktree.id, work.worktree] as const] : [],
  );
  return [...new Map(trees).values()].filter(({ path, repository }) => existsSync(path) || existsSync(repository));
}

/** The user may have merged or deleted the branch by hand. Gives the worktree as it now stands, or throws. */
async function checkMerged(session: Session, tree: Worktree): Promise<Worktree> {
  const git = gitIn(session, tree.repository);
  const own = existsSync(tree.path) ? gitIn(session, tree.path) : undefined;
  if (await own?.run("--no-optional-locks", "status", "--porcelain", "--ignored"))
    throw new Error(`${tree.path} has files that are not committed.`);
  const head = await git.run("for-each-ref", "--format=%(objectname)", `refs/heads/${tree.branch}`);
  for (const commit of [head, await own?.run("rev-parse", "HEAD")]) {
    if (commit && !(await git.succeeds("merge-base", "--is-ancestor", commit, "HEAD")))
      throw new Error(`The branch ${tree.branch} is not merged: rookery merge ${tree.id}`);
  }
  return { ...tree, head: head || tree.head };
}

/** Gives the space that its worktrees take, or throws the reason to keep it. */
async function windUp(sessions: Sessions, row: SessionRow, dryRun: boolean): Promise<number> {
  const session = sessions.get(row.id);
  checkIdle(session);
  const trees = await Promise.all(openWorktrees(session).map((tree) => checkMerged(session, tree)));
  let bytes = 0;
  for (const { path } of trees) bytes += await diskUsage(path);
  if (dryRun) return bytes;
  if (session.state.updatedAt / 1000 !== row.updated_at) throw new Error("It was used just now.");
  await sessions.close(session);
  for (const tree of trees) await inTurn(tree.repository, () => remove(session, tree));
  return bytes;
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
