// Hands each turn the tools that its agent, its mode and its place in the tree allow.

import type { Mode } from "../../protocol/enums.ts";
import { suggest } from "../../protocol/format/text.ts";
import { parseArguments } from "../../protocol/validate.ts";
import type { BuiltinTool } from "../agents/builtin/prefix.ts";
import type { ToolOutput } from "../core/session/backend.ts";
import { runHooks } from "../core/session/hooks.ts";
import { isWider, narrower, widest } from "../core/state/modes.ts";
import { callerOfTurn } from "../core/turn/caller.ts";
import { expectsSandbox } from "../core/turn/command.ts";
import type { RunningTurn } from "../core/turn/turn.ts";
import { channelTools } from "./channels.ts";
import { describeTool, guide, guideDefinition } from "./descriptions.ts";
import { withLookup } from "./lookup.ts";
import { shorten, type Tool, type ToolProvider } from "./tool.ts";
import { backgroundTools } from "./workspace/background.ts";
import { planTools } from "./workspace/plan.ts";
import { readingTools } from "./workspace/read.ts";
import { shellAndWebTools } from "./workspace/shell.ts";
import { searchTools } from "./workspace/web-search.ts";
import { writingTools } from "./workspace/write.ts";

const WORKSPACE_TOOLS = Object.entries({
  ...readingTools,
  ...writingTools,
  ...shellAndWebTools,
  ...backgroundTools,
  ...searchTools,
  ...planTools,
});

const toldOfMissing = new WeakSet<RunningTurn>();

const fitsMode = (turn: RunningTurn, { needs, sandboxed }: Tool, mode: Mode) =>
  !needs || !isWider(needs, mode) || (sandboxed && expectsSandbox(turn));

async function bind(turn: RunningTurn, [name, tool]: [string, Tool], inFull: boolean): Promise<BuiltinTool> {
  const { needs } = tool;
  const { hasChoices, ...definition } = await describeTool(name, tool, turn, inFull);
  return {
    ...definition,
    deferred: turn.agent.kind === "builtin" && !(inFull || hasChoices || (tool.listedFor?.(turn) ?? needs)),
    concurrent: !needs || needs === "read-only",
    async call(input, waitSignal) {
      if (!fitsMode(turn, tool, turn.mode)) return { ok: false, text: `Not allowed: this task is ${turn.mode}.` };
      if (needs) await runHooks(turn.session.services.hooks, (hooks) => hooks.beforeTool?.(turn.session, turn.task));
      const caller = { ...callerOfTurn(turn), waitSignal };
      const result = await tool.run(parseArguments(tool.params, input), { session: turn.session, caller });
      const reply = needs ? (result as string | ToolOutput) : JSON.stringify(result);
      const output = typeof reply === "string" ? { ok: true, text: reply } : reply;
      return { ...output, text: shorten(turn, output.text) };
    },
  };
}

export async function toolsFor(
  turn: RunningTurn,
  registry: ReadonlyMap<string, Tool>,
  features: readonly ToolProvider[],
): Promise<BuiltinTool[]> {
  const { agent } = turn;
  const all = [...WORKSPACE_TOOLS, ...registry];
  const named = agent.kind === "builtin" ? agent.tools : undefined;
  if (named && !toldOfMissing.has(turn)) {
    toldOfMissing.add(turn);
    const names = all.map(([name]) => name);
    for (const name of named)
      if (!names.includes(name) && !name.startsWith("mcp__") && name !== "skill")
        turn.notice(`There is no tool "${name}". ${suggest(name, names)}`);
  }
  const only = features.map((feature) => feature.onlyTools?.(turn)).find(Boolean);
  const inFull = Boolean(only ?? named);
  const delegates = turn.task.facts.kind !== "node";
  // All that a change of the session's mode could allow are listed, so that such a change leaves the list as it is.
  const ceiling = widest([turn.mode, narrower(turn.instance?.cap ?? "full", agent.permissions)]);
  const offered = all.filter(([name, tool]) => {
    const { needs, offeredTo } = tool;
    // An external agent has file and shell tools of its own.
    const canUse = needs
      ? agent.kind === "builtin" && fitsMode(turn, tool, ceiling)
      : delegates && (only?.includes(name) ?? true);
    return canUse && (named?.includes(tool.comesWith ?? name) ?? offeredTo?.(turn) ?? true);
  });
  const bindAll = (tools: [string, Tool][]) => Promise.all(tools.map((entry) => bind(turn, entry, inFull)));
  const tools = await bindAll(offered);
  if (delegates && !inFull) {
    const guided = new Map(offered.filter(([, { needs, listedFor }]) => !needs || listedFor));
    const call = async (input: unknown) => ({ ok: true, text: await guide(input, guided, turn) });
    tools.push({ ...guideDefinition, concurrent: true, call });
  }
  const added = (await Promise.all(features.map((feature) => feature.turnTools?.(turn) ?? []))).flat();
  const channels = await bindAll(Object.entries(channelTools(turn)));
  const bound = [...tools, ...added.filter(({ name }) => named?.includes(name) ?? true), ...channels];
  return withLookup(
    turn,
    features.reduce((list, feature) => feature.wrapTools?.(turn, list) ?? list, bound),
  );
}
