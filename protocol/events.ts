import * as z from "zod";
import { boolean, number, optionalString, string, target, usage } from "./common.ts";
import { RECEIPTS } from "./enums.ts";
import { progressEvents } from "./progress.ts";
import { approvalRequest, clarifyRequest, nodeFile, nodeStatus, runStatus, runSummary, taskStatus } from "./views.ts";

/** `target` is left out for the host. For a stateless agent its handle is the task's id. */
const ofTurn = { turn_id: string, target: target.optional() };
const nodes = z.array(z.object({ id: string, subagent: string, depends_on: z.array(string), node_summary: string }));

export const events = {
  ...progressEvents,
  "message.start": z.object({ ...ofTurn, task_id: string, content: string, preamble: optionalString }),
  "message.injected": z.object({ ...ofTurn, steer_id: string, content: string }),
  "message.receipt": z.object({ ...ofTurn, steer_id: string, receipt: z.enum(RECEIPTS) }),
  "token.delta": z.object({ ...ofTurn, text: string }),
  "thinking.delta": z.object({ ...ofTurn, text: string }),
  /** A reply broke off: drop this many UTF-16 code units from the end of the turn's text and of its thinking. */
  "message.retracted": z.object({ ...ofTurn, text_length: z.int(), thinking_length: z.int() }),
  "tool.start": z.object({ ...ofTurn, tool_call_id: string, name: string, arguments: z.unknown() }),
  "tool.complete": z.object({
    ...ofTurn,
    tool_call_id: string,
    ok: boolean,
    result_preview: string,
    truncated: boolean,
    diff: optionalString,
  }),
  "message.complete": z.object({
    ...ofTurn,
    usage: z
      .object({
        prompt_tokens: number,
        completion_tokens: number,
        total_tokens: number,
        estimated: usage.shape.estimated,
      })
      .optional(),
    duration_ms: number,
  }),
  error: z.object({ ...ofTurn, code: number, message: string, detail: string, reason: string }),
  notice: z.object({ text: string, turn_id: optionalString, run_id: optionalString, target: target.optional() }),
  "turn.started": z.object({ ...ofTurn, delegated: z.object({ kind: string, label: string, status: string }) }),
  /** Read its history again: some turns are undone, or are so no longer. */
  "conversation.rewound": z.object({ ...ofTurn, checkpoint: string }),
  "session.updated": z.object({}),
  "feature.updated": z.object({ feature: string.describe("`campaign` or `schedule`."), id: string }),
  "instance.updated": z.object({ target }),
  "subagent.status": z.object({
    task_id: string,
    agent: string,
    label: string,
    status: taskStatus,
    instance: optionalString,
    error: optionalString,
  }),
  "task.ended": z.object({ task_id: string, status: taskStatus }),
  "subagent.delivered": z.object({
    kind: string,
    label: string,
    status: string,
    task_id: optionalString,
    run_id: optionalString,
  }),
  "dag.run_started": z.object({ run_id: string, task_summary: string, nodes }),
  "dag.nodes_added": z.object({ run_id: string, nodes }),
  "dag.node_updated": z.object({
    run_id: string,
    node: string,
    status: nodeStatus,
    task_id: optionalString,
    instance: optionalString,
    error: optionalString,
  }),
  "dag.node_stalled": z.object({ run_id: string, node: string, quiet_ms: number }),
  "dag.run_updated": z.object({ run_id: string, status: runStatus }),
  "dag.run_replanned": z.object({ run_id: string, replan_run_id: string }),
  "dag.run_completed": z.object({
    run_id: string,
    status: runStatus,
    dir: string,
    summary: runSummary,
    files: z.array(nodeFile),
    error: optionalString,
  }),
};

export type EventType = keyof typeof events;
export type Payload<Type extends EventType> = z.output<(typeof events)[Type]>;
export type EventBody = { [Type in EventType]: { type: Type; payload: Payload<Type> } }[EventType];
export type SessionEvent = EventBody & { seq: number };

/** Notifications of their own, beside `event`. */
export const questionNotices = {
  "approval.request": approvalRequest,
  "approval.closed": z.object({ approval_id: string, conversation_id: string, reason: string }),
  "clarify.request": clarifyRequest,
  "clarify.closed": z.object({ request_id: string, conversation_id: string, reason: string }),
};

type QuestionNotices = typeof questionNotices;
export type QuestionNotice = {
  [Name in keyof QuestionNotices]: { method: Name; params: z.output<QuestionNotices[Name]> };
}[keyof QuestionNotices];

export type Notification =
  QuestionNotice | { method: "event"; params: { subscription_id: string; event: SessionEvent } };
