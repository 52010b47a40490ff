// Which entries the user is notified of.
import { isStuck } from "../../../protocol/enums.ts";
import { headline } from "../../core/inbox/inbox.ts";
import type { Session } from "../../core/session/session.ts";
import { type Entry, HANDOFF } from "../../core/state/entries.ts";
import type { Work } from "../../core/state/state.ts";

/** Whoever started a shorter task is probably still watching it. */
const MIN_TASK_MS = 60_000;

export interface Alert {
  event: string;
  id?: string;
  /** Starts with the host's own words, so that no program takes it for an option. */
  text: string;
}

export function alertOf({ state }: Session, entry: Entry, work: Work | undefined): Alert | undefined {
  if (entry.type === "feature") return entry.alert && { ...entry.alert, id: entry.id };
  if (entry.type === "question") {
    const { id, action, question } = entry.facts;
    const text = action ? `Approval needed: ${action.description}: ${action.subject}` : `Question: ${question}`;
    return { event: "needs_user", id, text };
  }
  if (entry.type === "notice" && entry.needsUser) {
    const task = state.turns.get(entry.turn ?? "")?.task;
    return { event: "needs_user", id: task?.id, text: task ? `${headline(task)}. ${entry.text}` : entry.text };
  }
  if (!work) return undefined;
  if (entry.type === "run.ended" && !work.parent) return { event: "run_ended", id: work.id, text: headline(work) };
  if (entry.type === "task.ended" && entry.status !== "cancelled" && entry.at - work.createdAt >= MIN_TASK_MS)
    return work.facts.replyTo === HANDOFF ? { event: "task_ended", id: work.id, text: headline(work) } : undefined;
  if (!isStuck(work) || (entry.type !== "task.status" && entry.type !== "run.status")) return undefined;
  return { event: "needs_user", id: work.id, text: `Decision needed: ${headline(work)}` };
}
