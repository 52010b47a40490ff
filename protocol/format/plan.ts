// An agent's plan is recorded as a call of this tool, whichever kind of agent keeps it.
import { isRecord, tryParseJson } from "../objects.ts";
import { oneLine } from "./text.ts";

export const PLAN_TOOL = "update_plan";
export const PLAN_STATUSES = ["pending", "in_progress", "completed"] as const;

export interface PlanStep {
  step: string;
  status: (typeof PLAN_STATUSES)[number];
}

const isStep = (value: unknown): value is PlanStep =>
  isRecord(value) && typeof value.step === "string" && PLAN_STATUSES.some((status) => status === value.status);

/** The plan that a tool call holds, if it holds one. `input` may be JSON. */
export function planOf(name: string, input: unknown): PlanStep[] | undefined {
  if (name !== PLAN_TOOL) return undefined;
  const given = typeof input === "string" ? tryParseJson(input) : input;
  return isRecord(given) && Array.isArray(given.plan) && given.plan.every(isStep) ? given.plan : undefined;
}

export const planProgress = (plan: readonly PlanStep[]) =>
  `${plan.filter(({ status }) => status === "completed").length} of ${plan.length} done`;

const MARKS = { pending: "[ ]", in_progress: "[>]", completed: "[x]" };

/** For a terminal. */
export function planText(name: string, input: unknown): string | undefined {
  const plan = planOf(name, input);
  const steps = plan?.map(({ step, status }) => `\n  ${MARKS[status]} ${oneLine(step, 200)}`);
  return plan && `plan: ${planProgress(plan)}${steps?.join("")}`;
}
