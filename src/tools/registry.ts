// Hands each turn the tools that its agent, its mode and its place in the tree allow.

import { suggest } from "../../protocol/format/text.ts";
import { type ToolName, tools } from "../../protocol/methods.ts";
import { parseArguments } from "../../protocol/validate.ts";
import type { BuiltinTool } from "../agents/builtin/prefix.ts";
import type { Tool } from "../core/session/backend.ts";
import { isWider, narrower, widest } from "../core/state/modes.ts";
import { callerOfTurn } from "../core/turn/caller.ts";
import type { RunningTurn } from "../core/turn/turn.ts";
import { mcpToolsFor } from "../features/mcp-client/tools.ts";
import { channelTools } from "../runs/formats/steps/channels.ts";
import { isEveryday, isOffered } from "./audience.ts";
import { describeHostTools, guide, guideDefinition } from "./descriptions.ts";
import { hostTools } from "./host-tools.ts";
import { inputSchemaOf } from "./schemas.ts";
import { shorten, type ToolContext, type WorkspaceTool } from "./tool.ts";
import { readingTools } from "./workspace/read.ts";
import { outsideTools } from "./workspace/shell.ts";
import { writingTools } from "./workspace/write.ts";

const workspaceTools = { ...readingTools, ...writingTools, ...outsideTools };
const ALL_NAMES = [...Object.keys(workspaceTools), ...Object.keys(tools)];

const toldOfMissing = new WeakSet<RunningTurn>();

/** All that a change of the session's mode could allow are listed, so that such a change leaves the list as it is. */
function onTurn(turn: RunningTurn, table: Record<string, WorkspaceTool>): Tool[] {
  const ceiling = widest([turn.mode, narrower(turn.instance?.cap ?? "full", turn.agent.permissions)]);
  return Object.entries(table)
    .filter(([, { needs }]) => !isWider(needs, ceiling))
    .map(([name, { description, params, needs, run }]) => ({
      name,
      description,
      inputSchema: inputSchemaOf(params),
      concurrent: needs === "read-only",
      async call(input) {
        if (isWider(needs, turn.mode)) return { ok: false, text: `Not allowed: this task is ${turn.mode}.` };
        const result = await run(parseArguments(params, input), turn);
        const output = typeof result === "string" ? { ok: true, text: result } : result;
        return { ...output, text: shorten(turn, output.text) };
      },
    }));
}

export function callHostTool(name: ToolName, input: unknown, context: ToolContext): Promise<unknown> {
  const handler = hostTools[name] as (args: unknown, context: ToolContext) => Promise<unknown>;
  return handler(parseArguments(tools[name].params, input), context);
}

async function forDelegating(turn: RunningTurn): Promise<BuiltinTool[]> {
  if (turn.task.facts.kind === "node") return [];
  const offered = (Object.keys(tools) as ToolName[]).filter((name) => isOffered(name, turn));
  const isBuiltin = turn.agent.kind === "builtin";
  const inFull = Boolean(turn.options.research || (turn.agent.kind === "builtin" && turn.agent.tools));
  const described = (await describeHostTools(offered, turn, inFull)).map(
    ({ hasChoices, ...tool }): BuiltinTool => ({
      ...tool,
      deferred: isBuiltin && !inFull && !hasChoices && !isEveryday(tool.name, turn),
      concurrent: true,
      async call(input, waitSignal) {
        const context = { session: turn.session, caller: { ...callerOfTurn(turn), waitSignal } };
        return { ok: true, text: shorten(turn, JSON.stringify(await callHostTool(tool.name, input, context))) };
      },
    }),
  );
  if (inFull) return described;
  const call = async (input: unknown) => ({ ok: true, text: await guide(input, offered, turn) });
  return [...described, { ...guideDefinition, concurrent: true, call }];
}

export async function toolsFor(turn: RunningTurn): Promise<Tool[]> {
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
