import * as z from "zod";
import { count, flag, optionalText, target, text, usage } from "./common.ts";
import { RECEIPTS } from "./enums.ts";
import { progressEvents } from "./progress.ts";
import { approvalRequest, clarifyRequest, nodeFile, nodeStatus, runStatus, runSummary, taskStatus } from "./views.ts";

/** `target` is left out for the host. For a stateless agent its handle is the task's id. */
const ofTurn = { turn_id: text, target: target.optional() };
const nodes = z.array(z.object({ id: text, subagent: text, depends_on: z.array(text), node_summary: text }));

export const events = {
  ...progressEvents,
  "message.start": z.object({ ...ofTurn, task_id: text, content: text, preamble: optionalText }),
  "message.injected": z.object({ ...ofTurn, steer_id: text, content: text }),
  "message.receipt": z.object({ ...ofTurn, steer_id: text, receipt: z.enum(RECEIPTS) }),
  "token.delta": z.object({ ...ofTurn, text }),
  "thinking.delta": z.object({ ...ofTurn, text }),
  /** A reply broke off: drop this many UTF-16 code units from the end of the turn's text and of its thinking. */
  "message.retracted": z.object({ ...ofTurn, text_length: z.int(), thinking_length: z.int() }),
  "tool.start": z.object({ ...ofTurn, tool_call_id: text, name: text, arguments: z.unknown() }),
  "tool.complete": z.object({
    ...ofTurn,
    tool_call_id: text,
    ok: flag,
    result_preview: text,
    truncated: flag,
    diff: optionalText,
  }),
  "message.complete": z.object({
    ...ofTurn,
    usage: z
      .object({ prompt_tokens: count, completion_tokens: count, total_tokens: count, estimated: usage.shape.estimated })
      .optional(),
    duration_ms: count,
  }),
  error: z.object({ ...ofTurn, code: count, message: text, detail: text, reason: text }),
  notice: z.object({ text, turn_id: optionalText, run_id: optionalText, target: target.optional() }),
  "turn.started": z.object({ ...ofTurn, delegated: z.object({ kind: text, label: text, status: text }) }),
  "session.updated": z.object({}),
  "feature.updated": z.object({ feature: text.describe("`campaign` or `schedule`."), id: text }),
  "instance.updated": z.object({ target }),
  "subagent.status": z.object({
    task_id: text,
    agent: text,
    label: text,
    status: taskStatus,
    instance: optionalText,
    error: optionalText,
  }),
  "task.ended": z.object({ task_id: text, status: taskStatus }),
  "subagent.delivered": z.object({
    kind: text,
    label: text,
    status: text,
    task_id: optionalText,
    run_id: optionalText,
  }),
  "dag.run_started": z.object({ run_id: text, task_summary: text, nodes }),
  "dag.nodes_added": z.object({ run_id: text, nodes }),
  "dag.node_updated": z.object({
    run_id: text,
    node: text,
    status: nodeStatus,
    task_id: optionalText,
    instance: optionalText,
    error: optionalText,
  }),
  "dag.node_stalled": z.object({ run_id: text, node: text, quiet_ms: count }),
  "dag.run_updated": z.object({ run_id: text, status: runStatus }),
  "dag.run_replanned": z.object({ run_id: text, replan_run_id: text }),
  "dag.run_completed": z.object({
    run_id: text,
    status: runStatus,
    dir: text,
    summary: runSummary,
    files: z.array(nodeFile),
    error: optionalText,
  }),
};

export type EventType = keyof typeof events;
export type Payload<Type extends EventType> = z.output<(typeof events)[Type]>;
export type EventBody = { [Type in EventType]: { type: Type; payload: Payload<Type> } }[EventType];
export type SessionEvent = EventBody & { seq: number };

/** Notifications of their own, beside `event`. */
export const questionNotices = {
  "approval.request": approvalRequest,
  "approval.closed": z.object({ approval_id: text, conversation_id: text, reason: text }),
  "clarify.request": clarifyRequest,
  "clarify.closed": z.object({ request_id: text, conversation_id: text, reason: text }),
};

type QuestionNotices = typeof questionNotices;
export type QuestionNotice = {
  [Name in keyof QuestionNotices]: { method: Name; params: z.output<QuestionNotices[Name]> };
}[keyof QuestionNotices];

export type Notification =
  QuestionNotice | { method: "event"; params: { subscription_id: string; event: SessionEvent } };
