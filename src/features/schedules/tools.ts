import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { RookeryError } from "../../../protocol/errors.ts";
import type { scheduleTools } from "../../../protocol/methods/schedules.ts";
import { readablePath } from "../../core/session/paths.ts";
import { usableAgent } from "../../core/session/services.ts";
import { grantUnconfined, requireApproval } from "../../core/turn/caller.ts";
import { realPath } from "../../lib/files.ts";
import { callKey, fileScopeOf } from "../../tools/call-key.ts";
import type { ToolContext, ToolHandlers } from "../../tools/tool.ts";
import { automationFacts, automationText, loopFacts } from "./requests.ts";
import { type ScheduleFacts, scheduleIdIn } from "./schedule.ts";
import { Schedules } from "./schedules.ts";

function watchable({ session, caller }: ToolContext, given: string): string {
  const { state, services } = session;
  const path = caller.agent
    ? readablePath(fileScopeOf(session, caller), given)
    : realPath(resolve(state.workdir, given));
  if (`${path}/`.startsWith(`${services.home.sessions}/`)) throw new Error("the host's own records can't be watched.");
  // A file may be yet to come, but a missing folder is more likely a slip.
  if (!existsSync(dirname(path))) throw new Error(`there is no folder ${dirname(path)}.`);
  return path;
}

function approve({ caller }: ToolContext, facts: ScheduleFacts): Promise<void> {
  const description = `Run "${facts.name}" again and again, until it is paused or deleted`;
  return requireApproval(caller, { kind: "tool", subject: automationText(facts), description });
}

/** The user and the host may change any schedule; another agent only the loops of its own conversation. */
function own({ session, caller }: ToolContext, name: string) {
  const schedules = session.service(Schedules);
  const schedule = schedules.find(name);
  const { agent, turn } = caller;
  const isOwn = schedule.job.is === "loop" && turn?.instance && schedules.view(schedule).instance === turn.instance.key;
  if (!agent || turn?.isHost || isOwn || (!turn && !caller.stray)) return { schedules, schedule };
  throw new RookeryError("forbidden", `"${schedule.name}" is not this agent's own.`);
}

function currentLoop({ session, caller }: ToolContext) {
  const schedules = session.service(Schedules);
  const schedule = schedules.get(scheduleIdIn(caller.turn?.task.facts.key));
  if (schedule?.job.is === "loop") return schedules.open(schedule);
  throw new RookeryError("invalid_params", "This turn is no iteration of a loop. delete_schedule ends one by its id.");
}

export const scheduleToolHandlers: ToolHandlers<keyof typeof scheduleTools> = {
  async create_automation(args, context) {
    const { session, caller } = context;
    const schedules = session.service(Schedules);
    const key = args.idempotency_key ? `client:${args.idempotency_key}` : callKey(caller, args);
    const earlier = schedules.withKey(key);
    if (earlier) return schedules.view(earlier);
    const facts = await automationFacts(session, caller, args, (path) => watchable(context, path));
    if (!schedules.withKey(key)) schedules.check(facts);
    if (facts.job.is === "prompt") await grantUnconfined(caller, [usableAgent(session.setup, facts.job.agent)]);
    await approve(context, facts);
    return schedules.create({ ...facts, key });
  },

  async create_loop(args, { session, caller }) {
    return session.service(Schedules).create({ ...loopFacts(session, caller, args), key: callKey(caller, args) });
  },

  async loop_schedule_wakeup({ delay_seconds }, context) {
    currentLoop(context).record({ is: "delayed", seconds: delay_seconds });
    return { ok: true };
  },

  async loop_done({ reason }, context) {
    currentLoop(context).end(`Its agent ended it: ${reason}`);
    return { ok: true };
  },

  async list_schedules(_args, { session }) {
    const schedules = session.service(Schedules);
    return { schedules: schedules.all.map((schedule) => schedules.view(schedule)) };
  },

  async pause_schedule({ schedule: name, paused }, context) {
    const { schedules, schedule } = own(context, name);
    if (schedule.paused && !paused && schedule.job.is !== "loop") await approve(context, schedule);
    return schedules.setPaused(schedule, paused);
  },

  async delete_schedule({ schedule: name }, context) {
    const { schedules, schedule } = own(context, name);
    // What the user set up is not lost on an agent's word alone.
    if (schedule.byUser) {
      await requireApproval(context.caller, {
        kind: "tool",
        subject: schedule.name,
        description: "Delete your schedule",
      });
    }
    return schedules.delete(schedule);
  },
};
