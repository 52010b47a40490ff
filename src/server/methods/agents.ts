import { RookeryError } from "../../../protocol/errors.ts";
import type { agentMethods } from "../../../protocol/methods/agents.ts";
import { Quotas } from "../../core/quotas.ts";
import { findAgent } from "../../core/services.ts";
import type { Handlers } from "../request.ts";

export const agentHandlers: Handlers<keyof typeof agentMethods> = {
  "subagents.resume"(params, { sessionsInView }) {
    const resumed = sessionsInView.filter((session) => {
      const agent = findAgent(session.setup, params.agent);
      return agent && session.part(Quotas).resume(agent);
    });
    return { resumed: resumed.length > 0 };
  },

  "session.agent_token"({ permissions }, { session }) {
    const scope = { sessionId: session.id, mode: permissions ?? session.state.mode, depth: 0 };
    const { ROOKERY_TOKEN: token, ROOKERY_URL: url } = session.services.credentials(scope);
    if (token && url) return { token, url };
    throw new RookeryError("invalid_params", "This host doesn't listen, so a token would open nothing.");
  },
};
