// What a script's `compareAttempts(check)` finds. The run keeps it, for the views that show its attempts side by side.
import { readFileSync } from "node:fs";
import { cut, oneLine } from "../../../../protocol/format/text.ts";
import type { Attempt, Competition } from "../../../../protocol/methods/review.ts";
import { firstHook } from "../../../core/session/hooks.ts";
import type { Session } from "../../../core/session/session.ts";
import type { Run, Task } from "../../../core/state/state.ts";
import type { RunContext } from "../../driver.ts";

const KEY = "attempts";
const MAX_DIFF_CHARS = 20_000;

type Check = (task: Task, command: string) => Promise<NonNullable<Attempt["check"]>>;
type Comparison = Omit<Competition, "run_id">;

export function comparisonOf(session: Session, run: Run): Comparison | undefined {
  const position = run.values.get(KEY);
  return position === undefined ? undefined : (session.read<"run.value">(position).value as Comparison);
}

export async function compareAttempts({ session, run }: RunContext, given: string | undefined, check: Check) {
  const command = given ?? session.setup.config.mergeCheck;
  const attempts: Attempt[] = [];
  const diffs: string[] = [];
  for (const { work: task } of [...run.nodes.values()]) {
    if (task?.is !== "task" || !task.facts.options?.isolation || task.endedAt === undefined) continue;
    const stat = (task.worktree?.state === "open" && task.worktree.stat) || undefined;
    const { input, output, usd, estimated, unmetered } = task.used;
    attempts.push({
      task_id: task.id,
      label: task.facts.label,
      error: task.status === "completed" ? undefined : (task.error ?? task.status),
      stat,
      // One at a time, since copies of one test suite may want the same database.
      check: command && stat ? await check(task, command) : undefined,
      duration_ms: task.turns.reduce((sum, { startedAt, endedAt = startedAt }) => sum + endedAt - startedAt, 0),
      usage: { input_tokens: input, output_tokens: output, cost_usd: usd, estimated, unmetered_turns: unmetered },
    });
    const file = stat && firstHook(session, (hooks) => hooks.diffFile?.(session, task));
    diffs.push(file ? cut(readFileSync(file, "utf8"), MAX_DIFF_CHARS) : "");
  }
  const first = session.state.task(attempts[0]?.task_id ?? "");
  const label = first ? oneLine(session.promptAt(first.ref)) : "";
  if (attempts.some(({ stat }) => stat))
    session.append({ type: "run.value", run: run.id, key: KEY, value: { label, command, attempts } });
  return { command, attempts: attempts.map((attempt, i) => ({ ...attempt, diff: diffs[i] })) };
}

/** Its workers' changes are alternatives, and add up to no change of the run's. */
export const isCompetition = (run: Run) => run.values.has(KEY);
