import { RookeryError } from "../../../protocol/errors.ts";
import type { Session } from "../session/session.ts";
import { isWider } from "../state/modes.ts";
import type { TurnRecord } from "../state/state.ts";
import { type Caller, checkAuthority, USER } from "./caller.ts";
import { RunningTurns } from "./turn.ts";

export type SteerResult = { status: "injected"; id: string; turn: TurnRecord } | { status: "no_turn" | "unsupported" };

/** Adds a correction to an instance's running turn. Once it says `injected`, the turn can't complete without it. */
export async function steer(
  session: Session,
  instanceKey: string,
  text: string,
  options: { caller?: Caller; key?: string } = {},
): Promise<SteerResult> {
  const repeated = (): SteerResult | undefined => {
    const earlier = options.key ? session.state.steerKeys.get(options.key) : undefined;
    return earlier && { status: "injected", ...earlier };
  };
  const turn = session.service(RunningTurns).on(instanceKey, session);
  if (!turn?.openToSteers) return repeated() ?? { status: "no_turn" };
  const { caller = USER } = options;
  checkAuthority(caller, turn.task);
  if (caller.agent && isWider(turn.mode, caller.agent.mode)) {
    throw new RookeryError("forbidden", `A ${caller.agent.mode} agent can't steer a turn that runs as ${turn.mode}.`);
  }
  const steerable = await turn.backend.steerable(turn);
  const earlier = repeated();
  if (earlier) return earlier;
  if (!turn.openToSteers) return { status: "no_turn" };
  if (!steerable) return { status: "unsupported" };
  const id = session.newId("s");
  session.append({ type: "steer", id, turn: turn.record.id, text, key: options.key });
  const stored = session.journal.synced();
  turn.addSteer({ id, text }, stored);
  await stored;
  return { status: "injected", id, turn: turn.record };
}
