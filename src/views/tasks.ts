// The one view of a task, and the shapes that the wire's lists give it.

import type { NodeStatus } from "../../protocol/enums.ts";
import { isoTime } from "../../protocol/format/time.ts";
import type { Result } from "../../protocol/methods.ts";
import type { NodeFile } from "../../protocol/views.ts";
import { RecordWriter } from "../core/session/record-writer.ts";
import { errorOf } from "../core/session/run-summary.ts";
import type { Session } from "../core/session/session.ts";
import { formerAgents } from "../core/state/history.ts";
import { asNodeStatus, nodeStatus, type RunNode, type Task } from "../core/state/state.ts";
import { retriesOf, waitingOf } from "../core/task/wait-reasons.ts";

/** A task by itself, or a run's node, which may have a task, a sub-run or no work yet. */
function taskView(session: Session, of: Task | RunNode) {
  const node = of.is === "node" ? of : undefined;
  const work = of.is === "node" ? of.work : of;
  const task = work?.is === "task" ? work : undefined;
  return {
    work,
    task,
    run: node?.run ?? (task?.parent?.is === "run" ? task.parent : undefined),
    node: node?.plan.id ?? task?.facts.node,
    agent: task?.facts.agent ?? node?.plan.agent ?? "",
    instance: task?.facts.handle,
    status: of.is === "node" ? nodeStatus(of) : asNodeStatus(of.status),
    waiting: waitingOf(session, of),
    depends_on: node?.plan.dependsOn ?? [],
    started_at: task ? task.turns[0]?.startedAt : work?.createdAt,
    ended_at: work?.endedAt,
    error: of.is === "node" ? errorOf(of) : of.error,
  };
}

type Item = Result<"subagent.list">["items"][number];

const ITEM_STATUS: Record<NodeStatus, Item["status"]> = {
  pending: "queued",
  running: "run",
  completed: "ok",
  failed: "error",
  interrupted: "error",
  exception: "error",
  cancelled: "cancelled",
  skipped: "skipped",
};

export function subagentItem(session: Session, of: Task | RunNode): Item {
  const { task, run, node, agent, instance, status, started_at, ended_at } = taskView(session, of);
  const { input, output } = task?.used ?? {};
  return {
    id: task?.id ?? `${run?.id}/${node}`,
    label: of.is === "task" ? of.facts.label : (task?.facts.label ?? of.plan.label ?? of.plan.id),
    status: ITEM_STATUS[status],
    kind: run ? "dag" : "spawn",
    run_id: run?.id,
    node,
    agent,
    instance,
    started_at: isoTime(started_at),
    ended_at: isoTime(ended_at),
    tokens: input === undefined && output === undefined ? undefined : (input ?? 0) + (output ?? 0),
  };
}

export function listedNode(session: Session, of: Task | RunNode) {
  const { work, task, node, agent, instance, status, waiting, depends_on, error } = taskView(session, of);
  const names = { node_id: node ?? work?.id ?? "", task_id: work?.id, agent };
  return { ...names, handed_over_from: task && formerAgents(task), status, waiting, depends_on, instance, error };
}

/** Giving out a path makes its file exist, which for every node of a large run takes a while. */
export function nodeFile(session: Session, of: RunNode, withPaths: boolean): NodeFile {
  const { work, task, run: _run, agent, ...view } = taskView(session, of);
  const records = withPaths ? session.service(RecordWriter) : undefined;
  return Object.assign(view, {
    node: of.plan.id,
    retries: (task && retriesOf(task)) || undefined,
    subagent: agent,
    handed_over_from: task && formerAgents(task),
    node_summary: of.plan.label,
    phase: of.plan.phase,
    task_id: work?.id,
    sub_run_id: work?.is === "run" ? work.id : undefined,
    queued_at: work?.createdAt,
    prompt_file: task && records?.pathOf(task, "prompt.md"),
    output_file: work?.status === "completed" ? records?.outcomePath(work) : undefined,
    verdict: task?.verdicts?.at(-1)?.verdict,
    verdict_detail: task?.verdicts?.at(-1)?.missing,
  });
}
