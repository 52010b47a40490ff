import { hash } from "node:crypto";
import { join } from "node:path";
import { RookeryError } from "../../protocol/errors.ts";
import type { workflowTools } from "../../protocol/methods/workflow-tool.ts";
import type { ToolArguments } from "../../protocol/methods.ts";
import { writeRecord } from "../../records/record-files.ts";
import { accessFor } from "../core/turn/caller.ts";
import { waitFor } from "../core/turn/wait.ts";
import type { WorkflowArguments, WorkflowPlan } from "../runs/library/format.ts";
import { loadFile } from "../runs/library/library.ts";
import { planFor, planLoaded, startOnce, startPlanned } from "../runs/library/start.ts";
import { findRun, runReport } from "../views/reports.ts";
import { callKey } from "./call-key.ts";
import type { ToolContext, ToolHandlers } from "./tool.ts";

/** The name that its errors give. The paths in it are relative to the workdir, as if it were a file there. */
const INLINE = "inline-script.js";

async function planInline({ session, caller }: ToolContext, script: string, given: WorkflowArguments) {
  const loaded = await loadFile(INLINE, INLINE, script);
  const file = { ...loaded.file, path: join(session.state.workdir, INLINE) };
  const planning = { session, access: accessFor(session, caller, undefined), checkOnly: false, trail: [] };
  const plan = await planLoaded(planning, { ...loaded, file }, given);
  // Whoever is asked to confirm it must be able to read it.
  const directory = session.recordDir(`script-${hash("sha256", script).slice(0, 12)}`);
  writeRecord(directory, { "script.js": script });
  return { ...plan, readAt: join(directory, "script.js") };
}

async function planRequest(request: ToolArguments<"workflow">, context: ToolContext): Promise<WorkflowPlan> {
  const { session, caller } = context;
  const { name = request.workflow, scriptPath, script, task, model, allowedTools, resumeFromRunId } = request;
  const sources = [name, scriptPath, script].filter((each) => each !== undefined).length;
  if (sources > 1 || (!sources && !resumeFromRunId))
    throw new RookeryError("invalid_params", "Give one of name, script and scriptPath.");
  const { definitionOf, withSettings } = await import("../runs/formats/script/plan.ts");
  const editOf = resumeFromRunId === undefined ? undefined : findRun(session, resumeFromRunId);
  const earlier = editOf && definitionOf(session, editOf);
  const given = { input: task, args: request.args ?? (task === undefined ? earlier?.args : undefined) };
  const reference = name ?? scriptPath;
  const plan =
    reference === undefined
      ? await planInline(context, script ?? earlier?.text ?? "", given)
      : await planFor(session, caller, reference, given);
  return withSettings(session, plan, {
    model: model ?? earlier?.model,
    allowedTools: allowedTools ?? earlier?.allowedTools,
    editOf,
  });
}

export const workflowToolHandlers: ToolHandlers<keyof typeof workflowTools> = {
  async workflow(request, context) {
    const { session, caller } = context;
    const { maxConcurrent, maxCostUsd, wait = (request.name ?? request.workflow) !== undefined } = request;
    const key = callKey(caller, request);
    const options = { key, concurrency: maxConcurrent, budget: maxCostUsd ? { usd: maxCostUsd } : undefined };
    const { run, notices } = await startOnce(session, key, async () =>
      startPlanned(session, caller, await planRequest(request, context), options),
    );
    if (!wait) return { run_id: run.id, status: run.status, notices };
    await waitFor(session, caller, run);
    return { ...runReport(session, run), notices };
  },
};
