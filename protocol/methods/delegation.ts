import * as z from "zod";
import { budget, flag, handle, message, method, mode, nodeId, optionalFlag, optionalText, text } from "../common.ts";
import { nodeOptions, spawnOptions } from "../task-options.ts";
import { looseEnds, nodeStatus, runStatus, runSummary, taskReport, terminalOutputs, waits } from "../views.ts";

const input = z.union([text, z.strictObject({ file: text }), z.strictObject({ node: text })], {
  error: 'must be a string, {"file": PATH} or {"node": ID}',
});

const placement = {
  instance: handle.optional().describe("A handle. Use an earlier one to go on with that conversation."),
  permissions: mode.optional().describe("Narrows what it may do. Use read-only for reviews and research."),
  ...spawnOptions,
};

/** What a DAG node and a step can both say about their task. */
export const workerFields = { ...placement, ...nodeOptions };
export type WorkerFields = z.output<z.ZodObject<typeof workerFields>>;

const assignment = {
  subagent: text.describe("A name from the roster."),
  prompt_template: message.describe(
    "The whole task: the agent sees nothing else. Placeholders: {{ ID.output }} and {{ ID.output_path }} for another node's result; {{ inputs.K }} and {{ inputs.K.path }}; {{ ref:PATH }} and {{ ref_path:PATH }} for a file in the working directory.",
  ),
  inputs: z.record(text, input).optional().describe("Named values for the template: text, {file} or {node}."),
};

export const dagNode = z.strictObject({
  id: nodeId.describe("Unique in the session."),
  ...z.object(assignment).partial().shape,
  workflow: text
    .min(1)
    .optional()
    .describe("A saved workflow to run in place of `subagent`. The template is its input."),
  args: z.record(text, z.unknown()).optional().describe("That workflow's arguments. Placeholders work in them."),
  node_summary: optionalText,
  depends_on: z.array(text).optional(),
  ...workerFields,
  skills: z.array(text).optional(),
});
export type DagNode = z.output<typeof dagNode>;

export const runReport = z.object({
  run_id: text,
  status: runStatus,
  waits: waits.optional(),
  task_summary: optionalText,
  error: optionalText,
  result: z.unknown().optional().describe("What a script or a flow returned."),
  caveat: optionalText.describe("What went wrong in a run that still completed."),
  summary: runSummary.optional(),
  terminal_outputs: terminalOutputs.optional(),
  unfinished: z
    .array(z.object({ node: text, status: nodeStatus, task_id: optionalText, error: optionalText }))
    .optional(),
  ...looseEnds,
  notices: z.array(text).optional(),
});
export type RunReport = z.output<typeof runReport>;

/** Each summary is what a model reads when it picks a tool. */
export const delegationTools = {
  spawn: method(
    "Give one bounded task to a sub-agent. It runs in the background and its result arrives by itself in a later message, so end your turn or do other work: don't poll. Set `wait` only when you can't go on without the answer. For several tasks that depend on each other, use run_subagent_dag.",
    {
      ...assignment,
      ...placement,
      task_summary: optionalText.describe("A few words for the user's task list."),
      node_id: nodeId.optional().describe("A name that later tasks can cite, as {{ ID.output }}."),
      wait: optionalFlag,
      budget: budget.optional().describe("For this task and all that it starts."),
    },
    taskReport.extend({ notices: z.array(text).optional() }).shape,
  ),
  run_subagent_dag: method(
    "Run several sub-agent tasks as a graph. A node starts as soon as those in its `depends_on` have completed, and can cite their output. It runs in the background and its result arrives by itself in a later message: don't poll. Nothing starts unless the whole graph is valid.",
    {
      task_summary: text.describe("A few words for the user's task list."),
      nodes: z.array(dagNode).min(1),
      background: flag.default(true).describe("false waits for the result."),
      confirm: optionalFlag.describe("Ask the user before anything runs."),
      verify: optionalFlag.describe("A model judges each node that doesn't say."),
      permissions: mode.optional().describe("The mode of every node that names none."),
      budget: budget.optional(),
    },
    runReport.shape,
  ),
  dag_status: method(
    "Look at a run's progress, or without `run_id` list the live runs. Use it when the user asks; results arrive without it.",
    { run_id: optionalText },
    { ...runReport.partial().shape, runs: z.array(runReport).optional() },
  ),
  resolve_dag_node: method(
    "Decide on a node that is an `exception`: it replied, but failed its schema, its check or its judge. `continue` sends `message` to the same agent as a correction, twice at most. `abandon` fails the node and skips what depends on it. `replan` ends the run and starts `nodes` in its place; they need new ids, and can cite the old run's completed nodes. The run's result arrives by itself.",
    {
      run_id: text,
      node_id: text,
      decision: z.enum(["continue", "abandon", "replan"]),
      message: optionalText,
      nodes: z.array(dagNode).min(1).optional(),
    },
    { ...runReport.shape, replan_run_id: optionalText },
  ),
  cancel_dag: method(
    "Stop a run and all its running nodes. Finished outputs are kept.",
    { run_id: text },
    runReport.shape,
  ),
};
