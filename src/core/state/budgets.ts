import type { Budget } from "../../../protocol/common.ts";
import type { Config } from "../../../protocol/config.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import type { Agent } from "../session/backend.ts";
import { payers, type State, type Tally, type Work } from "./state.ts";

interface Capped {
  owner: string;
  budget: Budget;
  used: Tally;
}

const USED: Record<keyof Budget, (used: Tally) => number> = {
  tokens: (used) => (used.input ?? 0) + (used.output ?? 0),
  usd: (used) => used.usd ?? 0,
  tasks: (used) => used.tasks,
  seconds: (used) => used.ms / 1000,
};

function budgetsOver(state: State, work: Work | undefined): Capped[] {
  const capped: Capped[] = [];
  for (const each of payers(work)) {
    if (each.facts.budget) capped.push({ owner: each.is, budget: each.facts.budget, used: each.used });
  }
  if (state.budget) capped.push({ owner: "session", budget: state.budget, used: state.used });
  return capped;
}

/** The budgets over `work` that cap this unit. */
export function capsOver(state: State, work: Work, unit: keyof Budget): Capped[] {
  return budgetsOver(state, work).filter(({ budget }) => budget[unit] !== undefined);
}

/** A cap on the number of tasks doesn't count: one task can spend any amount. */
export function isSpendingCapped(state: State, work: Work | undefined): boolean {
  return budgetsOver(state, work).some(({ budget }) => (budget.usd ?? budget.tokens ?? budget.seconds) !== undefined);
}

export function timeBudgetsOver(state: State, work: Work): Capped[] {
  return capsOver(state, work, "seconds");
}

/** Throws if a cap in dollars over `work` has met a reply with no price, until the config gives that model one. */
export function checkPrices(state: State, work: Work, config: Config): void {
  for (const { owner, used } of capsOver(state, work, "usd")) {
    if (!used.unpriced || config.models?.prices?.[used.unpriced]) continue;
    throw new RookeryError(
      "limit_exceeded",
      `The ${owner}'s budget.usd can't be kept: ${used.unpriced} has no known price. Add it to the config, in dollars per million tokens: "models": {"prices": {${JSON.stringify(used.unpriced)}: {"input": 3, "output": 15}}}`,
    );
  }
}

/** Throws if a budget over `work` is used up. The task count only matters to a task that is yet to be made. */
export function checkBudgets(state: State, work: Work | undefined, newTasks = 0): void {
  check(budgetsOver(state, work), newTasks);
}

/** Throws unless a run that is yet to be made has room for the tasks that it is sure to need. */
export function checkRunBudgets(
  state: State,
  parent: Work | undefined,
  budget: Budget | undefined,
  tasks: number,
): void {
  const own = budget ? [{ owner: "run", budget, used: { tasks: 0, ms: 0, unmetered: 0 } }] : [];
  check([...own, ...budgetsOver(state, parent)], tasks);
}

function check(budgets: Capped[], newTasks: number): void {
  for (const { owner, budget, used } of budgets) {
    for (const [unit, cap] of Object.entries(budget) as [keyof Budget, number | undefined][]) {
      const amount = USED[unit](used);
      if (cap === undefined || (unit === "tasks" ? !newTasks || amount + newTasks <= cap : amount < cap)) continue;
      const wanted = unit === "tasks" ? `, ${newTasks} more wanted` : "";
      const estimated = used.estimated && (unit === "tokens" || unit === "usd") ? "an estimated " : "";
      throw new RookeryError(
        "limit_exceeded",
        `The ${owner}'s budget is ${unit === "tasks" && amount < cap ? "too small" : "spent"}: budget.${unit} is ${cap} (${estimated}${Number(amount.toFixed(4))} used${wanted}).`,
      );
    }
  }
}

export function budgetLeft(state: State, work: Work, unit: keyof Budget): number {
  const left = budgetsOver(state, work).map(({ budget, used }) => (budget[unit] ?? Infinity) - USED[unit](used));
  return Math.min(Infinity, ...left);
}

/** Says which of these budgets' caps can't be enforced on an agent. */
export function unenforceable(budgets: readonly (Budget | undefined)[], agent: Agent): string[] {
  return (["tokens", "usd"] as const)
    .filter((unit) => !agent.metered && budgets.some((budget) => budget?.[unit] !== undefined))
    .map((unit) =>
      unit === "usd"
        ? `budget.usd holds for "${agent.name}" only if it reports its cost, and only between its turns.`
        : `budget.tokens holds for "${agent.name}" only between its turns, and is exact only if it reports usage.`,
    );
}
