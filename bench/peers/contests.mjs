// The work that is compared in-process, and the forms in which each system can do it. Its fastest counts.
import { chain, SHAPES, uneven } from "../shapes.mjs";

export const UNEVEN = "200 uneven tasks";
export const ONE_TASK = "One task";
export const ON_AN_AGENT = "20 tasks in a row on an echo ACP agent, its start included: library";

export const TASKS = {
  ...SHAPES,
  [UNEVEN]: uneven,
  [ONE_TASK]: () => chain(1),
  [ON_AN_AGENT]: () => chain(20),
};

const DURABLE = { LangGraph: ["functional"], Mastra: ["steps", "stepsStoringChanges"] };

/** A form is an export of the file that has its system's name. */
export function formsFor(contest) {
  if (contest === ON_AN_AGENT) return { Rookery: ["dagOnAgent"], acpx: ["persistentSession"] };
  const loops = contest.startsWith("Chain") ? ["loop", "loopStoringChanges"] : [];
  return { Rookery: ["dag"], ...DURABLE, Mastra: [...DURABLE.Mastra, ...loops] };
}
