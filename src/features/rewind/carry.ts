import type { RewindPlan } from "../../../protocol/methods/rewind.ts";
import type { Saved } from "../../agents/acp/agent-session.ts";
import type { Agent } from "../../core/session/backend.ts";
import { findAgent } from "../../core/session/services.ts";
import type { Session } from "../../core/session/session.ts";
import type { Point } from "../../core/state/history.ts";

interface Carry {
  conversation: RewindPlan["conversation"];
  /** For the journal: whether the memory goes along, and what is added to it. */
  entry: { carries: boolean; item?: Saved };
}

/** How the conversation at a point reaches the agent that goes on from it. */
export function carryOf(session: Session, point: Pick<Point, "agent" | "head">, to: Agent | undefined): Carry {
  const isRemote = point.head.turn?.placed !== undefined;
  const from = isRemote || point.head.branch === "briefed" ? undefined : findAgent(session.setup, point.agent);
  if (from?.kind === "builtin" && to?.kind === "builtin") return { conversation: "whole", entry: { carries: true } };
  if (from?.kind === "acp" && from.name === to?.name)
    return { conversation: "native", entry: { carries: true, item: { toFork: true } } };
  return { conversation: "brief", entry: { carries: false } };
}
