import { scheduleTools } from "../../../protocol/methods/schedules.ts";
import type { RunningTurn } from "../../core/turn/turn.ts";
import { brief, hostTools, type Listing } from "../../tools/tool.ts";
import type { Feature } from "../feature.ts";
import { scheduleHandlers } from "./methods.ts";
import { scheduleIdIn } from "./schedule.ts";
import { Schedules } from "./schedules.ts";
import { scheduleToolHandlers } from "./tools.ts";
import { webhookRoute } from "./webhook.ts";

const atTop = (turn?: RunningTurn) => !turn || turn.task.facts.depth === 0;

/** An external agent reads its list of tools once, before any loop. */
function mayBeInLoop(turn?: RunningTurn): boolean {
  if (turn?.agent.kind !== "builtin") return Boolean(turn) && atTop(turn);
  return turn.task.facts.kind === "wake" && Boolean(scheduleIdIn(turn.task.facts.key));
}

const LISTINGS: Partial<Record<keyof typeof scheduleTools, Listing>> = {
  create_automation: {
    brief: brief(
      "Set up recurring work, with one trigger. tool_guide has the other triggers (a file, a webhook, a run's end) and options.",
      scheduleTools.create_automation.params,
      {
        name: "",
        prompt: "",
        every: 'Such as "30m".',
        cron: "",
        permissions: "",
      },
    ),
  },
  // An MCP client's model has no conversation here for a loop to repeat in.
  create_loop: { offeredTo: (turn) => turn?.task.facts.depth === 0 },
  loop_schedule_wakeup: { offeredTo: mayBeInLoop, listedFor: () => true },
  loop_done: { offeredTo: mayBeInLoop, listedFor: () => true },
};

export const schedules: Feature = {
  methods: scheduleHandlers,
  tools: hostTools(scheduleTools, scheduleToolHandlers, (name) => ({ offeredTo: atTop, ...LISTINGS[name] })),
  routes: [webhookRoute],
  attach: (session) => session.service(Schedules).attach(),
};
