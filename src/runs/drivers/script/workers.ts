// What a script's `agent(prompt, options)` means as a task.
import { isAbsolute } from "node:path";
import * as z from "zod";
import {
  handle,
  message,
  optionalBoolean,
  optionalString,
  pool,
  positive,
  string,
} from "../../../../protocol/common.ts";
import { EFFORT_TIERS, type Mode } from "../../../../protocol/enums.ts";
import { messageOf } from "../../../../protocol/errors.ts";
import { nameForPreset } from "../../../agents/agent-types.ts";
import { modeForTools, ownToolNames } from "../../../config/tool-aliases.ts";
import { agentFor } from "../../../core/session/roster.ts";
import { agentForModel, findAgent, hasFileLimits, usableAgent } from "../../../core/session/services.ts";
import { HOST } from "../../../core/state/entries.ts";
import { modeOf, narrower } from "../../../core/state/modes.ts";
import { instanceKey } from "../../../core/state/state.ts";
import { freeHandle } from "../../../core/task/start-task.ts";
import { isUnconfined } from "../../../core/turn/caller.ts";
import type { RunContext, WorkerRequest } from "../../driver.ts";
import type { ScriptDefinition } from "./definition.ts";

/** The one agent type that asks to write by being named. */
export const BUILDER = "builder";

/** Other hosts have tiers beyond ours. */
const EFFORTS = { minimal: "low", xhigh: "high", max: "high" } as Record<string, string>;

export const agentCall = z.strictObject({
  prompt: message,
  label: optionalString,
  phase: string.max(200).optional(),
  schema: z.record(string, z.unknown()).optional(),
  json: optionalBoolean,
  model: optionalString,
  effort: z.enum([...EFFORT_TIERS, ...Object.keys(EFFORTS)]).optional(),
  agent: optionalString,
  agentType: optionalString,
  allowedTools: z.array(string).optional(),
  writes: z.array(string.min(1).refine((path) => !isAbsolute(path), "must be relative")).optional(),
  systemPrompt: optionalString,
  timeoutMs: positive.max(2e9).optional(),
  maxToolCalls: positive.optional(),
  conversationId: handle.optional(),
  isolation: z.literal("worktree").optional(),
  pool: pool.optional(),
});
export type AgentCall = z.output<typeof agentCall>;

/** Undefined for a read-only task. */
export function modeWanted(
  { session, run }: RunContext,
  call: AgentCall,
  definition: ScriptDefinition,
): Mode | undefined {
  const tools = call.allowedTools ?? definition.allowedTools;
  if (tools) return modeForTools(tools);
  if (call.agentType === BUILDER || call.agent === BUILDER) return "full";
  // A preset counts on its planners and reviewers to change nothing, whoever defines them.
  if (definition.preset || modeOf(run.facts, session.state.mode) === "read-only") return undefined;
  const type = findAgent(session.setup, call.agentType ?? call.agent ?? "");
  const needs = type?.needs && narrower(type.needs, type.permissions);
  return needs === "read-only" ? undefined : needs;
}

/** The agent that does the work, and its model. An agent type run on another vendor's agent brings its prompt along. */
export function workerFor({ session }: RunContext, call: AgentCall, definition: ScriptDefinition) {
  const { setup, state } = session;
  const agentType = definition.preset && call.agentType ? nameForPreset(setup, call.agentType) : call.agentType;
  const named = call.agent ?? agentType ?? "general";
  const entry = findAgent(setup, named);
  const hasOwnModel =
    entry?.name !== "general" && (!entry?.basedOn || entry.model !== findAgent(setup, entry.basedOn)?.model);
  // A remote worker may not have the models that this host goes by.
  const usual =
    call.pool || entry?.pool ? undefined : (setup.config.models?.workflow ?? state.instances.get(HOST)?.model);
  const isBound = hasFileLimits(entry) && findAgent(setup, definition.model ?? usual ?? "");
  const fallback = isBound ? undefined : (definition.model ?? usual);
  const { agent, model } = agentForModel(setup, call.model ?? (hasOwnModel ? undefined : fallback), named);
  const type = agentType === undefined || agentType === agent ? undefined : findAgent(setup, agentType);
  if (hasFileLimits(type) && findAgent(setup, agent) !== type)
    throw new Error(`"${agent}" can't be held to the limits in ${type?.file}.`);
  return { agent, model, type: type?.file ? type : undefined, typePrompt: type?.systemPrompt };
}

function handleFrom(label: string | undefined): string | undefined {
  return label?.slice(0, 200).toLowerCase().match(/\w+/g)?.join("-").slice(0, 40);
}

/** A mistake in the script and no fault of one item, so `parallel` and `pipeline` don't turn it into null. */
export class UnknownAgent extends Error {}

function checkKnown({ setup }: RunContext["session"], name: string | undefined): void {
  try {
    if (name && !findAgent(setup, name)) usableAgent(setup, name);
  } catch (error) {
    throw new UnknownAgent(messageOf(error));
  }
}

export function workerRequest(
  context: RunContext,
  call: AgentCall,
  definition: ScriptDefinition,
  { agent: name, model, type, typePrompt }: ReturnType<typeof workerFor>,
): WorkerRequest {
  const { session, run } = context;
  const earlier = session.state.instances.get(instanceKey(name, call.conversationId ?? ""));
  const pool = call.pool ?? earlier?.latest?.facts.options?.pool;
  // A type needn't be usable when another agent does its work, but a typo in its name is still an error.
  for (const named of [call.agentType, pool ? undefined : name]) checkKnown(session, named);
  const agent = agentFor(session, name, { pool: call.pool, handle: call.conversationId });
  const runMode = modeOf(run.facts, session.state.mode);
  const wanted = modeWanted(context, call, definition);
  if (wanted && runMode === "read-only")
    throw new Error("This worker asks to change things, and the run is read-only.");
  const announced = run.parent?.is !== "run" && definition.agents.includes(agent.name);
  if (wanted && runMode !== "full" && isUnconfined(agent) && !announced)
    throw new Error(
      `"${agent.name}" is unconfined, so the outermost script must name it, as a literal or in its args.`,
    );
  const allowed = call.allowedTools ?? definition.allowedTools;
  return {
    agent: agent.name,
    prompt: call.prompt,
    label: call.label,
    instance:
      call.conversationId ??
      (agent.stateful ? freeHandle(session, agent, session.newId("w"), handleFrom(call.label)) : undefined),
    atMost: narrower(wanted ?? "read-only", type?.permissions),
    options: {
      model,
      timeout: call.timeoutMs ? call.timeoutMs / 1000 : session.setup.config.limits.scriptWorkerSeconds,
      schema: call.schema ?? (call.json ? {} : undefined),
      systemPrompt: [typePrompt, call.systemPrompt].filter(Boolean).join("\n\n") || undefined,
      tools: allowed && withHistory(ownToolNames(allowed)),
      writable: call.writes,
      effort: call.effort && (EFFORTS[call.effort] ?? call.effort),
      maxToolCalls: call.maxToolCalls,
      isolation: call.isolation,
      pool: call.pool,
    },
  };
}

/** Other hosts' sub-agents have no tool for git, so permission to read files covers their history too. */
function withHistory(tools: string[]): string[] {
  return tools.includes("read_file") ? [...tools, "git_read"] : tools;
}
