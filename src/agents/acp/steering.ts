import type { InitializeResponse } from "@agentclientprotocol/sdk";
import type { AgentSession } from "./agent-session.ts";

/** `missed`: the agent had just finished. `new_turn`: it had, and is now answering in a turn that no response will end. */
export type Delivery = "delivered" | "missed" | "new_turn";

/** ACP has no steer method, so each agent that can be steered has its own. */
export interface SteeringDialect {
  offeredBy(greeting: InitializeResponse): boolean;
  deliver(session: AgentSession, text: string): Promise<Delivery>;
}

const DIALECTS: SteeringDialect[] = [
  {
    offeredBy: ({ _meta }) => (_meta?.steering as { supported?: unknown } | undefined)?.supported === true,
    async deliver({ process, id }, text) {
      const { outcome } = await process.starting<{ outcome?: string }>("_session/steering", {
        sessionId: id,
        prompt: [{ type: "text", text }],
        _meta: { steering: { idleBehavior: "promptRequired" } },
      });
      return outcome === "injected" ? "delivered" : outcome === "startedNewTurn" ? "new_turn" : "missed";
    },
  },
  {
    offeredBy: ({ agentCapabilities }) => Boolean(agentCapabilities?._meta?.["raven.steer"]),
    async deliver({ process, id }, text) {
      const { status } = await process.starting<{ status?: string }>("_raven/session/steer", { sessionId: id, text });
      return status === "injected" ? "delivered" : "missed";
    },
  },
];

export function dialectOf(greeting: InitializeResponse): SteeringDialect | undefined {
  return DIALECTS.find((dialect) => dialect.offeredBy(greeting));
}
