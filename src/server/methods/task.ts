import { hasEnded, type NodeStatus } from "../../../protocol/enums.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import { cut, oneLine, suggest } from "../../../protocol/format/text.ts";
import { isoTime } from "../../../protocol/format/time.ts";
import type { workMethods } from "../../../protocol/methods/work.ts";
import type { Result } from "../../../protocol/methods.ts";
import { cancel, cancelAll } from "../../core/session/cancel.ts";
import { RecordWriter } from "../../core/session/record-writer.ts";
import { errorOf, summarise, summaryOf, terminalOutputs, textOf } from "../../core/session/run-summary.ts";
import type { Session } from "../../core/session/session.ts";
import {
  asNodeStatus,
  inMainConversation,
  lineage,
  nodeStatus,
  type Run,
  type RunNode,
  type Task,
  type Work,
} from "../../core/state/state.ts";
import { resolveTask } from "../../core/task/start-task.ts";
import { waitingOf, waitsBelow, waitsIn } from "../../core/task/wait-reasons.ts";
import { checkAuthority } from "../../core/turn/caller.ts";
import { needsDecision, waitFor } from "../../core/turn/wait.ts";
import { Kernel } from "../../runs/run-manager.ts";
import { findRun, findTask, taskReport } from "../../views/reports.ts";
import { asMessage, transcript } from "../../views/transcript.ts";
import { nodeFile, runDetail, runRow } from "../../views/views.ts";
import type { Handlers, Request } from "../request.ts";

type Item = Result<"subagent.list">["items"][number];

const ITEM_WORDS: Record<NodeStatus, Item["status"]> = {
  pending: "queued",
  running: "run",
  completed: "ok",
  failed: "error",
  interrupted: "error",
  exception: "error",
  cancelled: "cancelled",
  skipped: "skipped",
};

function taskItem(task: Task): Item {
  const { facts, used, parent } = task;
  return {
    id: task.id,
    label: facts.label,
    status: ITEM_WORDS[asNodeStatus(task.status)],
    kind: parent?.is === "run" ? "dag" : "spawn",
    run_id: parent?.is === "run" ? parent.id : undefined,
    node: facts.node,
    agent: facts.agent,
    instance: facts.handle,
    started_at: isoTime(task.turns[0]?.startedAt),
    ended_at: isoTime(task.endedAt),
    tokens: used.input === undefined && used.output === undefined ? undefined : (used.input ?? 0) + (used.output ?? 0),
  };
}

function nodeItems(node: RunNode): Item[] {
  const { plan, run, work } = node;
  if (work) return work.is === "task" ? [taskItem(work)] : [];
  const status = ITEM_WORDS[nodeStatus(node)];
  return [
    {
      id: `${run.id}/${plan.id}`,
      label: plan.label ?? plan.id,
      status,
      kind: "dag",
      run_id: run.id,
      node: plan.id,
      agent: plan.agent,
    },
  ];
}

function listedKind(work: Work): "dag" | "spawn" | "chat" | "node" {
  if (work.is === "run") return "dag";
  return work.facts.kind === "spawn" || work.facts.kind === "node" ? work.facts.kind : "chat";
}

function listedNodes(session: Session, work: Work): Result<"tasks.list">["tasks"][number]["nodes"] {
  if (work.is === "task") {
    const { node = work.id, agent, handle } = work.facts;
    return [
      {
        node_id: node,
        task_id: work.id,
        agent,
        status: asNodeStatus(work.status),
        waiting: waitingOf(session, work),
        depends_on: [],
        instance: handle,
        error: work.error,
      },
    ];
  }
  return [...work.nodes.values()].map((node) => ({
    node_id: node.plan.id,
    task_id: node.work?.id,
    agent: node.plan.agent,
    status: nodeStatus(node),
    waiting: waitingOf(session, node),
    depends_on: node.plan.dependsOn ?? [],
    instance: node.work?.is === "task" ? node.work.facts.handle : undefined,
    error: errorOf(node),
  }));
}

export function locate(request: Request, id: string): Session {
  const session = request.namesSession ? request.session : request.sessionOf(id);
  if (session) return session;
  throw new RookeryError("not_found", `There is no task or run "${oneLine(id)}".`);
}

/** A handler for a method about one run. */
function onRun<Params extends { run_id: string }, Answer>(
  handle: (session: Session, run: Run, params: Params) => Answer,
) {
  return (params: Params, request: Request): Answer => {
    const session = locate(request, params.run_id);
    return handle(session, findRun(session, params.run_id), params);
  };
}

const controlled = (session: Session, run: Run) => ({ ...runRow(session, run), run_id: run.id });
const latestFirst = (session: Session) => [...session.state.work.values()].reverse();

export const workHandlers: Handlers<keyof typeof workMethods> = {
  "subagent.list": (_params, { session }) => ({
    items: latestFirst(session).flatMap((work) => {
      if (work.is === "run") return [...work.nodes.values()].flatMap(nodeItems);
      return work.facts.kind === "spawn" ? [taskItem(work)] : [];
    }),
  }),

  "subagent.context"({ id }, request) {
    const session = locate(request, id);
    const seq = session.checkpoint();
    const task = findTask(session, id);
    return {
      id: task.id,
      status: taskItem(task).status,
      messages: transcript(session, task.turns).map(asMessage),
      seq,
    };
  },

  async "subagent.interrupt"({ subagent_id }, request) {
    const session = request.sessionOf(subagent_id);
    const work = session?.state.work.get(subagent_id);
    if (!session || !work) return { found: false, subagent_id };
    checkAuthority(request.callerIn(session), work);
    return { found: await cancel(session, work, "The user cancelled it."), subagent_id };
  },

  async "subagent.cancel_session"(_params, { session }) {
    const roots = [...session.state.open].filter(
      (work) => !work.parent && (work.is === "run" || !inMainConversation(work)),
    );
    return { cancelled: await cancelAll(session, roots, "The user cancelled it.") };
  },

  "tasks.list"({ kind, id }, { session }) {
    const one =
      id === undefined ? undefined : (session.state.work.get(id) ?? session.state.names.get(id.toLowerCase()));
    const candidates = id === undefined ? latestFirst(session) : one && one.is !== "node" ? [one] : [];
    const tasks = candidates.flatMap((work) => {
      const its = listedKind(work);
      const wanted = kind ? its === kind : its !== "chat" || id !== undefined || work.status === "interrupted";
      if (its === "node" || !wanted) return [];
      const nodes = listedNodes(session, work);
      const times = { started_at: work.createdAt, ended_at: work.endedAt };
      const counts = summarise(nodes.map(({ status }) => status));
      return [
        {
          id: work.id,
          kind: its,
          status: work.status,
          waiting: waitingOf(session, work),
          waits: waitsBelow(session, work),
          task_summary: work.facts.label,
          parent_id: work.parent?.id,
          ...times,
          counts,
          nodes,
        },
      ];
    });
    return { tasks, seq: session.checkpoint() };
  },

  "tasks.waiting"({ id }, request) {
    const session = id === undefined ? request.session : locate(request, id);
    const { state } = session;
    const roots =
      id === undefined ? [...state.open].filter(({ parent }) => !parent) : [state.run(id) ?? findTask(session, id)];
    return waitsIn(session, roots);
  },

  async "task.wait"({ task_id }, request) {
    const session = locate(request, task_id);
    const task = findTask(session, task_id);
    await waitFor(session, request.callerIn(session), task);
    return taskReport(session, task);
  },

  async "task.resolve"({ task_id, decision, message }, request) {
    const session = locate(request, task_id);
    if (decision !== "abandon") session.reloadSetup();
    const task = findTask(session, task_id);
    await resolveTask(session, task, decision, message);
    return { ok: true, task_id: task.id };
  },

  "dag.get": onRun((session, run, { brief }) => ({
    run: {
      run_id: run.id,
      status: run.status,
      dir: session.service(RecordWriter).pathOf(run),
      finalized: hasEnded(run),
      task_summary: run.facts.label,
      error: run.error,
      files: [...run.nodes.values()].map((node) => nodeFile(session, node, !brief)),
      terminal_outputs: brief ? [] : terminalOutputs(session, run),
      summary: summaryOf(run),
    },
    seq: session.checkpoint(),
  })),

  "dag.node": onRun((session, run, { node: id, max_output_chars }) => {
    const node = run.nodes.get(id);
    if (!node)
      throw new RookeryError(
        "not_found",
        `Run ${run.id} has no node "${oneLine(id)}". ${suggest(id, run.nodes.keys())}`,
      );
    const { work } = node;
    // A node that is a function has no work, and its result is stored under its id.
    const called = run.values.get(id);
    const returned =
      called === undefined ? undefined : JSON.stringify(session.read<"run.value">(called).value, null, 2);
    // Whoever decides on an exception must see the reply that was not accepted.
    const output = work?.status === "completed" || work?.status === "exception" ? textOf(session, work) : returned;
    return {
      node: {
        ...nodeFile(session, node, true),
        prompt: work?.is === "task" ? session.promptAt(work.ref) : undefined,
        output: output && cut(output, max_output_chars),
        output_chars: output?.length ?? 0,
        output_truncated: (output?.length ?? 0) > max_output_chars,
      },
    };
  }),

  "workflow.list": (_params, { sessionsInView }) => ({
    runs: sessionsInView
      .flatMap((session) =>
        latestFirst(session).flatMap((work) =>
          work.is === "run" && work.parent?.is !== "run" ? [runRow(session, work)] : [],
        ),
      )
      .sort((a, b) => b.started_at - a.started_at),
  }),

  "workflow.detail": onRun(runDetail),

  "workflow.wait": onRun(async (session, run) => {
    const { questions, work } = session.state;
    const asks = () =>
      [...questions.values()].some((question) => question.key && lineage(work.get(question.work)).includes(run));
    while (!hasEnded(run) && !needsDecision(session, run) && !asks()) await session.changed(run);
    return runDetail(session, run);
  }),

  "workflow.pause": onRun((session, run) => {
    session.service(Kernel).pause(run);
    return controlled(session, run);
  }),

  "workflow.resume": onRun((session, run) => {
    session.reloadSetup();
    session.service(Kernel).resume(run);
    return controlled(session, run);
  }),

  "workflow.stop": onRun(async (session, run) => {
    await cancel(session, run, "The user stopped it.");
    return controlled(session, run);
  }),

  "workflow.restart": onRun((session, run) => {
    session.reloadSetup();
    return controlled(session, session.service(Kernel).restart(run));
  }),
};
