import { hasEnded } from "../../../protocol/enums.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import { cancel } from "../session/cancel.ts";
import type { Session } from "../session/session.ts";
import { lineage, openTree, type Work } from "../state/state.ts";
import type { Caller } from "./caller.ts";
import { type RunningTurn, RunningTurns } from "./turn.ts";

/** Whether this work, or any below it, can't go on without someone's decision. */
function needsDecision(session: Session, work: Work): boolean {
  for (const stuck of session.state.stuck) if (lineage(stuck).includes(work)) return true;
  return false;
}

/** The lanes that some work can't end without. */
function lanesOf(work: Work): string[] {
  return openTree(work).flatMap((each) => {
    if (each.is === "task") return each.instance ? [each.instance.key] : [];
    return [...each.nodes.values()].flatMap((node) => (!node.work && node.plan.lane ? [node.plan.lane] : []));
  });
}

/** Refuses a wait on these lanes if one of them, at any remove, waits for the caller's own. */
export function refuseCycle(session: Session, caller: Caller, lanes: Iterable<string>): void {
  const own = caller.turn?.instance?.key;
  if (!own) return;
  const seen = new Set<string>();
  const visit = (lane: string, path: string[]): void => {
    if (lane === own) {
      throw new RookeryError(
        "config_validation_error",
        `That would wait forever: ${[...path, lane].join(" → ")}. Use another instance, or don't wait.`,
      );
    }
    if (seen.has(lane)) return;
    seen.add(lane);
    const holder = session.service(RunningTurns).on(lane, session);
    for (const next of holder?.awaited.flatMap(lanesOf) ?? []) visit(next, [...path, lane]);
  };
  for (const lane of lanes) visit(lane, [own]);
}

/** Whether a turn that waits for `work` now waits, through other lanes, for itself. */
function closesCycle(session: Session, caller: Caller, work: Work): boolean {
  try {
    refuseCycle(session, caller, lanesOf(work));
    return false;
  } catch {
    return true;
  }
}

export function isSettled(session: Session, work: Work): boolean {
  return hasEnded(work) || needsDecision(session, work);
}

/** The caller's answer tells the outcome, or the exceptions, so its inbox mustn't tell them again. */
function markAsTold(session: Session, turn: RunningTurn, work: Work): void {
  const below = [...session.state.stuck].filter((stuck) => stuck !== work && lineage(stuck).includes(work));
  for (const { id } of [work, ...below]) {
    const address = session.state.items.get(id)?.address;
    const mine = address !== undefined && (address === turn.taskId || address === turn.instance?.key);
    if (mine && turn.record.status === "running") session.append({ type: "carried", turn: turn.record.id, item: id });
  }
}

/**
 * How a person or an agent waits for work. An agent holds no slot meanwhile.
 * Without `until`, it returns once each piece has ended or needs a decision, or the agent is steered;
 * the work then goes on, and its outcome comes through the inbox.
 */
export async function waitFor(
  session: Session,
  caller: Caller,
  awaited: Work | readonly Work[],
  until?: () => boolean,
): Promise<void> {
  const { turn, waitSignal } = caller;
  const works = [awaited].flat();
  // A child can start a task on a lane that its ancestor holds after the wait began.
  const isDone = (work: Work) =>
    isSettled(session, work) || (turn && work.is === "task" && closesCycle(session, caller, work));
  const isOver = () =>
    turn?.stopped || waitSignal?.aborted || (until ? until() : turn?.steers.length || works.every(isDone));
  const watch = async () => {
    for (;;) {
      const open = works.filter((work) => !hasEnded(work));
      if (!open.length || isOver()) return;
      await Promise.race(open.map((work) => session.changed(work)));
    }
  };
  waitSignal?.addEventListener("abort", () => {
    for (const work of works) session.signal(work);
  });
  if (!turn) return watch();
  turn.awaited.push(...works);
  try {
    if (!isOver()) await turn.whileWaiting(watch);
  } finally {
    turn.awaited = turn.awaited.filter((other) => !works.includes(other));
  }
  for (const work of works) {
    // The host's work is no child of its turn, but what that turn was waiting for goes down with it.
    if (turn.task.cancelling && work.facts.replyTo === turn.instance?.key)
      await cancel(session, work, turn.task.cancelling.reason);
    if (!waitSignal?.aborted) markAsTold(session, turn, work);
  }
}
