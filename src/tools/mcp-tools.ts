// The tools of the MCP servers that a turn may use.
import { createHash } from "node:crypto";
import { messageOf } from "../../protocol/errors.ts";
import { cut } from "../../protocol/text.ts";
import { isRecord } from "../../protocol/validate.ts";
import type { Tool } from "../core/backend.ts";
import type { McpTool } from "../core/mcp/connection.ts";
import { type McpServer, McpServers } from "../core/mcp/servers.ts";
import { findAgent } from "../core/services.ts";
import { lineage } from "../core/state.ts";
import type { LiveTurn } from "../core/turn.ts";
import { shorten } from "./tool.ts";

/** What model APIs take as a tool's name. */
const LONGEST_NAME = 64;
const LONGEST_INPUT_SHOWN = 20_000;

const unreachable = new WeakMap<LiveTurn, Set<string>>();

function toolName(server: string, tool: string): string {
  const name = `mcp__${server}__${tool}`;
  const safe = name.replace(/[^\w-]/g, "_");
  if (safe === name && name.length <= LONGEST_NAME) return name;
  return `${safe.slice(0, LONGEST_NAME - 7)}_${createHash("sha256").update(name).digest("hex").slice(0, 6)}`;
}

/** An outside agent has its own servers, and gets only those named for it. No task gets more than one above it. */
function serversOf({ session, task, agent, options, config, workdir }: LiveTurn): McpServer[] {
  const own = options.mcpServers ?? {};
  const all = Object.keys({ ...(agent.kind === "builtin" ? config.mcpServers : {}), ...own });
  const limits = lineage(task).flatMap((work) =>
    work.is === "task" ? [work.facts.options?.mcps, findAgent(session.setup, work.facts.agent)?.mcps] : [],
  );
  return (options.mcps ?? agent.mcps ?? all)
    .filter((name) => limits.every((names) => names?.includes(name) ?? true))
    .map((name) => ({ name, row: Object.hasOwn(own, name) ? own[name] : undefined, workdir }));
}

function asTool(turn: LiveTurn, server: McpServer, tool: McpTool): Tool {
  const name = toolName(server.name, tool.name);
  return {
    name,
    description: tool.description ?? "",
    inputSchema: tool.inputSchema,
    concurrent: false,
    async call(input) {
      const args = isRecord(input) ? input : {};
      const description = `Call ${tool.name} on the MCP server "${server.name}" with ${cut(turn.redact(JSON.stringify(args)), LONGEST_INPUT_SHOWN)}`;
      const decision = await turn.authorize({ kind: "tool", subject: name, description });
      if (!decision.allowed) return { ok: false, text: decision.reason };
      const { ok, text } = await turn.session.part(McpServers).call(server, tool.name, args, turn.signal);
      return { ok, text: shorten(turn, text) };
    },
  };
}

/** A server that fails costs the turn its tools and one notice, and is not tried again in it. */
export async function mcpToolsFor(turn: LiveTurn): Promise<Tool[]> {
  if (turn.mode === "read-only") return [];
  const failed = unreachable.get(turn) ?? new Set();
  const lists = serversOf(turn)
    .filter(({ name }) => !failed.has(name))
    .map(async (server) => {
      try {
        return (await turn.session.part(McpServers).tools(server)).map((tool) => asTool(turn, server, tool));
      } catch (error) {
        unreachable.set(turn, failed.add(server.name));
        turn.notice(messageOf(error));
        return [];
      }
    });
  return (await Promise.all(lists)).flat();
}
