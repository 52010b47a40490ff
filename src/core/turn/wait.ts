import { hasEnded } from "../../../protocol/enums.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import { cancel } from "../session/cancel.ts";
import type { Session } from "../session/session.ts";
import { lineage, openTree, type Work } from "../state/state.ts";
import type { Caller } from "./caller.ts";
import { RunningTurns } from "./turn.ts";

/** Whether this work, or any below it, can't go on without someone's decision. */
export function needsDecision(session: Session, work: Work): boolean {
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

/**
 * Waits until work has ended or needs a decision. An agent's wait holds no slot, and also returns on a steer;
 * the work then goes on, and its outcome comes through the inbox.
 */
export async function waitFor(session: Session, caller: Caller, work: Work): Promise<void> {
  const { turn, waitSignal } = caller;
  const settled = () => hasEnded(work) || needsDecision(session, work);
  waitSignal?.addEventListener("abort", () => session.signal(work));
  if (!turn) {
    while (!settled() && !waitSignal?.aborted) await session.changed(work);
    return;
  }
  // A child can start a task on a lane that its ancestor holds after the wait began.
  const blocked = () => work.is === "task" && closesCycle(session, caller, work);
  turn.awaited.push(work);
  try {
    await turn.whileWaiting(async () => {
      while (!settled() && !turn.steers.length && !turn.stopped && !waitSignal?.aborted && !blocked())
        await session.changed(work);
    });
  } finally {
    turn.awaited = turn.awaited.filter((other) => other !== work);
  }
  // The host's work is no child of its turn, but what that turn was waiting for goes down with it.
  if (turn.task.cancelling && work.facts.replyTo === turn.instance?.key)
    await cancel(session, work, turn.task.cancelling.reason);
  if (waitSignal?.aborted) return;
  // The tool's result tells the outcome, or the exceptions, so the inbox mustn't tell them again.
  for (const { id } of [
    work,
    ...[...session.state.stuck].filter((stuck) => stuck !== work && lineage(stuck).includes(work)),
  ]) {
    const address = session.state.items.get(id)?.address;
    const mine = address !== undefined && (address === turn.taskId || address === turn.instance?.key);
    if (mine && turn.record.status === "running") session.append({ type: "carried", turn: turn.record.id, item: id });
  }
}
