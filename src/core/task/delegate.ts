import type { Budget } from "../../../protocol/common.ts";
import type { Mode } from "../../../protocol/enums.ts";
import type { Session } from "../session/session.ts";
import { unenforceable } from "../state/budgets.ts";
import { HANDOFF, HOST, type Origin } from "../state/entries.ts";
import { modeOf, narrower } from "../state/modes.ts";
import { instanceKey, type Task, type TurnRecord } from "../state/state.ts";
import { accessFor, type Caller, checkConfinement, grantUnconfined, needsGrant, originFor } from "../turn/caller.ts";
import { steer } from "../turn/steering.ts";
import { refuseCycle } from "../turn/wait.ts";
import { checkMessageSize, startTask, type TaskRequest } from "./start-task.ts";

export interface Delegation extends Pick<TaskRequest, "agent" | "prompt" | "handle" | "label" | "options"> {
  /** The mode asked for. It is refused if the caller may not give it. */
  permissions?: Mode;
  /** Narrows the mode without a refusal. */
  atMost?: Mode;
  budget?: Budget;
  /** The name that later templates cite it by. */
  node?: string;
  /** From the user, this is a turn of their own conversation with the instance. */
  chat?: boolean;
  /** It goes into the instance's running turn, if that can be steered. */
  steer?: boolean;
  /** The caller will wait for it. */
  awaited?: boolean;
}

export interface Delegated {
  task: Task;
  /** Set if the prompt went into the running turn of `task`. */
  steered?: { id: string; turn: TurnRecord };
  notSteered?: "no_turn" | "unsupported";
  notices: string[];
}

function repeated({ state }: Session, key = ""): Delegated | undefined {
  const steered = state.steerKeys.get(key);
  const task = steered?.turn.task ?? state.keys.get(key);
  return task?.is === "task" ? { task, steered, notices: [] } : undefined;
}

function originOf(session: Session, caller: Caller, { chat, handle, permissions, atMost }: Delegation): Origin {
  if (chat && !caller.agent)
    return { ...accessFor(session, caller, permissions), depth: 0, replyTo: handle === HOST ? undefined : HANDOFF };
  const origin = originFor(session, caller, permissions);
  return atMost ? { ...origin, cap: narrower(atMost, origin.cap) } : origin;
}

/**
 * How a person or an agent gives a prompt to an agent, new or old. The same `key` gives the same task back.
 * `prepare` checks the request against the session, and runs again if the user had to be asked meanwhile.
 */
export async function delegate(
  session: Session,
  caller: Caller,
  key: string | undefined,
  prepare: () => Delegation,
): Promise<Delegated> {
  let earlier = repeated(session, key);
  if (earlier) return earlier;
  let request = prepare();
  // Nobody is asked to approve what would be refused.
  checkConfinement(request.agent, modeOf(originOf(session, caller, request), session.state.mode));
  if (needsGrant(caller, [request.agent])) request = await grantUnconfined(caller, [request.agent]).then(prepare);
  const { agent, handle, prompt, label, options, budget, node } = request;
  const lane = handle === undefined ? undefined : instanceKey(agent.name, handle);
  let notSteered: Delegated["notSteered"];
  if (lane && request.steer) {
    checkMessageSize(session, prompt, "The message");
    const steered = await steer(session, lane, prompt, { key, caller });
    if (steered.status === "injected") return { task: steered.turn.task, steered, notices: [] };
    notSteered = steered.status;
  }
  earlier = repeated(session, key);
  if (earlier) return earlier;
  if (lane && request.awaited) refuseCycle(session, caller, [lane]);
  const origin = { ...originOf(session, caller, request), key, node, budget };
  const kind = origin.depth ? "spawn" : "chat";
  const task = startTask(session, { kind, agent, handle, prompt, label, options, origin });
  return { task, notSteered, notices: unenforceable([budget, session.state.budget], agent) };
}
