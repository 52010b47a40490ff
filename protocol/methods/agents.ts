import * as z from "zod";
import { flag, inSession, method, text } from "../common.ts";
import { mcpServerConfig, presetName } from "../config.ts";

export const agentMethods = {
  "subagents.resume": method(
    "Lets work go on that waits for an agent's quota: in one session, or in all.",
    { ...inSession, agent: text },
    { resumed: flag },
  ),
  "subagents.install": method(
    "Installs a vendor's agent, or its ACP adapter, into the home, at the version that Rookery is tested with.",
    { agent: presetName, env: z.record(text, text).optional() },
    { package: text, directory: text },
  ),
  "session.set_mcp_servers": method(
    "Gives a session's builtin agents these MCP servers beside the config's. Held in memory only.",
    { ...inSession, servers: z.record(text, mcpServerConfig) },
    { ok: flag },
  ),
};
