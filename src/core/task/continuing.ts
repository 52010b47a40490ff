// When a task that was cut off goes on by itself, and what its agent is told.
import { oneLine } from "../../../protocol/format/text.ts";
import type { Agent } from "../session/backend.ts";
import type { Session } from "../session/session.ts";
import type { Task } from "../state/state.ts";

const MAX_TRIES = 3;
const MAX_STEPS_TOLD = 30;
const MAX_STEP_LENGTH = 200;

/** The task has changed nothing but its workspace. */
export const staysInside = (task: Task) => !task.actedOutside;

const isChat = ({ facts }: Task) => facts.kind === "chat" || facts.kind === "command";

export const mayContinue = (task: Task) => !isChat(task) && staysInside(task);

const isLastTry = (task: Task) => task.reruns + 1 >= MAX_TRIES;

/** Why a cut-off task may not simply go on, if it may not. */
export function reasonToAsk(task: Task): string | undefined {
  if (isChat(task)) return "A chat turn is never sent again unasked.";
  if (!staysInside(task)) return "It may have changed something, so check before it runs again.";
  return isLastTry(task) ? `It was cut off ${task.reruns + 1} times.` : undefined;
}

/** How a turn ends whose agent crashed or hung. */
export function retryOrFail(task: Task, error: string): { status: "interrupted" | "failed"; error: string } {
  if (!mayContinue(task)) return { status: "failed", error };
  if (isLastTry(task)) return { status: "failed", error: `Stopped after ${task.reruns + 1} tries. ${error}` };
  return { status: "interrupted", error };
}

/** What the turns that were cut off got done, for an agent whose own memory may lack it. */
export function progressNote(session: Session, task: Task, agent: Agent): string {
  const turns = task.turns.slice(task.turns.findLastIndex(({ status }) => status !== "interrupted") + 1);
  // The builtin agent's conversation is in the journal, step by step.
  if (!turns.length || (agent.kind === "builtin" && task.instance)) return "";
  const steps = new Map<string, { call: string; end: string }>();
  let sandboxed = false;
  for (const entry of turns.flatMap(({ entries }) => entries).map((ref) => session.read(ref))) {
    if (entry.type === "turn") sandboxed ||= Boolean(entry.sandboxed && !entry.safe);
    if (entry.type === "tool") {
      const call = oneLine(`${entry.name} ${JSON.stringify(entry.input)}`, MAX_STEP_LENGTH);
      steps.set(`${entry.turn} ${entry.call}`, { call, end: "was cut off, and may be partly done" });
    }
    // An agent reports a call that was cancelled as one that failed.
    if (entry.type !== "tool.ended") continue;
    const step = steps.get(`${entry.turn} ${entry.call}`);
    if (step) step.end = entry.ok ? "finished" : "failed or was cut off";
  }
  if (!steps.size && !sandboxed) return "";
  const told = [...steps.values()].slice(-MAX_STEPS_TOLD).map(({ call, end }) => `- ${call}: ${end}`);
  const left = steps.size - told.length;
  return [
    "You were cut off in this task. Your changes to files are still there. Go on from there, and repeat no finished step.",
    ...(left ? [`(${left} earlier steps are left out.)`] : []),
    ...told,
  ].join("\n");
}
