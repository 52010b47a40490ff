import { changedAccounts } from "../session/accounts.ts";
import { Questions } from "../session/questions.ts";
import type { Session } from "../session/session.ts";
import { isSpendingCapped } from "../state/budgets.ts";
import { lineage, type Task, type Work } from "../state/state.ts";
import { TaskRunner } from "../task/task-runner.ts";
import { WakeUpScheduler } from "../task/wake-ups.ts";
import { recordTurnEnd } from "../turn/outcome.ts";

const LONG_ABSENCE = "The host was down for over 15 minutes, so this waits for you rather than spend by surprise.";

/** Picks up a freshly loaded session's tasks where its last host left them. Runs are picked up by their run manager. */
export function recover(session: Session, afterLongAbsence: boolean): void {
  const { state } = session;
  for (const hooks of session.services.hooks) hooks.beforeRecovery?.(session);
  const agents = [...state.open].flatMap((work) =>
    work.is === "task" ? work.facts.agent : [...work.nodes.values()].map(({ plan }) => plan.agent),
  );
  const changed = agents.length ? changedAccounts(session, new Set(agents)).join(", ") : "";
  const otherAccount =
    changed &&
    `This host's ${changed} is not what the session had. Resolve this from the shell that has the right one.`;
  const reasonToHold = (work?: Work) =>
    afterLongAbsence && !isSpendingCapped(state, work) ? LONG_ABSENCE : otherAccount;
  session.service(Questions).expire((question) => !question.key);
  const open = [...state.open];
  for (const work of open) {
    const last = work.is === "task" ? work.turns.at(-1) : undefined;
    if (last?.status === "running" && (!last.placed || work.cancelling)) {
      recordTurnEnd(session, last, { status: "interrupted", error: "The host stopped during this turn." });
    }
    // Holding a run holds all that is in it.
    const inRun = lineage(work.parent).some((above) => above.is === "run");
    const holdFor = reasonToHold(work);
    if (!holdFor || inRun || work.cancelling || state.stuck.has(work)) continue;
    if (work.is === "run") {
      if (work.status !== "running") continue;
      session.append({ type: "notice", run: work.id, text: holdFor });
      session.append({ type: "run.status", run: work.id, status: "interrupted" });
    } else if (work.status === "queued" || last?.status === "interrupted" || state.inboxes.has(work.id)) {
      session.append({ type: "task.status", task: work.id, status: "interrupted", error: holdFor });
    }
  }
  const tasks = open.filter((work) => work.is === "task");
  // Turns that are still running on a worker take their lanes and slots back first.
  const isAway = (task: Task) => Number(task.turns.at(-1)?.status === "running");
  for (const task of tasks.sort((a, b) => isAway(b) - isAway(a)))
    new TaskRunner(session, task).run().catch(session.background);
  if (!reasonToHold()) for (const address of state.inboxes.keys()) session.service(WakeUpScheduler).consider(address);
}
