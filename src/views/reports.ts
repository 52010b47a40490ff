// How work is described to whoever asked for it.

import { hasEnded } from "../../protocol/enums.ts";
import { RookeryError } from "../../protocol/errors.ts";
import { oneLine } from "../../protocol/format/text.ts";
import type { RunReport } from "../../protocol/methods/delegation.ts";
import type { TaskReport } from "../../protocol/views.ts";
import { firstHook, outcomeNote } from "../core/session/hooks.ts";
import { RecordWriter } from "../core/session/record-writer.ts";
import { errorOf, returnedBy, summaryOf, terminalOutputs } from "../core/session/run-summary.ts";
import type { Session } from "../core/session/session.ts";
import type { Worktree } from "../core/state/entries.ts";
import { nodeStatus, type Run, type Tally, type Task } from "../core/state/state.ts";
import { waitingOf, waitsBelow } from "../core/task/wait-reasons.ts";

export function findRun(session: Session, id: string): Run {
  const run = session.state.run(id);
  if (run) return run;
  throw new RookeryError("not_found", `There is no run "${oneLine(id)}" in this session.`);
}

/** By its id, or by the node id that it was given. */
export function findTask(session: Session, id: string): Task {
  const named = session.state.names.get(id.toLowerCase());
  const task = session.state.task(id) ?? (named?.is === "node" ? named.work : named);
  if (task?.is === "task") return task;
  throw new RookeryError("not_found", `There is no task "${oneLine(id)}" in this session.`);
}

export function usageOf({ input, output, usd, estimated, unmetered }: Tally) {
  return { input_tokens: input, output_tokens: output, cost_usd: usd, estimated, unmetered_turns: unmetered };
}

export function worktreeView({ branch, path, state, files, stat, problem }: Worktree) {
  return { branch, path, state, files, stat: stat || undefined, problem: problem || undefined };
}

export function taskReport(session: Session, task: Task): TaskReport {
  return {
    task_id: task.id,
    agent: task.facts.agent,
    handle: task.facts.handle,
    record_dir: session.service(RecordWriter).pathOf(task),
    status: task.status,
    waiting: waitingOf(session, task),
    output: task.status === "completed" ? session.outputOf(task) : undefined,
    error: task.error,
    usage: hasEnded(task) ? usageOf(task.used) : undefined,
    worktree: task.worktree && {
      ...worktreeView(task.worktree),
      diff_file: firstHook(session, (hooks) => hooks.diffFile?.(session, task)),
    },
  };
}

function* reviewedOrIsolated(run: Run, prefix = ""): Generator<[node: string, task: Task]> {
  for (const { plan, work } of run.nodes.values()) {
    if (work?.is === "run") yield* reviewedOrIsolated(work, `${prefix}${plan.id}/`);
    else if (work?.verdicts || work?.worktree) yield [prefix + plan.id, work];
  }
}

/** What "completed" doesn't tell, at any depth: tests that couldn't run, and changes that are not in the workdir. */
export function looseEndsOf(session: Session, run: Run): Pick<RunReport, "unverified" | "branches"> {
  const tasks = [...reviewedOrIsolated(run)];
  const branches = tasks.flatMap(([, task]) => outcomeNote(session, task) || []);
  const unverified = tasks.flatMap(([node, { verdicts }]) => {
    const last = verdicts?.at(-1);
    return last?.verdict === "unverified" ? { node, reason: last.missing } : [];
  });
  return { unverified: unverified.length ? unverified : undefined, branches: branches.length ? branches : undefined };
}

export function runReport(session: Session, run: Run): RunReport {
  const unfinished = [...run.nodes.values()]
    .filter((node) => nodeStatus(node) !== "completed")
    .map((node) => ({ node: node.plan.id, status: nodeStatus(node), task_id: node.work?.id, error: errorOf(node) }));
  return {
    run_id: run.id,
    status: run.status,
    waits: waitsBelow(session, run),
    task_summary: run.facts.label,
    error: run.error,
    result: returnedBy(session, run),
    caveat: run.caveat,
    summary: summaryOf(run),
    terminal_outputs: terminalOutputs(session, run),
    unfinished,
    ...looseEndsOf(session, run),
  };
}
