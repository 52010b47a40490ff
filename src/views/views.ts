// The wire's several views of the core's one task model.
import type { Target } from "../../protocol/common.ts";
import { hasEnded } from "../../protocol/enums.ts";
import type { QuestionNotice } from "../../protocol/events.ts";
import type { InstanceView, OpenDecision, RunDetail } from "../../protocol/views.ts";
import { routeFor } from "../agents/models.ts";
import { isBusy, rowOf } from "../core/lifecycle/session-index.ts";
import { returnedBy, summaryOf, textOf } from "../core/session/run-summary.ts";
import { findAgent } from "../core/session/services.ts";
import type { Session } from "../core/session/session.ts";
import { HOST, type QuestionFacts } from "../core/state/entries.ts";
import { modeOf, narrower } from "../core/state/modes.ts";
import { type Instance, inMainConversation, lineage, type Run, speakerOf, type Task } from "../core/state/state.ts";
import { waitingOf } from "../core/task/wait-reasons.ts";
import { looseEndsOf, usageOf } from "./reports.ts";

export function targetOf(task: Task): Target | undefined {
  return inMainConversation(task) ? undefined : { agent: task.facts.agent, handle: task.facts.handle ?? task.id };
}

export function sessionInfo(session: Session) {
  const { state, setup } = session;
  const { host, config } = setup;
  const damage = session.journal.damagedLines
    ? [`${session.journal.path} had damaged lines, which were left out.`]
    : [];
  return {
    cwd: state.workdir,
    title: rowOf(session.id, state).title,
    agent: host.unavailable ? null : host.name,
    model: (host.kind === "builtin" ? routeFor(host.model, config, session.env).route?.id : host.model) ?? null,
    permissions: state.mode,
    budget: state.budget,
    usage: usageOf(state.used),
    running: isBusy(state),
    notices: [...setup.notices, ...damage],
  };
}

function instanceStatus({ open, latest }: Instance): InstanceView["status"] {
  if (open.some(({ status }) => status === "running" || status === "queued")) return "running";
  return open.length ? "interrupted" : ((latest?.status as InstanceView["status"] | undefined) ?? "idle");
}

export function instanceView(session: Session, instance: Instance): InstanceView {
  const agent = findAgent(session.setup, instance.agent);
  const first = instance.turns[0]?.task ?? instance.latest;
  const last = instance.turns.at(-1);
  const current =
    instance.open.find(({ status }) => status === "running") ??
    instance.open.find(({ status }) => status === "queued") ??
    instance.open[0];
  const pool = instance.latest?.facts.options?.pool;
  return {
    sessionKey: session.id,
    agent: instance.agent,
    handle: instance.handle,
    kind: pool ? "remote" : (agent?.kind ?? "unknown"),
    status: instanceStatus(instance),
    waiting: current && waitingOf(session, current),
    error: !current && instance.latest?.status === "failed" ? instance.latest.error : undefined,
    resumable: Boolean((pool || agent?.stateful) && agent?.enabled !== false),
    permissions: narrower(modeOf({ cap: instance.cap }, session.state.mode), agent?.permissions),
    title: first?.facts.label,
    taskId: (instance.open[0] ?? instance.latest)?.id,
    runId: first?.parent?.is === "run" ? first.parent.id : undefined,
    nodeId: first?.facts.node,
    pool,
    worker: last?.placed?.name,
    step: last?.step,
    usage: usageOf(instance.used),
    createdAtMs: instance.createdAt,
    updatedAtMs: instance.updatedAt,
    turnStartedAtMs: last?.status === "running" ? last.startedAt : undefined,
  };
}

export function runRow(session: Session, run: Run) {
  const { id, status, facts, createdAt, endedAt, error } = run;
  return {
    id,
    session_id: session.id,
    name: facts.label,
    status,
    attempt: facts.attempt,
    given: facts.given,
    budget: facts.budget,
    started_at: createdAt,
    ended_at: endedAt,
    caveat: run.caveat,
    error,
  };
}

export function runDetail(session: Session, run: Run): RunDetail {
  const summary = summaryOf(run);
  const { unmetered_turns, ...usage } = usageOf(run.used);
  const ended = summary.completed + summary.failed + summary.skipped + summary.cancelled;
  const returned = returnedBy(session, run);
  const result = returned !== undefined || !hasEnded(run) ? returned : textOf(session, run);
  const progress = hasEnded(run) ? 1 : ended / (summary.total || 1);
  const above = lineage(run.parent)
    .filter(({ is }) => is === "run")
    .reverse();
  const within = above.length ? above.map(({ id, facts }) => ({ run_id: id, name: facts.label ?? id })) : undefined;
  return {
    run: { ...runRow(session, run), result },
    within,
    ...summary,
    ...usage,
    progress,
    unmetered_steps: unmetered_turns,
    ...(hasEnded(run) && looseEndsOf(session, run)),
  };
}

export function questionNotice(session: Session, question: QuestionFacts): QuestionNotice {
  const work = session.state.work.get(question.work);
  const conversation_id = session.id;
  const work_ids = lineage(work).map(({ id }) => id);
  if (!question.action) {
    const params = {
      request_id: question.id,
      conversation_id,
      question: question.question ?? "",
      choices: question.choices ?? [],
      work_ids,
    };
    return { method: "clarify.request", params };
  }
  const { subject, description, diff, guarded } = question.action;
  const task = work?.is === "task" ? work : undefined;
  const kind = !work ? "client" : !task ? "run" : task.facts.handle === HOST ? "host" : "subagent";
  const origin = { kind, name: task ? speakerOf(task) : work ? (work.facts.label ?? "") : "The MCP client" } as const;
  const target = task && targetOf(task);
  return {
    method: "approval.request",
    params: {
      approval_id: question.id,
      conversation_id,
      turn_id: question.turn,
      kind: question.action.kind,
      guarded,
      command: subject,
      description,
      diff,
      origin,
      target,
      work_ids,
    },
  };
}

export function openDecisions(session: Session): OpenDecision[] {
  return [...session.state.stuck].map((work) => {
    const { id, is, status, error, facts, parent } = work;
    const task = work.is === "task" ? work : undefined;
    // Why a run is held is said in a notice.
    const notice = session.state.notices.get(id)?.at(-1);
    return {
      conversation_id: session.id,
      id,
      is,
      status,
      label: facts.label,
      speaker: task && speakerOf(task),
      target: task?.facts.handle ? targetOf(task) : undefined,
      node: parent?.is === "run" && facts.node ? { run_id: parent.id, id: facts.node } : undefined,
      error: notice === undefined ? error : session.read<"notice">(notice).text,
    };
  });
}
