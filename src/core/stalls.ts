import type { Session } from "./session.ts";
import { LiveTurns } from "./turn.ts";

/** Says, once for each silence, that a working turn has gone quiet. Stopping it is left to the user. */
export function reportStalls(session: Session): void {
  for (const turn of session.part(LiveTurns).byTask.values()) {
    const quietMs = session.services.now() - (turn.quietSince ?? Infinity);
    if (quietMs < turn.config.limits.stallSeconds * 1000) continue;
    turn.quietSince = undefined;
    const where = turn.record.step ? ` in ${turn.record.step}` : "";
    const text = `Stalled${where}: nothing for ${Math.round(quietMs / 1000)} s. It may still be working; cancel it if not.`;
    session.append({ type: "notice", turn: turn.record.id, text, quietMs });
  }
}
