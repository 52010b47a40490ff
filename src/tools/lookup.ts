// Many MCP tools would swell each request, so past a limit the model looks up those that it needs.
import * as z from "zod";
import { optionalString } from "../../protocol/common.ts";
import { oneLine } from "../../protocol/format/text.ts";
import { parseArguments } from "../../protocol/validate.ts";
import type { BuiltinTool } from "../agents/builtin/prefix.ts";
import type { BoundTool, Turn } from "../core/session/backend.ts";
import { inputSchemaOf } from "./schemas.ts";
import { shorten } from "./tool.ts";

const MAX_LISTED_TOOLS = 40;
const MAX_LISTED_CHARS = 20_000;
const MAX_DESCRIBED = 5;
const MAX_NAMED = 50;

const params = z.object({ query: optionalString.describe("A few keywords, or a tool's name. Left out: all names.") });

const definitionOf = ({ name, description, inputSchema }: BoundTool) =>
  `${name}: ${description}\nArguments: ${JSON.stringify(inputSchema)}`;

function find(tools: readonly BoundTool[], query = ""): string {
  const exact = tools.find(({ name }) => name === query.trim());
  if (exact) return definitionOf(exact);
  const words = query.toLowerCase().match(/[\p{L}\p{N}]+/gu);
  if (!words) return tools.map(({ name }) => name).join("\n");
  const scored = tools.map((tool) => {
    const [name, description] = [tool.name.toLowerCase(), tool.description.toLowerCase()];
    const score = words.reduce((sum, word) => sum + (name.includes(word) ? 2 : Number(description.includes(word))), 0);
    return { tool, score };
  });
  const found = scored
    .filter(({ score }) => score)
    .sort((a, b) => b.score - a.score)
    .map(({ tool }) => tool);
  if (!found.length) return "No tool matches. Try other words, or leave out the query to see all names.";
  const others = found.slice(MAX_DESCRIBED).map(({ name }) => name);
  const more = others.length > MAX_NAMED ? `, and ${others.length - MAX_NAMED} more` : "";
  const rest = others.length ? [`These match too: ${others.slice(0, MAX_NAMED).join(", ")}${more}`] : [];
  return [...found.slice(0, MAX_DESCRIBED).map(definitionOf), ...rest].join("\n\n");
}

/** `tools` are all that the turn may call, so that a search shows no other. */
export function withLookup(turn: Turn, tools: BuiltinTool[]): BuiltinTool[] {
  const many = new Set(tools.filter(({ name }) => name.startsWith("mcp__")));
  const size = [...many].reduce((sum, tool) => sum + definitionOf(tool).length, 0);
  // An external agent manages its own context.
  if (turn.agent.kind !== "builtin" || (many.size <= MAX_LISTED_TOOLS && size <= MAX_LISTED_CHARS)) return tools;
  const servers = new Set([...many].map(({ name }) => name.split("__")[1]));
  const findTools: BuiltinTool = {
    name: "find_tools",
    description: `Search the tools of these MCP servers, then call one with use_tool: ${oneLine([...servers].join(", "), 1000)}.`,
    inputSchema: inputSchemaOf(params),
    concurrent: true,
    call: async (input) => ({ ok: true, text: shorten(turn, find([...many], parseArguments(params, input).query)) }),
  };
  return [...tools.map((tool) => (many.has(tool) ? { ...tool, deferred: true } : tool)), findTools];
}
