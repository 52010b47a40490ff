import { hasEnded } from "../../../protocol/enums.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import { cut, oneLine } from "../../../protocol/format/text.ts";
import type { workMethods } from "../../../protocol/methods/work.ts";
import { RecordWriter } from "../../core/session/record-writer.ts";
import { summarise, summaryOf, terminalOutputs, textOf } from "../../core/session/run-summary.ts";
import type { Session } from "../../core/session/session.ts";
import { inMainConversation, lineage, type Run, type Work } from "../../core/state/state.ts";
import { cancelFor } from "../../core/task/cancel-for.ts";
import { handOverTask, resolveTask } from "../../core/task/start-task.ts";
import { waitingOf, waitsBelow, waitsIn } from "../../core/task/wait-reasons.ts";
import { type Caller, USER } from "../../core/turn/caller.ts";
import { isSettled, waitFor } from "../../core/turn/wait.ts";
import { RunManager } from "../../runs/run-manager.ts";
import { findNode, findRun, findTask, findWork, taskReport, workNamed } from "../../views/reports.ts";
import { listedNode, nodeFile, subagentItem } from "../../views/tasks.ts";
import { asMessage, transcript } from "../../views/transcript.ts";
import { runDetail, runRow } from "../../views/views.ts";
import type { Handlers, Request } from "../request.ts";

function listedKind(work: Work): "dag" | "spawn" | "chat" | "node" {
  if (work.is === "run") return "dag";
  return work.facts.kind === "spawn" || work.facts.kind === "node" ? work.facts.kind : "chat";
}

export function locate(request: Request, id: string): Session {
  const session = request.namesSession ? request.session : request.sessionOf(id);
  if (session) return session;
  throw new RookeryError("not_found", `There is no task or run "${oneLine(id)}".`);
}

/** A handler for a method about one run. */
function onRun<Params extends { run_id: string }, Answer>(
  handle: (session: Session, run: Run, params: Params, caller: Caller) => Answer,
) {
  return (params: Params, request: Request): Answer => {
    const session = locate(request, params.run_id);
    return handle(session, findRun(session, params.run_id), params, request.callerIn(session));
  };
}

const controlled = (session: Session, run: Run) => ({ ...runRow(session, run), run_id: run.id });
const latestFirst = (session: Session) => [...session.state.work.values()].reverse();

export const workHandlers: Handlers<keyof typeof workMethods> = {
  "subagent.list": (_params, { session }) => ({
    items: latestFirst(session).flatMap((work) => {
      if (work.is === "task") return work.facts.kind === "spawn" ? subagentItem(session, work) : [];
      return [...work.nodes.values()].flatMap((node) => (node.work?.is === "run" ? [] : subagentItem(session, node)));
    }),
  }),

  "subagent.context"({ id, whole }, request) {
    const session = locate(request, id);
    const seq = session.checkpoint();
    const task = findTask(session, id);
    return {
      id: task.id,
      status: subagentItem(session, task).status,
      messages: transcript(session, task.turns, { whole }).map(asMessage),
      seq,
    };
  },

  async "subagent.interrupt"({ subagent_id }, request) {
    const session = request.sessionOf(subagent_id);
    const work = session?.state.work.get(subagent_id);
    if (!session || !work) return { found: false, subagent_id };
    return { found: (await cancelFor(session, request.callerIn(session), [work])).length > 0, subagent_id };
  },

  async "subagent.cancel_session"(_params, { session }) {
    const roots = [...session.state.open].filter(
      (work) => !work.parent && (work.is === "run" || !inMainConversation(work)),
    );
    return { cancelled: (await cancelFor(session, USER, roots)).length };
  },

  "tasks.list"({ kind, id }, { session }) {
    const candidates = id === undefined ? latestFirst(session) : [workNamed(session, id) ?? []].flat();
    const tasks = candidates.flatMap((work) => {
      const its = listedKind(work);
      const wanted = kind ? its === kind : its !== "chat" || id !== undefined || work.status === "interrupted";
      if (its === "node" || !wanted) return [];
      const nodes = (work.is === "task" ? [work] : [...work.nodes.values()]).map((each) => listedNode(session, each));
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
    const roots = id === undefined ? [...state.open].filter(({ parent }) => !parent) : [findWork(session, id)];
    return waitsIn(session, roots);
  },

  async "task.wait"({ task_id }, request) {
    const session = locate(request, task_id);
    const task = findTask(session, task_id);
    await waitFor(session, request.callerIn(session), task);
    return taskReport(session, task);
  },

  async "task.resolve"({ task_id, decision, message, agent }, request) {
    const session = locate(request, task_id);
    if (decision !== "abandon") session.reloadSetup();
    const task = findTask(session, task_id);
    if (agent === undefined) await resolveTask(session, task, decision, message);
    else handOverTask(session, task, agent, decision, message);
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
    const node = findNode(run, id);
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

  "workflow.wait": onRun(async (session, run, _params, caller) => {
    const { questions, work } = session.state;
    const asks = () =>
      [...questions.values()].some((question) => question.key && lineage(work.get(question.work)).includes(run));
    // Only the user can answer, so an agent waits on.
    await waitFor(session, caller, run, () => isSettled(session, run) || (!caller.turn && asks()));
    return runDetail(session, run);
  }),

  "workflow.pause": onRun((session, run) => {
    session.service(RunManager).pause(run);
    return controlled(session, run);
  }),

  "workflow.resume": onRun((session, run, { budget }) => {
    session.reloadSetup();
    session.service(RunManager).resume(run, budget);
    return controlled(session, run);
  }),

  "workflow.stop": onRun(async (session, run, _params, caller) => {
    await cancelFor(session, caller, [run]);
    return controlled(session, run);
  }),

  "workflow.restart": onRun((session, run) => {
    session.reloadSetup();
    return controlled(session, session.service(RunManager).restart(run));
  }),
};
