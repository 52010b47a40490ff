import { RookeryError } from "../../../protocol/errors.ts";
import type { scheduleMethods } from "../../../protocol/methods/schedules.ts";
import type { Handlers, Request } from "../../server/request.ts";
import type { Schedule } from "./schedule.ts";
import { Schedules } from "./schedules.ts";
import { webhookOf } from "./webhook.ts";

/** A handler for the schedule that the request names, in whichever session has it. */
const onSchedule =
  <T>(act: (schedules: Schedules, schedule: Schedule, request: Request) => T) =>
  ({ schedule: name }: { schedule: string }, request: Request) => {
    const schedules = (request.sessionOf(name) ?? request.session).service(Schedules);
    return act(schedules, schedules.find(name), request);
  };

export const scheduleHandlers: Handlers<keyof typeof scheduleMethods> = {
  "schedule.list": (_params, request) => ({
    schedules: request.sessionsInView
      .map((session) => session.service(Schedules))
      .flatMap((schedules) => schedules.all.map((schedule) => schedules.view(schedule))),
  }),
  "schedule.pause": onSchedule((schedules, schedule) => schedules.setPaused(schedule, true)),
  "schedule.resume": onSchedule((schedules, schedule) => schedules.setPaused(schedule, false)),
  "schedule.fire": onSchedule((schedules, schedule) => schedules.fire(schedule)),
  "schedule.delete": onSchedule((schedules, schedule) => schedules.delete(schedule)),
  "schedule.webhook": onSchedule((_schedules, { id, name, trigger }, request) => {
    if (trigger.is !== "webhook") throw new RookeryError("invalid_params", `"${name}" fires ${trigger.text}.`);
    return webhookOf(request.host.services.home, id);
  }),
};
