// How far a run is, phase by phase.
import type { PhaseCounts, RunNote } from "../../../protocol/progress.ts";
import { nodeStatus, type Run } from "../state/state.ts";
import type { Session } from "./session.ts";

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
