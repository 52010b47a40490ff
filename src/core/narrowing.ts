import type { Mode } from "../../protocol/words.ts";
import { isWider, modeOf, narrower } from "./permissions.ts";
import type { Session } from "./session.ts";
import { type LiveTurn, LiveTurns } from "./turn.ts";

/** A turn that asks before it acts follows its session's narrower mode by itself. Any other has to be cut off. */
function hold(turn: LiveTurn, sessionModeBefore: Mode): void {
  const { agent, mode, backend } = turn;
  const before = narrower(modeOf(turn.access, sessionModeBefore), agent.permissions);
  if (!isWider(before, mode) || agent.readOnly) return;
  if ((!agent.confined && mode === "read-only") || backend.exceedsMode?.(turn, before)) {
    const error = `The mode was narrowed to ${mode}, which "${agent.name}" can't be held to in a turn that began wider.`;
    turn.stop({ status: "interrupted", error });
  }
}

/** Sets a session's mode, also for the turns that are running. */
export function setSessionMode(session: Session, mode: Mode): void {
  const before = session.state.mode;
  session.append({ type: "session", mode });
  for (const turn of session.part(LiveTurns).byTask.values()) hold(turn, before);
}
