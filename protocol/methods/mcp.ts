import * as z from "zod";
import { boolean, method, number, optionalString, string } from "../common.ts";
import { inPlace } from "./system.ts";

const server = z.object({
  name: string,
  status: z.enum(["ready", "failed", "disabled"]),
  tools: number.optional(),
  problem: optionalString,
});

export const mcpMethods = {
  "mcp.list": method("Starts each MCP server, to see if it answers.", inPlace, { servers: z.array(server) }),
  "mcp.login": method(
    "Begins an OAuth sign-in to an MCP server. Open `url` in a browser on the host's machine within five minutes.",
    { ...inPlace, name: string },
    { url: string },
  ),
  "mcp.wait_login": method("Waits for a sign-in's end.", { name: string }, { ok: boolean, problem: optionalString }),
  "mcp.logout": method("Deletes an MCP server's tokens.", { ...inPlace, name: string }, { ok: boolean }),
};
