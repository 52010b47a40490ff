// Who asks for work, and so where it hangs in the tree and how much it may do.

import { MODES, type Mode } from "../../../protocol/enums.ts";
import { overLimit, RookeryError } from "../../../protocol/errors.ts";
import type { Agent, Turn } from "../session/backend.ts";
import type { Scope } from "../session/services.ts";
import type { Session } from "../session/session.ts";
import { type Access, type Action, HANDOFF, HOST, type Origin } from "../state/entries.ts";
import { isWider, modeOf, narrower } from "../state/modes.ts";
import { lineage, type Work } from "../state/state.ts";
import { type RunningTurn, RunningTurns } from "./turn.ts";

export interface Caller {
  /** Undefined for the user, who may do anything. */
  agent?: { mode: Mode; access: Access; depth: number };
  /** The turn that is calling, if the caller is one of this session's own. */
  turn?: RunningTurn;
  /** A model in another program, which has no turn here. */
  client?: Pick<Turn, "authorize">;
  /** A child process that no running turn answers for. It may look, but start and stop nothing. */
  stray?: boolean;
  /** Aborts when the turn's agent won't wait for this call any longer. */
  waitSignal?: AbortSignal;
}

export const USER: Caller = {};

export function callerOfTurn(turn: RunningTurn): Caller {
  const { cap, granted, depth } = turn.task.facts;
  const ceiling = cap ? narrower(cap, turn.agent.permissions) : turn.agent.permissions;
  return {
    turn,
    agent: {
      mode: turn.mode,
      access: {
        cap: ceiling,
        granted,
        tools: turn.agent.kind === "builtin" ? turn.agent.tools : turn.task.facts.tools,
      },
      depth,
    },
  };
}

export function callerOfScope(session: Session, scope: Scope): Caller {
  const turns = session.service(RunningTurns);
  const task = session.state.task(scope.task ?? "");
  const turn = task ? turns.byTask.get(task) : turns.on(scope.instance ?? "", session);
  if (turn && !isWider(turn.mode, scope.mode)) return callerOfTurn(turn);
  return {
    stray: true,
    agent: { mode: narrower(scope.mode, session.state.mode), access: { cap: scope.mode }, depth: scope.depth },
  };
}

/** A child's access under its parent's. It throws if the child wants more. */
export function accessUnder(session: Session, parent: Access, wanted: Mode | undefined): Access {
  const limit = modeOf(parent, session.state.mode);
  if (wanted && isWider(wanted, limit)) {
    const choices = MODES.filter((mode) => !isWider(mode, limit)).join(", ");
    throw new RookeryError(
      "config_validation_error",
      `permissions "${wanted}" is wider than "${limit}", and only the user can raise a mode, for the session or a whole run. Choices: ${choices}.`,
    );
  }
  return { cap: wanted ?? parent.cap, granted: parent.granted, tools: parent.tools };
}

export function accessFor(session: Session, caller: Caller, wanted: Mode | undefined): Access {
  if (caller.agent) return accessUnder(session, caller.agent.access, wanted);
  return { cap: wanted, granted: (wanted && isWider(wanted, session.state.mode)) || undefined };
}

export function originFor(session: Session, caller: Caller, wanted?: Mode): Origin {
  const { turn } = caller;
  if (turn?.task.facts.kind === "node") throw new RookeryError("forbidden", "A run's worker can't delegate.");
  if (turn?.options.research?.leaf) throw new RookeryError("forbidden", "This research is too shallow to delegate.");
  if (caller.stray)
    throw new RookeryError("forbidden", "This token stands for no running turn, so it can't start work.");
  const depth = (caller.agent?.depth ?? 0) + 1;
  const { limits } = session.setup.config;
  if (depth > limits.depth) throw overLimit("depth", limits.depth, "Delegation is nested too deep");
  const access = accessFor(session, caller, wanted);
  if (!turn) return { ...access, depth, replyTo: HANDOFF };
  // The host's background work outlives the turn that started it; any other agent's is part of its task.
  if (!turn.isHost) return { ...access, depth, replyTo: turn.taskId, parent: turn.taskId };
  const { id, facts, sponsor } = turn.task;
  return {
    ...access,
    depth,
    replyTo: HOST,
    sponsor: facts.kind === "chat" && (facts.budget || facts.cap) ? id : sponsor?.id,
  };
}

export function isUnconfined(agent: Agent): boolean {
  return !agent.confined && !agent.readOnly;
}

export function checkConfinement(agent: Agent, mode: Mode): void {
  if (!isUnconfined(agent) || narrower(mode, agent.permissions) !== "read-only") return;
  throw new RookeryError(
    "config_validation_error",
    `"${agent.name}" can't be held to read-only. If it never changes anything, set "readOnly": true in its config.`,
  );
}

/** The user and the host may stop anything; any other agent only what lies below it. */
export function checkAuthority(caller: Caller, work: Work): void {
  const { agent, turn } = caller;
  if (!agent || turn?.isHost) return;
  const root = lineage(work).at(-1) ?? work;
  if (turn ? lineage(work.parent).includes(turn.task) : !caller.stray && root.facts.depth > agent.depth) return;
  throw new RookeryError("forbidden", `${work.id} is not this agent's own work.`);
}

/** Throws unless the caller is the user, or its mode or the user allows this. */
export async function requireApproval({ agent, turn, client }: Caller, action: Action, preface = ""): Promise<void> {
  if (!agent) return;
  const decision = await (turn ?? client)?.authorize(action);
  if (decision?.allowed) return;
  const reason = decision?.reason ?? "This token stands for no running turn, so it can't ask for approval.";
  throw new RookeryError("forbidden", preface + reason);
}

/** A model needs the user's approval to start an agent that no mode restrains. */
export function needsGrant(caller: Caller, agents: Iterable<Agent>): boolean {
  return caller.agent !== undefined && caller.agent.mode !== "full" && [...agents].some(isUnconfined);
}

export async function grantUnconfined(caller: Caller, agents: Iterable<Agent>): Promise<void> {
  for (const agent of agents) {
    if (!needsGrant(caller, [agent])) continue;
    const description = `Start "${agent.name}", which Rookery can't hold to a permission mode.`;
    await requireApproval(
      caller,
      { kind: "agent", subject: agent.name, description },
      `"${agent.name}" is unconfined. `,
    );
  }
}
