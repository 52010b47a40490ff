import { flag, inSession, method, mode, text } from "../common.ts";

export const agentMethods = {
  "subagents.resume": method(
    "Lets work go on that waits for an agent's quota: in one session, or in all.",
    { ...inSession, agent: text },
    { resumed: flag },
  ),
  "session.agent_token": method(
    "A token with which a model outside the host can delegate in this session, and no more. It ends with the host.",
    { ...inSession, permissions: mode.optional().describe("Narrower than the session's mode.") },
    { token: text, url: text },
  ),
};
