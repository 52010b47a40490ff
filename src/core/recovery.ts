import { Questions } from "./questions.ts";
import type { Session } from "./session.ts";
import { lineage } from "./state.ts";
import { TaskRunner } from "./task-runner.ts";
import { recordTurnEnd } from "./turn.ts";
import { Waker } from "./waker.ts";

const LONG_ABSENCE = "The host was down for over 15 minutes, so this waits for you rather than spend by surprise.";

/** Picks up a freshly loaded session's tasks where its last host left them. Runs are picked up by their kernel. */
export function recover(session: Session, afterLongAbsence: boolean): void {
  const { state } = session;
  session.part(Questions).expire((question) => !question.key);
  const open = [...state.open];
  for (const work of open) {
    const last = work.is === "task" ? work.turns.at(-1) : undefined;
    if (last?.status === "running") {
      recordTurnEnd(session, last, { status: "interrupted", error: "The host stopped during this turn." });
    }
    // Holding a run holds all that is in it.
    const inRun = lineage(work.parent).some((above) => above.is === "run");
    if (!afterLongAbsence || inRun || work.cancelling || state.stuck.has(work)) continue;
    if (work.is === "run") {
      if (work.status === "running") session.append({ type: "run.status", run: work.id, status: "interrupted" });
    } else if (work.status === "queued" || last?.status === "interrupted" || state.inboxes.has(work.id)) {
      session.append({ type: "task.status", task: work.id, status: "interrupted", error: LONG_ABSENCE });
    }
  }
  for (const work of open) if (work.is === "task") new TaskRunner(session, work).run().catch(session.background);
  if (!afterLongAbsence) for (const address of state.inboxes.keys()) session.part(Waker).consider(address);
}
