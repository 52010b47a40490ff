import type { PhaseCounts, RunNote } from "../../../protocol/progress.ts";
import type { RunSummary } from "../../../protocol/views.ts";
import { nodeStatus, type Run, type RunNode, type Work } from "../state/state.ts";
import type { Session } from "./session.ts";

export function summarise(statuses: Iterable<string>): RunSummary {
  const summary = { total: 0, completed: 0, failed: 0, skipped: 0, cancelled: 0 };
  for (const status of statuses) {
    summary.total++;
    if (status in summary) summary[status as keyof RunSummary]++;
  }
  return summary;
}

export function summaryOf(run: Run): RunSummary {
  return summarise(Array.from(run.nodes.values(), nodeStatus));
}

export function errorOf(node: RunNode): string | undefined {
  return node.work?.error ?? node.mark?.error;
}

/** The completed nodes that no other node depends on. */
export function terminalNodes(run: Run): RunNode[] {
  const needed = new Set<string>();
  for (const { plan } of run.nodes.values()) for (const id of plan.dependsOn ?? []) needed.add(id);
  return [...run.nodes.values()].filter(
    (node) => !needed.has(node.plan.id) && !node.plan.internal && nodeStatus(node) === "completed",
  );
}

/** The value that the driver returned, if it returned one. */
export function returnedBy(session: Session, run: Run): unknown {
  return run.end === undefined ? undefined : session.read<"run.ended">(run.end).result;
}

export function terminalOutputs(session: Session, run: Run): { node: string; text: string }[] {
  if (returnedBy(session, run) !== undefined) return [];
  return terminalNodes(run).map(({ plan, work }) => ({ node: plan.id, text: work ? textOf(session, work) : "" }));
}

/** What some work gave: a task's reply, a driver's returned value, or else a run's terminal outputs. */
export function textOf(session: Session, work: Work): string {
  if (work.is === "task") return session.outputOf(work);
  const value = returnedBy(session, work);
  if (value !== undefined) return typeof value === "string" ? value : JSON.stringify(value, null, 2);
  const outputs = terminalOutputs(session, work);
  return outputs.map(({ node, text }) => (outputs.length > 1 ? `## ${node}\n\n${text}` : text)).join("\n\n");
}

export function notesOf(session: Session, run: Run, last = Infinity): RunNote[] {
  return run.notes.slice(-last).map((ref) => session.read<"run.note">(ref).note);
}

export const emptyPhase = (title: string): PhaseCounts => ({ title, total: 0, running: 0, completed: 0, failed: 0 });

/** Nodes outside any phase are counted under the title "". */
export function phasesOf(run: Run): PhaseCounts[] {
  const phases = new Map<string, PhaseCounts>();
  const phase = (title: string) => phases.getOrInsertComputed(title, emptyPhase);
  for (const title of run.phases) phase(title);
  for (const node of run.nodes.values()) {
    const counts = phase(node.plan.phase ?? "");
    const status = nodeStatus(node);
    counts.total++;
    if (status === "running" || status === "completed" || status === "failed") counts[status]++;
  }
  return [...phases.values()].sort((a, b) => Number(a.title !== "") - Number(b.title !== ""));
}
