import type { Task } from "../state/state.ts";

/** What to tell an agent of an earlier request that would otherwise look open to it. */
export function droppedNotice(task: Task, current: Task): string | undefined {
  // It is being asked again. On a worker, each try of a turn is a task of its own.
  if (task.facts.label === current.facts.label) return undefined;
  const last = task.turns.at(-1)?.status;
  // A task that is given up after a cut-off ends as failed.
  const withdrawn = task.status === "cancelled" || (task.status === "failed" && last === "interrupted");
  if (!withdrawn && last === "completed") return undefined;
  const fate = withdrawn ? "was withdrawn" : "was cut off";
  return `The request ${JSON.stringify(task.facts.label)} ${fate}. Don't go on with it unless you are asked again.`;
}
