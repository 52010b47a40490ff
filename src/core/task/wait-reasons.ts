// Why work isn't running. It is worked out when someone looks, so work that nobody watches pays nothing for it.

import { hasEnded } from "../../../protocol/enums.ts";
import type { Waiting, WaitingGroup } from "../../../protocol/views.ts";
import { firstHook } from "../session/hooks.ts";
import type { Session } from "../session/session.ts";
import { lineage, nodeStatus, type Run, type RunNode, type Task, type Work } from "../state/state.ts";
import { type RunningTurn, RunningTurns } from "../turn/turn.ts";
import { Quotas } from "./quotas.ts";
import { Scheduler } from "./scheduler.ts";

const MAX_NAMES = 3;

function names(all: readonly string[]): string {
  const rest = all.length - MAX_NAMES;
  return all.slice(0, MAX_NAMES).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}

function forUser({ state }: Session, work: Work): Waiting | undefined {
  if (state.stuck.has(work)) return { reason: "user", detail: `a decision on ${work.id}` };
  for (const { work: asker, id, action } of state.questions.values())
    if (asker === work.id) return { reason: "user", detail: `${action ? "approval" : "question"} ${id}` };
  return undefined;
}

const forChildren = (children: Iterable<Work>): Waiting => ({
  reason: "children",
  detail: names(Array.from(children, ({ id }) => id)),
});

/** A run that isn't running lets nothing below it start. */
function heldByRun(session: Session, work: Work | undefined): Waiting | undefined {
  const run = lineage(work).find(({ is, status }) => is === "run" && status !== "running");
  if (!run) return undefined;
  return run.status === "paused" ? { reason: "pause", detail: run.id } : forUser(session, run);
}

function reasonInTurn(session: Session, turn: RunningTurn): Waiting | undefined {
  const { retry, awaited, agent, record } = turn;
  if (awaited.length) return forChildren(awaited);
  if (retry && retry.until > session.services.now())
    return { reason: "retry", detail: retry.reason, until: retry.until };
  return agent.pool && !record.placed ? { reason: "worker", detail: `pool "${agent.pool}"` } : undefined;
}

function ofTask(session: Session, task: Task): Waiting | undefined {
  const permit = session.service(Scheduler).permits.get(task);
  const atSemaphore = permit?.blockedBy?.waiting();
  if (task.status === "queued") {
    const queued = session.service(Quotas).waitingOf(task) ?? atSemaphore;
    // A pause is the reason, whichever queue it is in.
    if (queued) return heldByRun(session, task.parent) ?? queued;
    return firstHook(session, (hooks) => hooks.waitReason?.(task));
  }
  const turn = session.service(RunningTurns).byTask.get(task);
  const idle = turn ? reasonInTurn(session, turn) : task.children?.size ? forChildren(task.children) : undefined;
  return forUser(session, task) ?? idle ?? atSemaphore;
}

function ofUnstarted(session: Session, { run, plan }: RunNode): Waiting | undefined {
  const unfinished = plan.dependsOn?.filter((id) => {
    const node = run.nodes.get(id);
    return node && !hasEnded({ status: nodeStatus(node) });
  });
  return unfinished?.length ? { reason: "dependency", detail: names(unfinished) } : heldByRun(session, run);
}

/** Undefined for what is at work, or has ended. A run is at work unless it waits as a whole. */
export function waitingOf(session: Session, subject: Work | RunNode): Waiting | undefined {
  if (subject.is === "node") {
    if (subject.work) return waitingOf(session, subject.work);
    return nodeStatus(subject) === "pending" ? ofUnstarted(session, subject) : undefined;
  }
  if (hasEnded(subject) || subject.cancelling) return undefined;
  return subject.is === "task" ? ofTask(session, subject) : (forUser(session, subject) ?? heldByRun(session, subject));
}

function* unstarted(run: Run): Generator<RunNode> {
  for (const node of run.nodes.values()) if (!node.work) yield node;
}

/** How many tasks run in these trees, and what the rest wait for, by reason. */
export function waitsIn(session: Session, roots: Iterable<Work>): { running: number; waits: WaitingGroup[] } {
  const groups = new Map<Waiting["reason"], WaitingGroup>();
  let running = 0;
  const add = (waiting: Waiting | undefined) => {
    if (!waiting) return;
    const group = groups.getOrInsertComputed(waiting.reason, () => ({ ...waiting, count: 0 }));
    group.count++;
    // A provider's words are worth showing even if they differ. Then they are those of the wait that ends first.
    if (waiting.until && group.until && waiting.until < group.until) Object.assign(group, waiting);
    else if (!waiting.until && waiting.detail !== group.detail) group.detail = undefined;
  };
  const visit = (work: Work) => {
    if (hasEnded(work)) return;
    if (work.is === "task") {
      const waiting = waitingOf(session, work);
      if (!waiting) running++;
      add(waiting);
    } else {
      // Steps say for themselves that their run holds them.
      add(work.status === "running" ? forUser(session, work) : undefined);
      for (const node of unstarted(work)) add(waitingOf(session, node));
      if (work.status !== "running" && !work.nodes.size) add(waitingOf(session, work));
    }
    for (const child of work.children ?? []) visit(child);
  };
  for (const root of roots) visit(root);
  return { running, waits: [...groups.values()] };
}

/** For a report: nothing where nothing waits. */
export function waitsBelow(session: Session, ...roots: Work[]): WaitingGroup[] | undefined {
  const { waits } = waitsIn(session, roots);
  return waits.length ? waits : undefined;
}

/** How often a task was tried again: after a provider's refusal, a cut-off or a rejected reply. */
export function retriesOf({ turns, verdicts }: Task): number {
  let retries = 0;
  for (const [i, turn] of turns.entries()) {
    const rejected = verdicts?.some((each) => each.turn === i + 1 && each.verdict === "not_accomplished");
    retries += (turn.retries ?? 0) + Number(i < turns.length - 1 && (turn.status !== "completed" || Boolean(rejected)));
  }
  return retries;
}
