import type { InitializeResponse } from "@agentclientprotocol/sdk";
import type { Preset } from "../vendors/preset.ts";
import type { AgentSession } from "./agent-session.ts";

/** `missed`: the agent had just finished. `new_turn`: it had, and is now answering in a turn that no response will end. */
export type Delivery = "delivered" | "missed" | "new_turn";

/** ACP has no steer method, so each agent that can be steered has its own. */
export interface SteeringDialect {
  offeredBy(greeting: InitializeResponse, preset: Preset | undefined): boolean;
  /** `overlap` sends a prompt beside the running one. The turn then waits for both. */
  deliver(session: AgentSession, text: string, overlap: (text: string) => void): Promise<Delivery>;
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
  {
    offeredBy: (_greeting, preset) => preset?.steering === "second-prompt",
    async deliver(_session, text, overlap) {
      overlap(text);
      return "delivered";
    },
  },
  {
    // The steer stays pending, and the agent comes for it after its next batch of tools.
    offeredBy: (_greeting, preset) => preset?.steering === "drain",
    deliver: async () => "missed",
  },
];

export function dialectOf(greeting: InitializeResponse, preset: Preset | undefined): SteeringDialect | undefined {
  return DIALECTS.find((dialect) => dialect.offeredBy(greeting, preset));
}
