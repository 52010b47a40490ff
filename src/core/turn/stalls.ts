import type { Session } from "../session/session.ts";
import { lineage, type Work } from "../state/state.ts";
import { RunningTurns } from "./turn.ts";

/** The work whose stall the user was notified of. One outage stalls all the tasks of a run, and is one alert. */
const notified = new WeakSet<Work>();

/** Says, once for each silence, that a working turn has gone quiet. Stopping it is left to the user. */
export function reportStalls(session: Session): void {
  for (const turn of session.service(RunningTurns).byTask.values()) {
    const quietMs = session.services.now() - (turn.quietSince ?? Infinity);
    if (quietMs < turn.config.limits.stallSeconds * 1000) continue;
    turn.quietSince = undefined;
    const where = turn.record.step ? ` in ${turn.record.step}` : "";
    const text = `Stalled${where}: nothing for ${Math.round(quietMs / 1000)} s. It may still be working; cancel it if not.`;
    const root = lineage(turn.task).at(-1) ?? turn.task;
    session.append({ type: "notice", turn: turn.record.id, text, quietMs, needsUser: !notified.has(root) });
    notified.add(root);
  }
}
