import type { Mode } from "../../../protocol/enums.ts";
import { Questions } from "../session/questions.ts";
import type { Session } from "../session/session.ts";
import type { EntryBodies } from "../state/entries.ts";
import { isWider, modeOf } from "../state/modes.ts";
import { type RunningTurn, RunningTurns } from "./turn.ts";

/** A turn that asks before it acts follows its narrower mode by itself. Any other has to be cut off. */
function enforce(turn: RunningTurn, before: Mode): void {
  const { agent, mode, backend } = turn;
  if (!isWider(before, mode) || agent.readOnly) return;
  if ((!agent.confined && mode === "read-only") || backend.exceedsMode?.(turn, before)) {
    const error = `The mode was narrowed to ${mode}, which "${agent.name}" can't be held to in a turn that began wider.`;
    turn.stop({ status: "interrupted", error });
  }
}

/** Sets a session's mode or revokes grants, also for the turns that are running and the approvals that are open. */
export function changeAccess(session: Session, change: Pick<EntryBodies["session"], "mode" | "revoke">): void {
  const { state } = session;
  const turns = [...session.service(RunningTurns).byTask.values()].map((turn) => [turn, turn.mode] as const);
  session.append({ type: "session", ...change });
  for (const [turn, before] of turns) enforce(turn, before);
  for (const { id, action, work } of state.questions.values())
    if (action && modeOf(state.work.get(work)?.facts ?? {}, state.mode) === "read-only")
      session
        .service(Questions)
        .answer(id, { expired: true, text: "Not allowed: the mode was narrowed to read-only." });
}

export const setSessionMode = (session: Session, mode: Mode) => changeAccess(session, { mode });
