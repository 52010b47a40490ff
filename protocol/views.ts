import * as z from "zod";
import { budget, count, flag, mode, optionalCount, optionalFlag, optionalText, target, text, usage } from "./common.ts";
import { NODE_STATUSES, RECEIPTS, RUN_STATUSES, TASK_STATUSES } from "./enums.ts";

export const nodeStatus = z.enum(NODE_STATUSES);
export const runStatus = z.enum(RUN_STATUSES);
export const taskStatus = z.enum(TASK_STATUSES);
export const seq = count.describe("Subscribe with this as `after_seq` to get all that follows this snapshot.");

export const waiting = z.object({
  reason: z.enum(["slot", "lane", "dependency", "pause", "quota", "retry", "user", "children", "worker", "worktree"]),
  detail: optionalText.describe("The limit, the steps or the provider's own words."),
  until: optionalCount.describe("Epoch ms: when a quota resets, or the next try is due."),
});
export type Waiting = z.output<typeof waiting>;

const waitingGroup = waiting.extend({ count });
export type WaitingGroup = z.output<typeof waitingGroup>;
export const waits = z.array(waitingGroup).describe("What its tasks and steps wait for, at any depth, by reason.");

export const sessionInfo = z.object({
  cwd: text,
  title: text,
  agent: text.nullable().describe("The agent that holds the main conversation."),
  model: text.nullable(),
  permissions: mode,
  budget: budget.optional(),
  usage,
  running: flag,
  notices: z.array(text),
});

export const sessionRow = z.object({
  id: text,
  title: text,
  preview: text,
  message_count: count,
  started_at: count,
  updated_at: count,
  running: flag,
  workdir: text,
  client: optionalText.describe("The program that it belongs to, if it is not the user's own."),
});
export type SessionRow = z.output<typeof sessionRow>;

export const rosterRow = z.object({
  name: text,
  kind: text,
  description: text,
  enabled: flag,
  stateful: flag,
  steerable: flag,
  confined: flag,
  default: flag,
  probe_status: z.enum(["ready", "attention", "missing", "unknown"]),
  probe_detail: text,
  model: optionalText,
});
export type RosterRow = z.output<typeof rosterRow>;

export const instanceView = z.object({
  sessionKey: text,
  agent: text,
  handle: text,
  kind: text,
  status: z.enum(["idle", "running", "completed", "failed", "cancelled", "interrupted"]),
  waiting: waiting.optional().describe("Set if it has a turn to take, and isn't working on it now."),
  error: optionalText.describe("Why its latest task failed."),
  resumable: flag,
  permissions: mode,
  title: optionalText,
  taskId: optionalText,
  runId: optionalText,
  nodeId: optionalText,
  pool: optionalText,
  worker: optionalText.describe("Where its latest turn ran, if not on the host."),
  step: optionalText.describe("The tool that is running now."),
  usage,
  createdAtMs: count,
  updatedAtMs: count,
  turnStartedAtMs: optionalCount,
});
export type InstanceView = z.output<typeof instanceView>;

const toolCalls = z.array(z.object({ id: text, name: text, arguments: text })).optional();

const rowDetails = {
  role: z.enum(["user", "assistant", "tool"]),
  call_id: text.describe("The turn's id."),
  seq: count.describe("Pass as `before` for the page before this row."),
  task_id: text,
  prompt_path: optionalText,
  out_path: optionalText,
  reasoning_content: optionalText,
  tool_calls: toolCalls,
  tool_call_id: optionalText,
  ok: optionalFlag,
  diff: optionalText,
  live: optionalFlag,
  interrupted: optionalFlag,
  error: optionalText,
  notices: z.array(text).optional(),
  wake: optionalFlag.describe("On a user row: the inbox started this turn, not a person."),
  preamble: optionalText.describe("On a user row: the inbox items and handoff block that went with it."),
  steer: optionalFlag,
  steer_id: optionalText,
  receipt: z.enum(RECEIPTS).optional(),
};

export const turnRow = z.object({ ...rowDetails, content: text, at_ms: count });
export type TurnRow = z.output<typeof turnRow>;

export const messageRow = z.object({ ...rowDetails, text, timestamp: text });
export type MessageRow = z.output<typeof messageRow>;

export const worktreeView = z.object({
  branch: text,
  path: text,
  state: z.enum(["open", "unchanged", "merged"]).describe("Only an open one can be merged."),
  files: z.array(text).describe("The first 200 that changed."),
  stat: optionalText,
  problem: optionalText.describe("Why it could not be committed or removed."),
});

export const taskReport = z.object({
  task_id: text,
  agent: text,
  handle: optionalText,
  record_dir: text,
  status: taskStatus,
  waiting: waiting.optional(),
  output: optionalText,
  error: optionalText,
  usage: usage.optional(),
  worktree: worktreeView.extend({ diff_file: optionalText }).optional(),
});
export type TaskReport = z.output<typeof taskReport>;

export const runSummary = z.object({ total: count, completed: count, failed: count, skipped: count, cancelled: count });
export type RunSummary = z.output<typeof runSummary>;

export const terminalOutputs = z.array(z.object({ node: text, text }));

export const nodeFile = z.object({
  node: text,
  status: nodeStatus,
  waiting: waiting.optional(),
  retries: optionalCount.describe("After a provider's refusal, a cut-off or a rejected reply."),
  subagent: text,
  depends_on: z.array(text),
  node_summary: optionalText,
  phase: optionalText,
  task_id: optionalText,
  sub_run_id: optionalText.describe("Set once a node that is a workflow has started."),
  instance: optionalText,
  queued_at: optionalCount,
  started_at: optionalCount,
  ended_at: optionalCount,
  prompt_file: optionalText,
  output_file: optionalText,
  verdict: z.enum(["accomplished", "not_accomplished", "unverified"]).optional(),
  verdict_detail: optionalText,
  error: optionalText,
});
export type NodeFile = z.output<typeof nodeFile>;

export const runRow = z.object({
  id: text,
  session_id: text,
  name: text,
  status: runStatus,
  attempt: count,
  started_at: count,
  ended_at: optionalCount,
  result: z.unknown().optional(),
  caveat: optionalText.describe("What went wrong in a run that still completed."),
  error: optionalText,
});

export const looseEnds = {
  unverified: z.array(z.object({ node: text, reason: optionalText })).optional(),
  branches: z.array(text).optional().describe("Where isolated nodes left their changes."),
};

export const runDetail = z.object({
  run: runRow,
  within: z
    .array(z.object({ run_id: text, name: text }))
    .optional()
    .describe("The runs that a sub-workflow is part of, outermost first."),
  ...runSummary.shape,
  progress: count.describe("From 0 to 1."),
  input_tokens: optionalCount,
  output_tokens: optionalCount,
  cost_usd: optionalCount,
  estimated: usage.shape.estimated,
  unmetered_steps: count,
  ...looseEnds,
});
export type RunDetail = z.output<typeof runDetail>;

export const approvalRequest = z.object({
  approval_id: text,
  conversation_id: text,
  turn_id: optionalText,
  kind: z.enum(["edit", "shell", "network", "tool", "agent"]),
  guarded: optionalFlag.describe("An edit that even the mode `edit` asks about."),
  command: text,
  description: text,
  diff: optionalText,
  origin: z.object({ kind: z.enum(["host", "subagent", "run", "client"]), name: text }),
  target: target.optional(),
  work_ids: z.array(text).describe("The task or run that asks, then each above it."),
});
export type ApprovalRequest = z.output<typeof approvalRequest>;

export const clarifyRequest = z.object({
  request_id: text,
  conversation_id: text,
  question: text,
  choices: z.array(text),
  work_ids: z.array(text).describe("The task or run that asks, then each above it."),
});
export type ClarifyRequest = z.output<typeof clarifyRequest>;

export const openDecision = z.object({
  conversation_id: text,
  id: text.describe("A task, for `task.resolve`; or a run, for `workflow.resume` or `workflow.stop`."),
  is: z.enum(["task", "run"]),
  status: text.describe("`interrupted` or `exception`."),
  label: text,
  speaker: optionalText.describe("Of a task: `host`, an instance or an agent."),
  target: target.optional(),
  node: z.object({ run_id: text, id: text }).optional(),
  error: optionalText,
});
export type OpenDecision = z.output<typeof openDecision>;
