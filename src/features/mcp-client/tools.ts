// The tools of the MCP servers that a turn may use.
import { messageOf } from "../../../protocol/errors.ts";
import { entryOf, isRecord } from "../../../protocol/objects.ts";
import type { BoundTool } from "../../core/session/backend.ts";
import { findAgent } from "../../core/session/services.ts";
import { lineage } from "../../core/state/state.ts";
import type { RunningTurn } from "../../core/turn/turn.ts";
import { shorten } from "../../tools/tool.ts";
import type { McpTool } from "./connection.ts";
import { toolAction, toolName } from "./naming.ts";
import { type McpServer, McpServers } from "./servers.ts";

const unreachable = new WeakMap<RunningTurn, Set<string>>();

/** An external agent has its own servers, and gets only those named for it. No task gets more than one above it. */
function serversOf({ session, task, agent, options, workdir }: RunningTurn): McpServer[] {
  const own = options.mcpServers ?? {};
  const all = [
    ...new Set([...(agent.kind === "builtin" ? session.service(McpServers).enabled : []), ...Object.keys(own)]),
  ];
  const limits = lineage(task).flatMap((work) =>
    work.is === "task" ? [work.facts.options?.mcps, findAgent(session.setup, work.facts.agent)?.mcps] : [],
  );
  return (options.mcps ?? agent.mcps ?? all)
    .filter((name) => limits.every((names) => names?.includes(name) ?? true))
    .map((name) => ({ name, row: entryOf(own, name), workdir }));
}

function asTool(turn: RunningTurn, server: McpServer, tool: McpTool): BoundTool {
  const name = toolName(server.name, tool.name);
  return {
    name,
    description: tool.description ?? "",
    inputSchema: tool.inputSchema,
    concurrent: false,
    async call(input) {
      const args = isRecord(input) ? input : {};
      const decision = await turn.authorize(toolAction(server.name, tool.name, args, turn.session.setup.secrets));
      if (!decision.allowed) return { ok: false, text: decision.reason };
      const { ok, text, files } = await turn.session.service(McpServers).call(server, tool.name, args, turn.signal);
      const unseen = files?.length && turn.agent.kind !== "builtin" ? "\n[Images and PDFs are not passed on.]" : "";
      return { ok, text: shorten(turn, text) + unseen, files };
    },
  };
}

/** A server that fails costs the turn its tools and one notice, and is not tried again in it. */
export async function mcpToolsFor(turn: RunningTurn): Promise<BoundTool[]> {
  const named = turn.agent.kind === "builtin" ? turn.agent.tools : undefined;
  if (turn.mode === "read-only" || named?.every((name) => !name.startsWith("mcp__"))) return [];
  const failed = unreachable.get(turn) ?? new Set();
  const lists = serversOf(turn)
    .filter(({ name }) => !failed.has(name))
    .map(async (server) => {
      try {
        return (await turn.session.service(McpServers).tools(server)).map((tool) => asTool(turn, server, tool));
      } catch (error) {
        unreachable.set(turn, failed.add(server.name));
        turn.notice(messageOf(error));
        return [];
      }
    });
  return (await Promise.all(lists)).flat();
}
