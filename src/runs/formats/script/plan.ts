import { relative } from "node:path";
import { hasEnded } from "../../../../protocol/enums.ts";
import { RookeryError } from "../../../../protocol/errors.ts";
import { oneLine } from "../../../../protocol/format/text.ts";
import { isRecord } from "../../../../protocol/objects.ts";
import { packageFile } from "../../../../records/package-files.ts";
import { nameForPreset } from "../../../agents/agent-types.ts";
import { modeForTools } from "../../../config/tool-aliases.ts";
import { findAgent, usableAgent } from "../../../core/session/services.ts";
import type { Session } from "../../../core/session/session.ts";
import { widest } from "../../../core/state/modes.ts";
import { nodeStatus, type Run } from "../../../core/state/state.ts";
import { isInside } from "../../../lib/files.ts";
import { BEGINNING, type Beginning, type ScriptDefinition } from "../../drivers/script/definition.ts";
import { BUILDER } from "../../drivers/script/workers.ts";
import type { Invocation, Workflow, WorkflowFile, WorkflowPlan } from "../../library/format.ts";
import { argsSchemaOf, argumentsFor } from "./arguments.ts";
import { readScript, type Script } from "./source.ts";

export type ScriptPlan = WorkflowPlan<ScriptDefinition>;

/** What the `workflow` tool can set for a whole run. */
export interface ScriptSettings {
  model?: string;
  allowedTools?: string[];
  editOf?: Run;
}

function knownAgents({ setup }: Session, names: unknown[]): string[] {
  const named = names.flatMap((name) => (typeof name === "string" && findAgent(setup, name)?.name) || []);
  return [...new Set(named)];
}

function shortPath({ state }: Session, path: string): string {
  const folder = [packageFile("workflows"), state.workdir].find((each) => isInside(each, path));
  return folder ? relative(folder, path) : path;
}

async function plan(file: WorkflowFile, { meta, mentions }: Script, invocation: Invocation): Promise<ScriptPlan> {
  const { session, checkOnly } = invocation;
  const args = await argumentsFor(meta, invocation, checkOnly);
  // One that can't be planned throws when the script reaches it, where the script may catch that.
  const inner = await Promise.all(
    [...mentions.workflows].map((name) => invocation.plan(name, { checkOnly: true }).catch(() => undefined)),
  );
  const isPreset = isInside(packageFile("workflows"), file.path);
  const agents = knownAgents(session, [
    "general",
    session.setup.config.models?.workflow,
    ...[...mentions.agents].map((name) => (isPreset ? nameForPreset(session.setup, name) : name)),
    ...(isRecord(args) ? Object.values(args).flat() : []),
    ...inner.flatMap((each) => each?.agents ?? []),
  ]);
  // A shipped workflow can do nothing without an agent. Say so once, and not for each of its tasks.
  if (isPreset && !checkOnly && agents.every((name) => findAgent(session.setup, name)?.unavailable))
    usableAgent(session.setup, "general");
  const grant = widest([
    modeForTools([...mentions.tools]),
    mentions.agents.has(BUILDER) ? "edit" : undefined,
    ...inner.map((each) => each?.grant),
  ]);
  const definition = {
    file: shortPath(session, file.path),
    text: file.text,
    args,
    agents,
    preset: isPreset || undefined,
  };
  // The script may never reach that call, or may catch its refusal.
  const notices = [...mentions.workers]
    .filter((name) => !findAgent(session.setup, name))
    .map((name) => `There is no agent "${oneLine(name)}", so the run fails if it reaches that worker.`);
  return { driver: "script", label: meta.name, definition, agents, grant, notices };
}

export function parseScript(file: WorkflowFile): Workflow {
  const script = readScript(file.path, file.text);
  const { name, description, args } = script.meta;
  return {
    name,
    description,
    argsSchema: args && argsSchemaOf(args),
    plan: (invocation) => plan(file, script, invocation),
  };
}

export function definitionOf(session: Session, run: Run): ScriptDefinition {
  if (run.facts.driver === "script") return session.read<"run">(run.ref).definition as ScriptDefinition;
  throw new RookeryError("invalid_params", `Run ${run.id} is not a script's.`);
}

function reusableFrom(session: Session, run: Run): ScriptDefinition["reuse"] {
  const earlier = definitionOf(session, run).reuse?.outcomes;
  if (!hasEnded(run)) throw new RookeryError("invalid_params", `Run ${run.id} is ${run.status}. Stop it first.`);
  const outcomes: Record<string, string> = {};
  for (const [key, node] of run.nodes) {
    const id = node.work?.id ?? earlier?.[key];
    if (id && nodeStatus(node) === "completed") outcomes[key] = id;
  }
  const ref = run.values.get(BEGINNING);
  return { outcomes, beginning: ref === undefined ? undefined : (session.read<"run.value">(ref).value as Beginning) };
}

export function withSettings(session: Session, given: WorkflowPlan, settings: ScriptSettings): WorkflowPlan {
  const { model, allowedTools, editOf } = settings;
  if (!model && !allowedTools && !editOf) return given;
  if (given.driver !== "script")
    throw new RookeryError("invalid_params", "model, allowedTools and resumeFromRunId are for scripts only.");
  const agents = knownAgents(session, [model, ...(given.agents ?? [])]);
  const reuse = editOf && reusableFrom(session, editOf);
  return {
    ...given,
    agents,
    grant: widest([given.grant, modeForTools(allowedTools)]),
    definition: { ...(given as ScriptPlan).definition, model, allowedTools, agents, reuse },
  };
}
