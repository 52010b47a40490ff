// What follows from a verdict.

import { askForJson } from "../../lib/json-output.ts";
import type { Session } from "../session/session.ts";
import { type Body, HANDOFF, type Verdict } from "../state/entries.ts";
import { starterOf, type Task } from "../state/state.ts";

const MAX_SCHEMA_RETRIES = 2;
const MAX_CORRECTIONS = 2;
const MODEL_DECIDES_WITHIN_MS = 10 * 60_000;

export function wantsReview({ facts: { options } }: Task): boolean {
  return Boolean(options && (options.schema || options.check || options.verify));
}

/** The prompt that sends a correction. A stateless agent has forgotten the task, and is told it again. */
export function correctionPrompt(session: Session, task: Task, correction: string): string {
  if (task.instance) return correction;
  return `${session.promptAt(task.ref)}\n\nAn earlier attempt gave:\n${session.outputOf(task)}\n\n${correction}`;
}

/** The entry that sends the task back to work or holds it for a decision. Undefined if it is to end. */
export function afterRejection(session: Session, task: Task, { missing = "", malformed }: Verdict): Body | undefined {
  const { schema = {}, adjudicate } = task.facts.options ?? {};
  const rejections = task.verdicts ?? [];
  const retries = rejections.length - 1 - rejections.findLastIndex((each) => !each.malformed);
  if (malformed && retries % (MAX_SCHEMA_RETRIES + 1) !== 0) {
    const prompt = correctionPrompt(session, task, `${missing}\n\n${askForJson(schema)}`);
    return { type: "task.status", task: task.id, status: "queued", prompt };
  }
  if (!adjudicate || task.exceptions >= MAX_CORRECTIONS) return undefined;
  return { type: "task.status", task: task.id, status: "exception", error: missing };
}

/** How long an exception may still wait: for a person, without limit. */
export function timeToDecide(session: Session, task: Task): number {
  const starter = starterOf(task);
  if (task.status !== "exception" || !starter || starter === HANDOFF) return Infinity;
  return (task.verdicts?.at(-1)?.at ?? 0) + MODEL_DECIDES_WITHIN_MS - session.services.now();
}
