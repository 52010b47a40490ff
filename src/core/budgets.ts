import type { Budget } from "../../protocol/common.ts";
import { RookeryError } from "../../protocol/errors.ts";
import type { Agent } from "./backend.ts";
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

export function timeBudgetsOver(state: State, work: Work): Capped[] {
  return budgetsOver(state, work).filter(({ budget }) => budget.seconds !== undefined);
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
      throw new RookeryError(
        "limit_exceeded",
        `The ${owner}'s budget is ${unit === "tasks" && amount < cap ? "too small" : "spent"}: budget.${unit} is ${cap} (${Number(amount.toFixed(4))} used${wanted}).`,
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
    .filter((unit) => !agent.meters?.[unit] && budgets.some((budget) => budget?.[unit] !== undefined))
    .map((unit) =>
      unit === "usd" && agent.meters?.tokens
        ? `budget.usd can't be enforced on "${agent.name}": its model has no entry in models.prices.`
        : `budget.${unit} holds for "${agent.name}" only if it reports usage, and only between its turns.`,
    );
}
