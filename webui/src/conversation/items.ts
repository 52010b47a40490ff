// A conversation as it is shown. History's rows and live events both become the same items.

import type { Receipt } from "../../../protocol/enums.ts";
import type { SessionEvent } from "../../../protocol/events.ts";
import type { TurnRow } from "../../../protocol/views.ts";

/** Of one streaming reply. The record has all of it. */
const MAX_KEPT = 1_000_000;

export interface ToolCall {
  turn: string;
  name: string;
  /** As JSON. */
  arguments: string;
  /** The start of what it returned, once it has. */
  result?: string;
  ok?: boolean;
  diff?: string;
}

type Body =
  | { kind: "prompt"; text: string; preamble?: string; wake?: boolean }
  | { kind: "steer"; text: string; receipt?: Receipt }
  | { kind: "reply" | "thinking" | "notice"; text: string; clipped?: boolean }
  | { kind: "failure"; text: string; stopped: boolean }
  | ({ kind: "tool" } & Omit<ToolCall, "turn">);

export type Item = Body & { key: string; turn: string; seq: number } & Pick<TurnRow, "undone" | "inherited">;

export interface Conversation {
  items: Item[];
  /** The turns that have begun and not ended. */
  running: Set<string>;
  /** The turn that the inbox is about to start. */
  waking?: string;
}

const toolKey = (turn: string, call: string) => `${turn}:${call}`;

function change(items: Item[], key: string, changes: object): boolean {
  const at = items.findLastIndex((item) => item.key === key);
  if (at >= 0) items[at] = { ...items[at], ...changes } as Item;
  return at >= 0;
}

export function itemsOf(rows: Omit<TurnRow, "at_ms">[]): Item[] {
  const items: Item[] = [];
  for (const row of rows) {
    const { call_id: turn, seq, content: text, undone, inherited } = row;
    const add = (body: Body, key = `${seq}:${body.kind}`) => items.push({ ...body, key, turn, seq, undone, inherited });
    if (row.role === "tool") {
      const key = toolKey(turn, row.tool_call_id ?? "");
      const outcome = { result: text, ok: row.ok, diff: row.diff };
      // Its call is on the page before this one.
      if (!change(items, key, outcome)) add({ kind: "tool", name: "", arguments: "", ...outcome }, key);
    } else if (row.steer) add({ kind: "steer", text, receipt: row.receipt }, row.steer_id);
    else if (row.role === "user") add({ kind: "prompt", text, preamble: row.preamble, wake: row.wake });
    else {
      if (row.reasoning_content) add({ kind: "thinking", text: row.reasoning_content });
      if (text) add({ kind: "reply", text });
      for (const { id, ...call } of row.tool_calls ?? []) add({ kind: "tool", ...call }, toolKey(turn, id));
      if (row.notices) add({ kind: "notice", text: row.notices.join("\n") });
      if (row.error || row.interrupted)
        add({ kind: "failure", text: row.error ?? "", stopped: Boolean(row.interrupted) });
    }
  }
  return items;
}

/** Puts an earlier page in front, and joins the calls whose results the page break cut off. */
export function prepend(earlier: Item[], items: Item[]): Item[] {
  const rest = items.filter((item) => {
    if (item.kind !== "tool" || item.name) return true;
    return !change(earlier, item.key, { result: item.result, ok: item.ok, diff: item.diff });
  });
  return [...earlier, ...rest];
}

function stream({ items }: Conversation, kind: "reply" | "thinking", turn: string, text: string, seq: number): void {
  const at = items.findLastIndex((item) => item.turn === turn);
  const last = items[at];
  if (last?.kind !== kind) {
    if (text) items.push({ kind, text, key: `${seq}:${kind}`, turn, seq });
    return;
  }
  const whole = last.text + text;
  items[at] =
    whole.length > MAX_KEPT ? { ...last, text: whole.slice(-MAX_KEPT / 2), clipped: true } : { ...last, text: whole };
}

function retract({ items }: Conversation, kind: "reply" | "thinking", turn: string, length: number): void {
  for (let at = items.length - 1, left = length; at >= 0 && left > 0; at--) {
    const item = items[at];
    if (item?.kind !== kind || item.turn !== turn) continue;
    const text = item.text.slice(0, -left);
    items.splice(at, 1, ...(text ? [{ ...item, text }] : []));
    left = item.clipped ? 0 : left - item.text.length;
  }
}

/** Changes the conversation in place. An item that changes is replaced, so that the others needn't be drawn again. */
export function apply(conversation: Conversation, { type, payload, seq }: SessionEvent): void {
  const { items, running } = conversation;
  const turn = ("turn_id" in payload && payload.turn_id) || "";
  const add = (body: Body, key = `${seq}:${body.kind}`) => items.push({ ...body, key, turn, seq });
  switch (type) {
    case "turn.started":
      conversation.waking = turn;
      break;
    case "message.start":
      running.add(turn);
      add({
        kind: "prompt",
        text: payload.content,
        preamble: payload.preamble,
        wake: conversation.waking === turn || undefined,
      });
      break;
    case "message.injected":
      add({ kind: "steer", text: payload.content }, payload.steer_id);
      break;
    case "message.receipt":
      change(items, payload.steer_id, { receipt: payload.receipt });
      break;
    case "token.delta":
      stream(conversation, "reply", turn, payload.text, seq);
      break;
    case "thinking.delta":
      stream(conversation, "thinking", turn, payload.text, seq);
      break;
    case "message.retracted":
      retract(conversation, "reply", turn, payload.text_length);
      retract(conversation, "thinking", turn, payload.thinking_length);
      break;
    case "tool.start": {
      const key = toolKey(turn, payload.tool_call_id);
      const call = { name: payload.name, arguments: JSON.stringify(payload.arguments) ?? "" };
      // An external agent may fill in a call after it has begun.
      const begun = items.findLast((item) => item.key === key);
      if (begun?.kind === "tool" && begun.result === undefined) change(items, key, call);
      else add({ kind: "tool", ...call }, key);
      break;
    }
    case "tool.complete": {
      const result = payload.result_preview + (payload.truncated ? "…" : "");
      change(items, toolKey(turn, payload.tool_call_id), { result, ok: payload.ok, diff: payload.diff });
      break;
    }
    case "notice":
      // One about a task that has not begun is in no history, and shows above the session's view.
      if (running.has(turn)) add({ kind: "notice", text: payload.text });
      break;
    case "error":
      running.delete(turn);
      add({ kind: "failure", text: payload.detail, stopped: payload.reason !== "failed" });
      break;
    case "message.complete":
      running.delete(turn);
  }
}
