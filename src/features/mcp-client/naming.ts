import { hash } from "node:crypto";
import { redact, type Secret } from "../../config/environment.ts";
import type { Action } from "../../core/state/entries.ts";

/** What model APIs take as a tool's name. */
const MAX_NAME = 64;

export function toolName(server: string, tool: string): string {
  const name = `mcp__${server}__${tool}`;
  const safe = name.replace(/[^\w-]/g, "_");
  if (safe === name && name.length <= MAX_NAME) return name;
  return `${safe.slice(0, MAX_NAME - 7)}_${hash("sha256", name).slice(0, 6)}`;
}

/** A call as the user is asked about it. */
export function toolAction(server: string, tool: string, args: unknown, secrets: readonly Secret[]): Action {
  const shown = redact(JSON.stringify(args), secrets);
  return {
    kind: "tool",
    subject: toolName(server, tool),
    description: `Call ${tool} on the MCP server "${server}" with ${shown}`,
  };
}
