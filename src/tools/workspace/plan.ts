import * as z from "zod";
import { string } from "../../../protocol/common.ts";
import { PLAN_STATUSES, PLAN_TOOL, planProgress } from "../../../protocol/format/plan.ts";
import { type Tool, workspaceTool } from "../tool.ts";

const MAX_STEPS = 50;

/** The call itself is the plan's record, so there is nothing to store. */
const updatePlan = workspaceTool({
  description: "For work of several steps: show the user your whole plan, and again as each step ends.",
  params: z.object({ plan: z.array(z.object({ step: string, status: z.enum(PLAN_STATUSES) })).max(MAX_STEPS) }),
  needs: "read-only",
  run: async ({ plan }) => planProgress(plan),
});

export const planTools: Record<string, Tool> = {
  [PLAN_TOOL]: {
    ...updatePlan,
    // An agent that only reads seldom needs one, and would pay for it in each request.
    offeredTo: (turn) =>
      turn?.agent.permissions !== "read-only" && (turn?.instance ? turn.instance.cap : turn?.mode) !== "read-only",
  },
};
