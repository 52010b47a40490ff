import * as z from "zod";
import {
  budget,
  flag,
  handle,
  message,
  method,
  mode,
  nodeId,
  optionalFlag,
  optionalText,
  pool,
  text,
} from "../common.ts";
import { nodeStatus, runStatus, runSummary, taskReport, terminalOutputs } from "../views.ts";

const input = z.union([text, z.strictObject({ file: text }), z.strictObject({ node: text })], {
  error: 'must be a string, {"file": PATH} or {"node": ID}',
});

const assignment = {
  subagent: text.describe("A name from the roster."),
  prompt_template: message.describe(
    "The whole task: the agent sees nothing else. Placeholders: {{ ID.output }} and {{ ID.output_path }} for another node's result; {{ inputs.K }} and {{ inputs.K.path }}; {{ ref:PATH }} and {{ ref_path:PATH }} for a file in the working directory.",
  ),
  inputs: z.record(text, input).optional().describe("Named values for the template: text, {file} or {node}."),
  instance: handle.optional().describe("A handle. Use an earlier one to go on with that conversation."),
  permissions: mode.optional().describe("Narrows what it may do. Use read-only for reviews and research."),
  model: optionalText,
  isolation: z
    .literal("worktree")
    .optional()
    .describe("Works on a git branch of its own. Use it for edits made in parallel."),
  pool: pool.optional().describe("Run it on another machine, on a worker of this pool. Only if the user names one."),
  timeout: z.number().positive().max(2_000_000).optional().describe("Seconds of work before it is stopped."),
};

const dagNode = z.strictObject({
  id: nodeId.describe("Unique in the session."),
  ...assignment,
  node_summary: optionalText,
  depends_on: z.array(text).optional(),
  mcps: z.array(text).optional(),
  skills: z.array(text).optional(),
});
export type DagNode = z.output<typeof dagNode>;

export const runReport = z.object({
  run_id: text,
  status: runStatus,
  task_summary: optionalText,
  error: optionalText,
  result: z.unknown().optional().describe("What a script or a flow returned."),
  caveat: optionalText.describe("What went wrong in a run that still completed."),
  summary: runSummary.optional(),
  terminal_outputs: terminalOutputs.optional(),
  unfinished: z
    .array(z.object({ node: text, status: nodeStatus, task_id: optionalText, error: optionalText }))
    .optional(),
  branches: z.array(text).optional().describe("Where isolated nodes left their changes."),
  notices: z.array(text).optional(),
});
export type RunReport = z.output<typeof runReport>;

/** Each summary is what a model reads when it picks a tool. */
export const delegationTools = {
  spawn: method(
    "Give one bounded task to a sub-agent. It runs in the background and its result arrives by itself in a later message, so end your turn or do other work: don't poll. Set `wait` only when you can't go on without the answer. For several tasks that depend on each other, use run_subagent_dag.",
    {
      ...assignment,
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
  cancel_dag: method(
    "Stop a run and all its running nodes. Finished outputs are kept.",
    { run_id: text },
    runReport.shape,
  ),
};
