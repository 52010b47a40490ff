// Why work isn't running, in the words that every view uses. No schemas here: clients start without zod.
import { oneLine } from "./format/text.ts";
import type { Waiting, WaitingGroup } from "./views.ts";

const AWAITED: Record<Waiting["reason"], string> = {
  slot: "a free slot",
  lane: "an earlier turn of its instance",
  dependency: "earlier steps",
  pause: "its run to be resumed",
  quota: "a quota",
  retry: "a retry",
  user: "the user",
  children: "work that it started",
  worker: "a worker",
  worktree: "its worktree",
};

const MAX_DETAIL = 400;

/** In local time, with the date unless it is today. Swedish writes both the ISO way. */
export function timeText(at: number): string {
  const date = new Date(at);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString("sv") : date.toLocaleString("sv");
}

/** @example "3 waiting for a quota until 15:00:00: You've hit your usage limit." */
export function waitingText({ reason, detail, until, count }: Waiting & Partial<WaitingGroup>): string {
  const subject = count && count > 1 ? `${count} waiting` : "waiting";
  const time = until ? ` until ${timeText(until)}` : "";
  return `${subject} for ${AWAITED[reason]}${time}${detail ? `: ${oneLine(detail, MAX_DETAIL)}` : ""}`;
}

/** The one word for a person: `running` is kept for what really runs. */
export function shownStatus({ status, waiting }: { status: string; waiting?: Waiting }): string {
  if (!waiting || (status !== "running" && status !== "pending" && status !== "queued")) return status;
  const { reason } = waiting;
  if (reason === "dependency") return "pending";
  if (reason === "pause") return "paused";
  return reason === "slot" || reason === "lane" ? "queued" : "waiting";
}
