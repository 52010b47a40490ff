// What a schedule's journal entries fold into. `Change` is a stored format.
import type { Budget } from "../../../protocol/common.ts";
import type { Stamp } from "../../core/session/feature-store.ts";
import type { Origin } from "../../core/state/entries.ts";
import { nextMatch } from "./calendar.ts";
import type { Trigger } from "./triggers.ts";

const FIRINGS_KEPT = 10;
const EVENTS_KEPT = 50;
/** As in cron, a clock that goes back by more than this was wrong, and what it showed no longer counts. */
const CLOCK_CORRECTION_MS = 3 * 3_600_000;

export type Job =
  | { is: "prompt"; prompt: string; agent: string; handle?: string; model?: string }
  /** `digest`: of the file as it was when the user named it. */
  | { is: "workflow"; workflow: string; input?: string; args?: unknown; digest?: string }
  | { is: "loop"; prompt: string; agent: string; handle: string; stopWhen?: string; most: number; until: number };

export interface ScheduleFacts {
  name: string;
  trigger: Trigger;
  job: Job;
  /** What each firing may do, and whose budget it counts against. */
  origin: Pick<Origin, "cap" | "granted" | "tools" | "depth" | "sponsor">;
  budget?: Budget;
  byUser: boolean;
  /** Asking again under the same key gives the same schedule back. */
  key?: string;
}

export interface Firing {
  at: number;
  work?: string;
  /** Why it could not start. */
  error?: string;
  endedAt?: number;
}

/** How far a trigger has been followed: a watched path's fingerprint, or the place in the journal of a run's end. */
export type Mark = string | number;

export interface Schedule extends ScheduleFacts {
  id: string;
  /** Of the entry that made it. */
  seq: number;
  createdAt: number;
  /** When it was made, resumed or last fired. No time up to this is still owed a firing. */
  since: number;
  paused: boolean;
  /** Why a loop is over. */
  ended?: string;
  count: number;
  /** Newest first. */
  firings: Firing[];
  failing: boolean;
  /** What has happened since the last firing, and how much more than is kept. */
  events: string[];
  unlisted: number;
  /** The firing that they set off could not start. They go with the next, and cause none themselves. */
  held?: boolean;
  mark?: Mark;
  /** The seconds that a loop's agent wants before the next iteration. */
  delay?: number;
}

export type Change =
  | { is: "created"; facts: ScheduleFacts; mark?: Mark }
  | { is: "noticed"; event?: string; mark?: Mark }
  /** `events`: how many of those that waited it was told of. */
  | { is: "fired"; work?: string; error?: string; events: number }
  | { is: "settled"; failed: boolean; endedAt: number }
  | { is: "delayed"; seconds: number }
  /** The clock was set back, and the schedule goes on from the new time. */
  | { is: "rewound" }
  | { is: "paused" }
  | { is: "resumed"; mark?: Mark }
  | { is: "ended"; reason: string }
  | { is: "deleted" };

export function foldSchedule(
  schedule: Schedule | undefined,
  change: Change,
  { id, at, seq }: Stamp,
): Schedule | undefined {
  if (change.is === "created") {
    const blank = { paused: false, count: 0, firings: [], failing: false, events: [], unlisted: 0 };
    return { ...change.facts, ...blank, id, seq, createdAt: at, since: at, mark: change.mark };
  }
  if (!schedule) return undefined;
  switch (change.is) {
    case "noticed":
      schedule.mark = change.mark;
      if (change.event === undefined) break;
      schedule.held = false;
      if (schedule.events.length < EVENTS_KEPT) schedule.events.push(change.event);
      else schedule.unlisted++;
      break;
    case "fired":
      schedule.firings = [{ at, work: change.work, error: change.error }, ...schedule.firings].slice(0, FIRINGS_KEPT);
      schedule.held = !change.work;
      if (change.work) Object.assign(schedule, { events: schedule.events.slice(change.events), unlisted: 0 });
      schedule.count++;
      return Object.assign(schedule, { since: Math.max(at, schedule.since), delay: undefined });
    case "settled":
      if (schedule.firings[0]) schedule.firings[0].endedAt = change.endedAt;
      return Object.assign(schedule, { failing: change.failed });
    case "delayed":
      return Object.assign(schedule, { delay: change.seconds });
    case "rewound":
      if (schedule.firings[0]?.endedAt) schedule.firings[0].endedAt = Math.min(schedule.firings[0].endedAt, at);
      return Object.assign(schedule, { since: Math.min(schedule.since, at) });
    case "paused":
      return Object.assign(schedule, { paused: true });
    case "resumed":
      return Object.assign(schedule, { paused: false, held: false, since: at, mark: change.mark });
    case "ended":
      return Object.assign(schedule, { ended: change.reason });
    case "deleted":
      return undefined;
  }
  return schedule;
}

/** When the clock next owes it a firing. However long ago that is, it owes only one. */
export function nextTime({ trigger, job, createdAt, since, firings: [last], delay }: Schedule): number | undefined {
  if (trigger.is === "cron") return nextMatch(trigger.pattern, trigger.timezone, since);
  if (trigger.is !== "every") return undefined;
  const step = Math.round(trigger.seconds * 1000);
  if (job.is !== "loop") return createdAt + (Math.floor((since - createdAt) / step) + 1) * step;
  if (last && last.endedAt === undefined) return undefined;
  return Math.max(since, last?.endedAt ?? 0) + (delay ? delay * 1000 : step);
}

/** Whether the clock has gone back too far to wait for. A step back of less than one period repeats no firing. */
export function isAheadOfClock({ trigger, since, firings: [last] }: Schedule, now: number): boolean {
  const ahead = Math.max(since, last?.endedAt ?? 0) - now;
  if (ahead <= 0) return false;
  if (ahead > CLOCK_CORRECTION_MS) return true;
  if (trigger.is !== "cron") return trigger.is === "every" && ahead > trigger.seconds * 1000;
  const first = nextMatch(trigger.pattern, trigger.timezone, now) ?? Infinity;
  // More than one of its times lies in the stretch that comes again.
  return first < since && (nextMatch(trigger.pattern, trigger.timezone, first) ?? Infinity) <= since;
}

/** The key under which a firing's work is started, so that a crash can't start it twice. */
export const firingKey = ({ id, count }: Schedule) => `schedule:${id}:${count + 1}`;

/** The id of the schedule that started the work with this key. */
export const scheduleIdIn = (key: string | undefined) => /^schedule:([^:]+):\d+$/.exec(key ?? "")?.[1];
