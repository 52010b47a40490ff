import * as z from "zod";
import {
  boolean,
  budget,
  inSession,
  message,
  method,
  mode,
  number,
  optionalBoolean,
  optionalNumber,
  optionalString,
  positive,
  string,
} from "../common.ts";

const prompt = message.max(100_000);
const schedule = string.describe("Its name or its id.");

const firingView = z.object({
  at: number,
  work_id: optionalString.describe("The task or run. None if it could not start."),
  status: string,
  error: optionalString,
});
export type FiringView = z.output<typeof firingView>;

const scheduleView = z.object({
  id: string,
  session_id: string,
  kind: z.enum(["automation", "loop"]),
  name: string,
  prompt: optionalString,
  workflow: optionalString,
  instance: optionalString.describe("The instance that takes its turns."),
  permissions: mode,
  trigger: z.enum(["every", "cron", "watch", "webhook", "run_ended"]),
  when: string.describe("The trigger, in words."),
  status: z.enum(["active", "paused", "ended"]),
  reason: optionalString.describe("Why it ended, or what it waits for."),
  next_at: optionalNumber,
  count: number.describe("Firings so far."),
  max_iterations: optionalNumber,
  firings: z.array(firingView).describe("The last ten, newest first."),
  created_at: number,
});
export type ScheduleView = z.output<typeof scheduleView>;

const schedules = { schedules: z.array(scheduleView) };
const deleted = { id: string, running: optionalString.describe("Its last firing, if that goes on.") };

export const scheduleTools = {
  create_automation: method(
    "Set up recurring work that runs outside this conversation: a prompt for an agent, or a saved workflow. Give exactly one trigger: every, at, cron, watch, webhook or run_ended. The user approves it once. Results are listed in your handoff block and wake nobody.",
    {
      name: message.max(80),
      prompt: prompt.optional().describe("It must make sense without this conversation."),
      agent: optionalString.describe("Who gets the prompt. Default: general."),
      model: optionalString,
      workflow: optionalString.describe("A saved workflow, in place of a prompt."),
      input: prompt.optional().describe("For the workflow. What an event says is added to it."),
      args: z.unknown().optional().describe("For the workflow."),
      every: optionalString.describe('An interval of a minute or more, such as "30m" or "2d12h".'),
      at: optionalString.describe('A time of day, such as "06:00".'),
      days: z
        .union([string.max(200), z.array(string.max(20)).max(14)], { error: "must be a text or a list of days" })
        .optional()
        .describe('With `at`: daily (the default), weekdays, weekends, or days such as "mon,thu".'),
      cron: string.max(200).optional().describe('Five fields, such as "0 9 * * mon-fri".'),
      timezone: optionalString.describe("For `at` and `cron`, such as Europe/Oslo. Default: the host's."),
      watch: string.min(1).max(1000).optional().describe("A file or folder. It fires when that has changed."),
      webhook: optionalBoolean.describe(
        "Fire on an HTTP POST. The user gets the address with `rookery schedule webhook`.",
      ),
      run_ended: string.min(1).max(200).optional().describe('A workflow\'s name, or "*": fire when such a run ends.'),
      permissions: mode.default("read-only"),
      budget: budget.optional().describe("For each firing."),
      idempotency_key: string.max(200).optional(),
    },
    scheduleView.shape,
  ),
  create_loop: method(
    "Repeat a prompt in this conversation until a condition holds, then end your turn: you are woken for each iteration, the first time after `every`. Every iteration costs a model turn, so for a long job use the oncall agent.",
    {
      prompt,
      every: string.describe('The pause between iterations, a minute or more, such as "10m".'),
      stop_when: message.max(2000).optional().describe("You judge this in each iteration."),
      max_iterations: positive.max(10_000).default(100),
      max_age_days: z.number().positive().max(366).default(7),
    },
    scheduleView.shape,
  ),
  loop_schedule_wakeup: method(
    "Choose the pause after this iteration of the loop, in place of the usual one.",
    { delay_seconds: z.number().min(60).max(31_622_400) },
    { ok: boolean },
  ),
  loop_done: method("End the loop that this turn belongs to.", { reason: message.max(2000) }, { ok: boolean }),
  list_schedules: method("This session's automations and loops, with their next and last firings.", {}, schedules),
  pause_schedule: method(
    "Pause an automation or a loop, or let it go on.",
    { schedule, paused: boolean.default(true).describe("false resumes it.") },
    scheduleView.shape,
  ),
  delete_schedule: method("Delete an automation or a loop. A firing under way goes on.", { schedule }, deleted),
};

export type AutomationRequest = z.output<typeof scheduleTools.create_automation.params>;
export type LoopRequest = z.output<typeof scheduleTools.create_loop.params>;

const named = { ...inSession, schedule: string.describe("Its id, or its name in the session.") };

export const scheduleMethods = {
  "schedule.list": method("A session's automations and loops, or those of all open sessions.", inSession, schedules),
  "schedule.pause": method("Fires nothing until it is resumed. A firing under way goes on.", named, scheduleView.shape),
  "schedule.resume": method("Goes on from now. What it missed while paused is passed over.", named, scheduleView.shape),
  "schedule.fire": method("Fires once now, paused or not, unless a firing is under way.", named, firingView.shape),
  "schedule.delete": method("Deletes it. A firing under way goes on, and the records stay.", named, deleted),
  "schedule.webhook": method("Where to POST to fire it, and the bearer token, which can do nothing else.", named, {
    url: string,
    token: string,
  }),
};
