// How work is described to whoever asked for it.

import type { Target } from "../../protocol/common.ts";
import { hasEnded } from "../../protocol/enums.ts";
import { RookeryError } from "../../protocol/errors.ts";
import { oneLine, suggest } from "../../protocol/format/text.ts";
import type { RunReport } from "../../protocol/methods/delegation.ts";
import { parseTarget } from "../../protocol/target.ts";
import type { TaskReport } from "../../protocol/views.ts";
import { firstHook, outcomeNote } from "../core/session/hooks.ts";
import { RecordWriter } from "../core/session/record-writer.ts";
import { errorOf, returnedBy, summaryOf, terminalOutputs } from "../core/session/run-summary.ts";
import { findAgent } from "../core/session/services.ts";
import type { Session } from "../core/session/session.ts";
import { HOST, type Worktree } from "../core/state/entries.ts";
import { formerAgents } from "../core/state/history.ts";
import {
  instanceKey,
  nodeStatus,
  type Run,
  type RunNode,
  type Tally,
  type Task,
  type Work,
} from "../core/state/state.ts";
import { waitingOf, waitsBelow } from "../core/task/wait-reasons.ts";

const MAX_CANDIDATES = 8;

/** The key of the instance that a client names, which may be by an alias of its agent. */
export function keyOf(session: Session, { agent, handle }: Target): string {
  const exact = instanceKey(agent, handle);
  return session.state.instances.has(exact)
    ? exact
    : instanceKey(findAgent(session.setup, agent)?.name ?? agent, handle);
}

/** The work that a name stands for: its id, the node id that it was given, or AGENT/HANDLE for the latest task there. */
export function workNamed(session: Session, name: string): Work | undefined {
  const { work, names, instances } = session.state;
  if (name.includes("/")) return instances.get(keyOf(session, parseTarget(name)))?.latest;
  const named = work.get(name) ?? names.get(name.toLowerCase());
  return named?.is === "node" ? named.work : named;
}

/** The one piece of work whose id, with or without its session, or whose instance starts like this. */
function workStarting(session: Session, start: string, is?: Work["is"]): Work | undefined {
  const { work, instances } = session.state;
  // An instance that has had no task is not the start of another's name.
  if (!start || instances.has(start)) return undefined;
  const exact = [...instances.values()].filter(({ handle }) => handle === start);
  if (exact.length === 1) return exact[0]?.latest;
  const found = new Map<Work, string>();
  const short = `${session.id}-${start}`;
  for (const [id, each] of work) if (id.startsWith(start) || id.startsWith(short)) found.set(each, id);
  for (const { key, handle, latest } of instances.values())
    if (latest && (key.startsWith(start) || handle.startsWith(start))) found.set(latest, key);
  const fitting = [...found].filter(([each]) => each.is === (is ?? each.is));
  if (fitting.length < 2) return fitting[0]?.[0];
  const names = fitting.slice(0, MAX_CANDIDATES).map(([, name]) => name);
  const more = fitting.length > names.length ? ` and ${fitting.length - names.length} more` : "";
  throw new RookeryError("invalid_params", `"${oneLine(start)}" could be ${names.join(", ")}${more}.`);
}

export function findWork(session: Session, name: string, is?: Work["is"]): Work {
  const work =
    workNamed(session, name) ?? session.state.work.get(`${session.id}-${name}`) ?? workStarting(session, name, is);
  if (work && work.is === (is ?? work.is)) return work;
  if (is === "run" || !name.includes("/"))
    throw new RookeryError("not_found", `There is no ${is ?? "task"} "${oneLine(name)}" in this session.`);
  const known = [...session.state.instances.values()].flatMap(({ key, latest }) => (latest && key !== HOST ? key : []));
  throw new RookeryError("not_found", `No agent "${oneLine(name)}" has had a task. ${suggest(name, known)}`);
}

export const findRun = (session: Session, name: string) => findWork(session, name, "run") as Run;
export const findTask = (session: Session, name: string) => findWork(session, name, "task") as Task;

export function findNode({ id, nodes }: Run, name: string): RunNode {
  const node = nodes.get(name);
  if (node) return node;
  throw new RookeryError("not_found", `Run ${id} has no node "${oneLine(name)}". ${suggest(name, nodes.keys())}`);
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
    handed_over_from: formerAgents(task),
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
