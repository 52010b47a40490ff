import { RookeryError } from "../../../protocol/errors.ts";
import type { scheduleMethods } from "../../../protocol/methods/schedules.ts";
import type { Handlers, Request } from "../../server/request.ts";
import { Schedules } from "./schedules.ts";
import { webhookOf } from "./webhook.ts";

function located(name: string, request: Request) {
  const schedules = (request.sessionOf(name) ?? request.session).service(Schedules);
  return { schedules, schedule: schedules.find(name) };
}

const setPaused = (paused: boolean) => (params: { schedule: string }, request: Request) => {
  const { schedules, schedule } = located(params.schedule, request);
  schedules.setPaused(schedule, paused);
  return schedules.view(schedule);
};

export const scheduleHandlers: Handlers<keyof typeof scheduleMethods> = {
  "schedule.list": (_params, request) => ({
    schedules: request.sessionsInView
      .map((session) => session.service(Schedules))
      .flatMap((schedules) => schedules.all.map((schedule) => schedules.view(schedule))),
  }),
  "schedule.pause": setPaused(true),
  "schedule.resume": setPaused(false),
  "schedule.fire"(params, request) {
    const { schedules, schedule } = located(params.schedule, request);
    return schedules.fire(schedule);
  },
  "schedule.delete"(params, request) {
    const { schedules, schedule } = located(params.schedule, request);
    return schedules.delete(schedule);
  },
  "schedule.webhook"(params, request) {
    const { id, name, trigger } = located(params.schedule, request).schedule;
    if (trigger.is !== "webhook") throw new RookeryError("invalid_params", `"${name}" fires ${trigger.text}.`);
    return webhookOf(request.host.services.home, id);
  },
};
