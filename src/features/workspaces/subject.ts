// What a merge, a diff or a discard is about: one task's worktree, or those of a whole run.

import { RookeryError } from "../../../protocol/errors.ts";
import { resolveHint } from "../../../protocol/format/hints.ts";
import type { Session } from "../../core/session/session.ts";
import type { Work } from "../../core/state/state.ts";
import { isCompetition } from "../../runs/drivers/script/attempts.ts";
import { findWork } from "../../views/reports.ts";
import { withRepoLock } from "./git.ts";
import { type Member, membersOf, tasksOf } from "./members.ts";
import { usersOf } from "./worktrees.ts";

export interface Subject {
  work: Work;
  /** One for each worktree, in the order in which their tasks ended. */
  members: Member[];
  last: Member;
}

/** A run's result leaves out the nodes that did not complete, unless `all` is set. */
export function findSubject(session: Session, name: string, { all = false } = {}): Subject {
  const work = findWork(session, name);
  if (!all && work.is === "run" && isCompetition(work))
    throw new RookeryError("invalid_params", `The changes of ${work.id} are rival attempts. Name one of its tasks.`);
  const members = membersOf(tasksOf(work).filter((task) => all || task === work || task.status === "completed"));
  const last = members.findLast(({ tree }) => tree.state === "open") ?? members.at(-1);
  if (last) return { work, members, last };
  const lack = work.is === "run" ? "no completed node with a worktree" : "no worktree";
  throw new RookeryError(
    "not_found",
    `${work.id} has ${lack}. Only a task with isolation "worktree" gets one, when it starts.`,
  );
}

/** Throws if its worktrees may still change. */
export function checkIdle(session: Session, { work, members }: Subject): void {
  const [user] = members.flatMap(({ tree }) => usersOf(session, tree));
  if (user?.status === "interrupted" || user?.status === "exception")
    throw new Error(`${user.id} waits for your decision: ${resolveHint(user.id)}`);
  const busy = user ?? (work.endedAt === undefined ? work : undefined);
  if (busy) throw new Error(`${busy.id} is still at work there. Wait for it, or cancel it.`);
}

/** Takes the locks in one order, so that two callers can't wait for each other. */
export function withWorktrees<T>({ members }: Subject, work: () => Promise<T>): Promise<T> {
  const paths = members.map(({ tree }) => tree.path).sort();
  return paths.reduce((inner, path) => () => withRepoLock(path, inner), work)();
}
