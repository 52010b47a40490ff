import * as z from "zod";
import { boolean, inSession, method, string } from "../common.ts";
import { mcpServerConfig, presetName } from "../config.ts";

export const agentMethods = {
  "subagents.resume": method(
    "Lets work go on that waits for an agent's quota: in one session, or in all.",
    { ...inSession, agent: string },
    { resumed: boolean },
  ),
  "subagents.install": method(
    "Installs a vendor's agent, or its ACP adapter, into the home, at the version that Rookery is tested with.",
    { agent: presetName, env: z.record(string, string).optional() },
    { package: string, directory: string },
  ),
  "session.set_mcp_servers": method(
    "Gives a session's builtin agents these MCP servers beside the config's. Held in memory only.",
    { ...inSession, servers: z.record(string, mcpServerConfig) },
    { ok: boolean },
  ),
};
