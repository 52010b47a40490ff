// Deletes sessions. One that has unfinished work, or files that can't be brought back, is kept.
import { readdir, readFile, rm } from "node:fs/promises";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import type { Result } from "../../../protocol/methods.ts";
import type { SessionRow } from "../../../protocol/views.ts";
import { diskUsage } from "../../../records/disk-usage.ts";
import type { Home } from "../../../records/home.ts";
import { FORMAT_VERSION } from "../../../records/journal.ts";
import { type Leftover, runHooks } from "../session/hooks.ts";
import type { Services } from "../session/services.ts";
import type { Session } from "../session/session.ts";
import { isBusy, SESSION_ID } from "./session-index.ts";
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

const checkDeletable = ({ hooks, home }: Services, id: string) =>
  runHooks(hooks, (each) => each.beforeDelete?.(home, id));

async function leftoversOf(session: Session): Promise<Leftover[]> {
  return (await Promise.all(session.services.hooks.map((hooks) => hooks.leftovers?.(session) ?? []))).flat();
}

/** Gives the space that its leftovers take, or throws the reason to keep it. */
async function windUp(sessions: Sessions, row: SessionRow, dryRun: boolean): Promise<number> {
  const session = sessions.get(row.id);
  checkIdle(session);
  const leftovers = await leftoversOf(session);
  let bytes = 0;
  for (const { path } of leftovers) bytes += await diskUsage(path);
  if (dryRun) return bytes;
  if (session.state.updatedAt / 1000 !== row.updated_at) throw new Error("It was used just now.");
  for (const leftover of leftovers) await leftover.remove();
  await sessions.close(session);
  return bytes;
}

export async function deleteSession(sessions: Sessions, session: Session): Promise<void> {
  // One with running work is refused below, in the words of `session.close`.
  if (!isBusy(session.state) && !session.state.standing.size) {
    try {
      await checkDeletable(session.services, session.id);
      for (const leftover of await leftoversOf(session)) await leftover.remove();
    } catch (error) {
      throw new RookeryError("forbidden", `The session is kept. ${messageOf(error)}`);
    }
  }
  await sessions.delete(session);
}

export async function collectGarbage(
  sessions: Sessions,
  services: Services,
  { before, dryRun }: { before: number; dryRun: boolean },
): Promise<Result<"storage.gc">> {
  const { home } = services;
  const old = sessions.list().filter(({ updated_at }) => updated_at * 1000 <= before);
  const open = new Set(sessions.open.map(({ id }) => id));
  const kept: Result<"storage.gc">["kept"] = [];
  let deleted: Result<"storage.gc">["deleted"] = [];
  for (const row of old.sort((a, b) => a.updated_at - b.updated_at)) {
    try {
      await checkDeletable(services, row.id);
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
  const goneIds = new Set(deleted.map(({ id }) => id));
  const remaining = () => sessions.list().filter(({ id }) => !goneIds.has(id));
  let shared = 0;
  const listed = new Set(sessions.list().map(({ id }) => id));
  // What a session that can't be read needs is not known.
  const isAllKnown = (await readdir(home.sessions)).every((id) => listed.has(id) || !SESSION_ID.test(id));
  for (const hooks of isAllKnown ? services.hooks : []) shared += (await hooks.prune?.(home, remaining, dryRun)) ?? 0;
  return { bytes: deleted.reduce((sum, { bytes }) => sum + bytes, shared), deleted, kept };
}
