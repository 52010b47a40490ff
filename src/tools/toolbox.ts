// Hands each turn the tools that its agent, its mode and its place in the tree allow.

import type * as z from "zod";
import { type ToolName, tools } from "../../protocol/methods.ts";
import { jsonSchemaOf } from "../../protocol/openrpc.ts";
import { suggest } from "../../protocol/text.ts";
import { parseArguments } from "../../protocol/validate.ts";
import type { Tool } from "../core/backend.ts";
import { callerOfTurn } from "../core/delegation.ts";
import { isWider } from "../core/permissions.ts";
import { usableAgents } from "../core/services.ts";
import type { LiveTurn } from "../core/turn.ts";
import { isOffered } from "./audience.ts";
import { channelTools } from "./channels.ts";
import { hostTools } from "./host-tools.ts";
import { mcpToolsFor } from "./mcp-tools.ts";
import { playbookText } from "./playbooks.ts";
import { shorten, type ToolContext, type WorkspaceTool } from "./tool.ts";
import { outsideTools } from "./workspace/outside.ts";
import { readingTools } from "./workspace/reading.ts";
import { writingTools } from "./workspace/writing.ts";

const workspaceTools = { ...readingTools, ...writingTools, ...outsideTools };
const ALL_NAMES = [...Object.keys(workspaceTools), ...Object.keys(tools)];

const schemas = new Map<z.ZodType, Record<string, unknown>>();
const toldOfMissing = new WeakSet<LiveTurn>();

export function inputSchemaOf(params: z.ZodType): Record<string, unknown> {
  const schema = schemas.getOrInsertComputed(params, () => jsonSchemaOf(params));
  return schema;
}

function rosterText({ session }: Pick<LiveTurn, "session">): string {
  const usable = usableAgents(session.setup);
  return `\n\nThe roster:\n${usable.map(({ name, description, kind }) => `- ${name}: ${description ?? `a ${kind} agent`}`).join("\n")}`;
}

function onTurn(turn: LiveTurn, table: Record<string, WorkspaceTool>): Tool[] {
  return Object.entries(table)
    .filter(([, { needs }]) => !isWider(needs, turn.mode))
    .map(([name, { description, params, needs, run }]) => ({
      name,
      description,
      inputSchema: inputSchemaOf(params),
      concurrent: needs === "read-only",
      async call(input) {
        const result = await run(parseArguments(params, input), turn);
        const output = typeof result === "string" ? { ok: true, text: result } : result;
        return { ...output, text: shorten(turn, output.text) };
      },
    }));
}

export async function describeHostTools(names: ToolName[], reader: Pick<LiveTurn, "session" | "prompt">) {
  const listings: Partial<Record<ToolName, string>> = {
    spawn: rosterText(reader),
    load_playbook: await playbookText(reader),
  };
  return names.map((name) => ({
    name,
    description: tools[name].summary + (listings[name] ?? ""),
    inputSchema: inputSchemaOf(tools[name].params),
  }));
}

export function callHostTool(name: ToolName, input: unknown, context: ToolContext): Promise<unknown> {
  const handler = hostTools[name] as (args: unknown, context: ToolContext) => Promise<unknown>;
  return handler(parseArguments(tools[name].params, input), context);
}

async function forDelegating(turn: LiveTurn): Promise<Tool[]> {
  if (turn.task.facts.kind === "node") return [];
  const offered = (Object.keys(tools) as ToolName[]).filter((name) => isOffered(name, turn));
  return (await describeHostTools(offered, turn)).map((tool) => ({
    ...tool,
    concurrent: true,
    async call(input, patience) {
      const context = { session: turn.session, caller: { ...callerOfTurn(turn), patience } };
      return { ok: true, text: shorten(turn, JSON.stringify(await callHostTool(tool.name, input, context))) };
    },
  }));
}

export async function toolsFor(turn: LiveTurn): Promise<Tool[]> {
  const named = turn.agent.kind === "builtin" ? turn.agent.tools : undefined;
  if (named && !toldOfMissing.has(turn)) {
    toldOfMissing.add(turn);
    for (const name of named)
      if (!ALL_NAMES.includes(name) && !name.startsWith("mcp__"))
        turn.notice(`There is no tool "${name}". ${suggest(name, ALL_NAMES)}`);
  }
  // An outside agent has file and shell tools of its own.
  const own = turn.agent.kind === "builtin" ? onTurn(turn, workspaceTools) : [];
  const channels = onTurn(turn, channelTools(turn));
  const served = named?.every((name) => !name.startsWith("mcp__")) ? [] : await mcpToolsFor(turn);
  return [...own, ...(await forDelegating(turn)), ...served]
    .filter(({ name }) => named?.includes(name) ?? true)
    .concat(channels);
}
