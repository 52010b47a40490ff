import * as z from "zod";
import {
  boolean,
  budget,
  handle,
  message,
  method,
  mode,
  nodeId,
  optionalBoolean,
  optionalString,
  string,
} from "../common.ts";
import { nodeOptions, spawnOptions } from "../task-options.ts";
import { looseEnds, nodeStatus, runStatus, runSummary, taskReport, terminalOutputs, waits } from "../views.ts";

const input = z.union([string, z.strictObject({ file: string }), z.strictObject({ node: string })], {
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
  subagent: string.describe("A name from the roster."),
  prompt_template: message.describe(
    "The whole task: the agent sees nothing else. Placeholders: {{ ID.output }} and {{ ID.output_path }} for another node's result; {{ inputs.K }} and {{ inputs.K.path }}; {{ ref:PATH }} and {{ ref_path:PATH }} for a file in the working directory.",
  ),
  inputs: z.record(string, input).optional().describe("Named values for the template: text, {file} or {node}."),
};

export const dagNode = z.strictObject({
  id: nodeId.describe("Unique in the session."),
  ...z.object(assignment).partial().shape,
  workflow: string
    .min(1)
    .optional()
    .describe("A saved workflow to run in place of `subagent`. The template is its input."),
  args: z.record(string, z.unknown()).optional().describe("That workflow's arguments. Placeholders work in them."),
  node_summary: optionalString,
  depends_on: z.array(string).optional(),
  ...workerFields,
  skills: z.array(string).optional(),
});
export type DagNode = z.output<typeof dagNode>;

export const runReport = z.object({
  run_id: string,
  status: runStatus,
  waits: waits.optional(),
  task_summary: optionalString,
  error: optionalString,
  result: z.unknown().optional().describe("What a script or a flow returned."),
  caveat: optionalString.describe("What went wrong in a run that still completed."),
  summary: runSummary.optional(),
  terminal_outputs: terminalOutputs.optional(),
  unfinished: z
    .array(z.object({ node: string, status: nodeStatus, task_id: optionalString, error: optionalString }))
    .optional(),
  ...looseEnds,
  notices: z.array(string).optional(),
});
export type RunReport = z.output<typeof runReport>;

/** Each summary is what a model reads when it picks a tool. */
export const delegationTools = {
  spawn: method(
    "Give one bounded task to a sub-agent. It runs in the background and its result arrives by itself in a later message, so end your turn or do other work: don't poll. Set `wait` only when you can't go on without the answer. For several tasks that depend on each other, use run_subagent_dag.",
    {
      ...assignment,
      ...placement,
      task_summary: optionalString.describe("A few words for the user's task list."),
      node_id: nodeId.optional().describe("A name that later tasks can cite, as {{ ID.output }}."),
      wait: optionalBoolean,
      budget: budget.optional().describe("For this task and all that it starts."),
    },
    taskReport.extend({ notices: z.array(string).optional() }).shape,
  ),
  run_subagent_dag: method(
    "Run several sub-agent tasks as a graph. A node starts as soon as those in its `depends_on` have completed, and can cite their output. It runs in the background and its result arrives by itself in a later message: don't poll. Nothing starts unless the whole graph is valid.",
    {
      task_summary: string.describe("A few words for the user's task list."),
      nodes: z.array(dagNode).min(1),
      background: boolean.default(true).describe("false waits for the result."),
      confirm: optionalBoolean.describe("Ask the user before anything runs."),
      verify: optionalBoolean.describe("A model judges each node that doesn't say."),
      permissions: mode.optional().describe("The mode of every node that names none."),
      budget: budget.optional(),
    },
    runReport.shape,
  ),
  dag_status: method(
    "Look at a run's progress, or without `run_id` list the live runs. Use it when the user asks; results arrive without it.",
    { run_id: optionalString },
    { ...runReport.partial().shape, runs: z.array(runReport).optional() },
  ),
  resolve_dag_node: method(
    "Decide on a node that is an `exception`: it replied, but failed its schema, its check or its judge. `continue` sends `message` to the same agent as a correction, twice at most. `abandon` fails the node and skips what depends on it. `replan` ends the run and starts `nodes` in its place; they need new ids, and can cite the old run's completed nodes. The run's result arrives by itself.",
    {
      run_id: string,
      node_id: string,
      decision: z.enum(["continue", "abandon", "replan"]),
      message: optionalString,
      nodes: z.array(dagNode).min(1).optional(),
    },
    { ...runReport.shape, replan_run_id: optionalString },
  ),
  cancel_dag: method(
    "Stop a run and all its running nodes. Finished outputs are kept.",
    { run_id: string },
    runReport.shape,
  ),
};
