import * as z from "zod";
import {
  boolean,
  budget,
  mode,
  number,
  optionalBoolean,
  optionalNumber,
  optionalString,
  string,
  target,
  usage,
} from "./common.ts";
import { NODE_STATUSES, RECEIPTS, RUN_STATUSES, TASK_STATUSES } from "./enums.ts";

export const nodeStatus = z.enum(NODE_STATUSES);
export const runStatus = z.enum(RUN_STATUSES);
export const taskStatus = z.enum(TASK_STATUSES);
export const seq = number.describe("Subscribe with this as `after_seq` to get all that follows this snapshot.");

export const waiting = z.object({
  reason: z.enum(["slot", "lane", "dependency", "pause", "quota", "retry", "user", "children", "worker", "worktree"]),
  detail: optionalString.describe("The limit, the steps or the provider's own words."),
  until: optionalNumber.describe("Epoch ms: when a quota resets, or the next try is due."),
});
export type Waiting = z.output<typeof waiting>;

const waitingGroup = waiting.extend({ count: number });
export type WaitingGroup = z.output<typeof waitingGroup>;
export const waits = z.array(waitingGroup).describe("What its tasks and steps wait for, at any depth, by reason.");

export const sessionInfo = z.object({
  cwd: string,
  title: string,
  agent: string.nullable().describe("The agent that holds the main conversation."),
  model: string.nullable(),
  permissions: mode,
  budget: budget.optional(),
  usage,
  running: boolean,
  notices: z.array(string),
});

export const sessionRow = z.object({
  id: string,
  title: string,
  preview: string,
  message_count: number,
  started_at: number,
  updated_at: number,
  running: boolean,
  workdir: string,
  client: optionalString.describe("The program that it belongs to, if it is not the user's own."),
});
export type SessionRow = z.output<typeof sessionRow>;

export const rosterRow = z.object({
  name: string,
  kind: string,
  description: string,
  enabled: boolean,
  stateful: boolean,
  steerable: boolean,
  sandboxed: optionalBoolean.describe("Its own process runs in the sandbox."),
  confined: boolean,
  default: boolean,
  probe_status: z.enum(["ready", "attention", "missing", "unknown"]),
  probe_detail: string,
  notes: z.array(string).optional().describe("Where the agent differs from what its file asks for."),
  model: optionalString,
});
export type RosterRow = z.output<typeof rosterRow>;

export const instanceView = z.object({
  sessionKey: string,
  agent: string,
  handle: string,
  kind: string,
  status: z.enum(["idle", "running", "completed", "failed", "cancelled", "interrupted"]),
  waiting: waiting.optional().describe("Set if it has a turn to take, and isn't working on it now."),
  error: optionalString.describe("Why its latest task failed."),
  resumable: boolean,
  permissions: mode,
  title: optionalString,
  taskId: optionalString,
  runId: optionalString,
  nodeId: optionalString,
  pool: optionalString,
  worker: optionalString.describe("Where its latest turn ran, if not on the host."),
  step: optionalString.describe("The tool that is running now."),
  usage,
  createdAtMs: number,
  updatedAtMs: number,
  turnStartedAtMs: optionalNumber,
});
export type InstanceView = z.output<typeof instanceView>;

const toolCalls = z.array(z.object({ id: string, name: string, arguments: string })).optional();

const rowDetails = {
  role: z.enum(["user", "assistant", "tool"]),
  call_id: string.describe("The turn's id."),
  seq: number.describe("Pass as `before` for the page before this row."),
  task_id: string,
  prompt_path: optionalString,
  agent: optionalString.describe("Who took this turn."),
  undone: optionalBoolean.describe("A rewind has taken it out of the conversation."),
  inherited: optionalBoolean.describe("It is from the instance that this one was forked from, or took over from."),
  out_path: optionalString,
  reasoning_content: optionalString,
  tool_calls: toolCalls,
  tool_call_id: optionalString,
  ok: optionalBoolean,
  diff: optionalString,
  live: optionalBoolean,
  interrupted: optionalBoolean,
  error: optionalString,
  notices: z.array(string).optional(),
  wake: optionalBoolean.describe("On a user row: the inbox started this turn, not a person."),
  preamble: optionalString.describe("On a user row: the inbox items and handoff block that went with it."),
  steer: optionalBoolean,
  steer_id: optionalString,
  receipt: z.enum(RECEIPTS).optional(),
};

export const turnRow = z.object({ ...rowDetails, content: string, at_ms: number });
export type TurnRow = z.output<typeof turnRow>;

export const messageRow = z.object({ ...rowDetails, text: string, timestamp: string });
export type MessageRow = z.output<typeof messageRow>;

export const worktreeView = z.object({
  branch: string,
  path: string,
  state: z.enum(["open", "unchanged", "merged", "discarded"]).describe("Only an open one can be merged."),
  files: z.array(string).describe("The first 200 that changed."),
  stat: optionalString,
  problem: optionalString.describe("Why it could not be committed or removed."),
});

export const taskReport = z.object({
  task_id: string,
  agent: string,
  handed_over_from: z.array(string).optional().describe("The agents that had it before, in order."),
  handle: optionalString,
  record_dir: string,
  status: taskStatus,
  waiting: waiting.optional(),
  output: optionalString,
  error: optionalString,
  usage: usage.optional(),
  worktree: worktreeView.extend({ diff_file: optionalString }).optional(),
});
export type TaskReport = z.output<typeof taskReport>;

export const runSummary = z.object({
  total: number,
  completed: number,
  failed: number,
  skipped: number,
  cancelled: number,
});
export type RunSummary = z.output<typeof runSummary>;

export const terminalOutputs = z.array(z.object({ node: string, text: string }));

export const nodeFile = z.object({
  node: string,
  handed_over_from: z.array(string).optional(),
  status: nodeStatus,
  waiting: waiting.optional(),
  retries: optionalNumber.describe("After a provider's refusal, a cut-off or a rejected reply."),
  subagent: string,
  depends_on: z.array(string),
  node_summary: optionalString,
  phase: optionalString,
  task_id: optionalString,
  sub_run_id: optionalString.describe("Set once a node that is a workflow has started."),
  instance: optionalString,
  queued_at: optionalNumber,
  started_at: optionalNumber,
  ended_at: optionalNumber,
  prompt_file: optionalString,
  output_file: optionalString,
  verdict: z.enum(["accomplished", "not_accomplished", "unverified"]).optional(),
  verdict_detail: optionalString,
  error: optionalString,
});
export type NodeFile = z.output<typeof nodeFile>;

export const runRow = z.object({
  id: string,
  session_id: string,
  name: string,
  status: runStatus,
  attempt: number,
  given: optionalString.describe("Its input and arguments, in one line."),
  budget: budget.optional(),
  started_at: number,
  ended_at: optionalNumber,
  result: z.unknown().optional(),
  caveat: optionalString.describe("What went wrong in a run that still completed."),
  error: optionalString,
});

export const looseEnds = {
  unverified: z.array(z.object({ node: string, reason: optionalString })).optional(),
  branches: z.array(string).optional().describe("Where isolated nodes left their changes."),
};

export const runDetail = z.object({
  run: runRow,
  within: z
    .array(z.object({ run_id: string, name: string }))
    .optional()
    .describe("The runs that a sub-workflow is part of, outermost first."),
  ...runSummary.shape,
  progress: number.describe("From 0 to 1."),
  input_tokens: optionalNumber,
  output_tokens: optionalNumber,
  cost_usd: optionalNumber,
  estimated: usage.shape.estimated,
  unmetered_steps: number,
  ...looseEnds,
});
export type RunDetail = z.output<typeof runDetail>;

export const approvalRequest = z.object({
  approval_id: string,
  conversation_id: string,
  turn_id: optionalString,
  kind: z.enum(["edit", "shell", "network", "tool", "agent"]),
  guarded: optionalBoolean.describe("An edit that even the mode `edit` asks about."),
  command: string,
  description: string,
  diff: optionalString,
  origin: z.object({ kind: z.enum(["host", "subagent", "run", "client"]), name: string }),
  target: target.optional(),
  work_ids: z.array(string).describe("The task or run that asks, then each above it."),
});
export type ApprovalRequest = z.output<typeof approvalRequest>;

export const clarifyRequest = z.object({
  request_id: string,
  conversation_id: string,
  question: string,
  choices: z.array(string),
  work_ids: z.array(string).describe("The task or run that asks, then each above it."),
});
export type ClarifyRequest = z.output<typeof clarifyRequest>;

export const openDecision = z.object({
  conversation_id: string,
  id: string.describe("A task, for `task.resolve`; or a run, for `workflow.resume` or `workflow.stop`."),
  is: z.enum(["task", "run"]),
  status: string.describe("`interrupted` or `exception`."),
  label: string,
  speaker: optionalString.describe("Of a task: `host`, an instance or an agent."),
  target: target.optional(),
  node: z.object({ run_id: string, id: string }).optional(),
  error: optionalString,
});
export type OpenDecision = z.output<typeof openDecision>;
