// What makes a schedule fire: read from a request, checked, and put into words.

import { messageOf } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { DURATION_HINT, parseDuration } from "../../../protocol/format/time.ts";
import type { AutomationRequest } from "../../../protocol/methods/schedules.ts";
import { nextMatch } from "./calendar.ts";

const MIN_SECONDS = 60;
const MAX_SECONDS = 366 * 86_400;
/** The library would also take seconds, years, and anything with a colon as a date. */
const CRON = /^(@\w+|[^\s:]+(\s+[^\s:]+){4})$/;
const TRIGGERS = ["every", "at", "cron", "watch", "webhook", "run_ended"] as const;
const DAYS = ["sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"];
const DAY_SETS = new Map(Object.entries({ daily: "0-6", weekdays: "1-5", weekends: "0,6" }));

export type Trigger = { text: string } & (
  | { is: "every"; seconds: number }
  | { is: "cron"; pattern: string; timezone: string }
  | { is: "watch"; path: string }
  | { is: "webhook" }
  | { is: "run_ended"; name: string }
);

/** Each reader adds what is wrong to `problems`, and its result counts only if there are none. */
export function readInterval(every: string, problems: string[]): Trigger {
  const seconds = parseDuration(every);
  if (seconds === undefined) problems.push(`every: "${oneLine(every)}" is no interval: ${DURATION_HINT}.`);
  else if (seconds < MIN_SECONDS || seconds > MAX_SECONDS) problems.push("every: must be from 1m to 366d.");
  return { is: "every", seconds: seconds ?? 0, text: `every ${every.trim()}` };
}

function dayField(word: string, problems: string[]): string {
  const ends = word.split("-").map((end) => (end.length < 3 ? -1 : DAYS.findIndex((day) => day.startsWith(end))));
  const [first = -1, last = first] = ends;
  const range = Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, i) => (first + i) % 7).join();
  if (DAY_SETS.has(word) || (ends.length < 3 && !ends.includes(-1))) return DAY_SETS.get(word) ?? range;
  problems.push(`days: "${oneLine(word)}" is not valid. Choices: daily, weekdays, weekends, mon to sun, or mon-thu.`);
  return "0";
}

function readTimeOfDay({ at = "", days }: AutomationRequest, problems: string[]) {
  const [, hour, minute] = /^([01]?\d|2[0-3]):([0-5]\d)$/.exec(at.trim()) ?? [];
  if (!hour) problems.push(`at: "${oneLine(at)}" is no time from 00:00 to 23:59.`);
  const given = [days ?? "daily"].flat().join().toLowerCase();
  const words = given.match(/[^\s,"[\]]+/g) ?? [""];
  const field = words.map((word) => dayField(word, problems)).join();
  return {
    pattern: `${Number(minute ?? 0)} ${Number(hour ?? 0)} * * ${field}`,
    text: `at ${at.trim()} ${words.join(", ")}`,
  };
}

function readCalendar(request: AutomationRequest, now: number, problems: string[]): Trigger {
  const cron = request.cron?.trim();
  const { pattern, text } =
    cron === undefined ? readTimeOfDay(request, problems) : { pattern: cron, text: `on cron ${cron}` };
  let timezone = "UTC";
  try {
    const own = new Intl.DateTimeFormat("en", { timeZone: request.timezone }).resolvedOptions().timeZone;
    timezone = request.timezone ?? own ?? timezone;
  } catch {
    problems.push(`timezone: "${oneLine(request.timezone ?? "")}" is not known. Use a name such as Europe/Oslo.`);
  }
  try {
    if (!CRON.test(pattern)) problems.push("cron: give five fields: minute, hour, day, month and weekday.");
    else if (nextMatch(pattern, timezone, now) === undefined) problems.push(`cron: "${pattern}" never comes.`);
  } catch (error) {
    problems.push(`cron: ${messageOf(error).replace("CronPattern: ", "")}`);
  }
  return { is: "cron", pattern, timezone, text: `${text} (${timezone})` };
}

/** `locate` gives the real path of what may be watched, or throws. */
export function readTrigger(
  request: AutomationRequest,
  { now, locate }: { now: number; locate(path: string): string },
  problems: string[],
): Trigger {
  const { every, at, cron, days, timezone, watch, run_ended } = request;
  const given = TRIGGERS.filter((name) => request[name] !== undefined && request[name] !== false);
  if (given.length !== 1) {
    problems.push(
      `Give exactly one of ${TRIGGERS.join(", ")}${given.length ? `, and not ${given.join(" and ")}` : ""}.`,
    );
  }
  if (days !== undefined && at === undefined) problems.push("days: goes with `at`.");
  if (at !== undefined || cron !== undefined) return readCalendar(request, now, problems);
  if (timezone !== undefined) problems.push("timezone: goes with `at` or `cron`.");
  if (every !== undefined) return readInterval(every, problems);
  if (run_ended !== undefined) {
    return {
      is: "run_ended",
      name: run_ended,
      text: `when ${run_ended === "*" ? "a run" : `a run of ${run_ended}`} ends`,
    };
  }
  try {
    if (watch !== undefined) return { is: "watch", path: locate(watch), text: `when ${watch} changes` };
  } catch (error) {
    problems.push(`watch: ${messageOf(error)}`);
  }
  return { is: "webhook", text: "on a webhook" };
}
