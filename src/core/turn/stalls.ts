import type { Session } from "../session/session.ts";
import { lineage, type Work } from "../state/state.ts";
import { mayContinue, retryOrFail } from "../task/continuing.ts";
import { type RunningTurn, RunningTurns } from "./turn.ts";

/** The work whose stall the user was notified of. One outage stalls all the tasks of a run, and is one alert. */
const notified = new WeakSet<Work>();
/** When each turn's last reported silence began. */
const reported = new WeakMap<RunningTurn, number>();

/** A timeout that someone chose says how long to wait, be it the task's or that of a builtin agent's tool. */
function hasTimeout({ options, agent, record }: RunningTurn): boolean {
  return (options.timeout ?? agent.timeout) !== undefined || (agent.kind === "builtin" && record.step !== undefined);
}

/** Says, once for each silence, that a working turn has gone quiet. One that stays so is interrupted, if it can go on. */
export function checkStalls(session: Session): void {
  for (const turn of session.service(RunningTurns).byTask.values()) {
    const { quietSince, task, record } = turn;
    if (quietSince === undefined || turn.stopped) continue;
    const { stallSeconds, hangSeconds } = turn.config.limits;
    const quietMs = session.services.now() - quietSince;
    if (quietMs < Math.min(stallSeconds, hangSeconds) * 1000) continue;
    const silence = `${record.step ? ` in ${record.step}` : ""}: nothing for ${Math.round(quietMs / 1000)} s`;
    if (quietMs >= hangSeconds * 1000 && mayContinue(task) && !hasTimeout(turn)) {
      turn.stop(retryOrFail(task, `The agent hung${silence} (limits.hangSeconds).`));
    } else if (quietMs >= stallSeconds * 1000 && reported.get(turn) !== quietSince) {
      reported.set(turn, quietSince);
      const root = lineage(task).at(-1) ?? task;
      const text = `Stalled${silence}. It may still be working; cancel it if not.`;
      session.append({ type: "notice", turn: record.id, text, quietMs, needsUser: !notified.has(root) });
      notified.add(root);
    }
  }
}
