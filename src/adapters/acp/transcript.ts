import type { SessionEvent } from "../../../protocol/events.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { decode } from "../../../protocol/validate.ts";
import type { MessageRow } from "../../../protocol/views.ts";
import { endedCard, startedCard } from "./cards.ts";
import type { View } from "./view.ts";

/** Models reuse call ids from turn to turn, and ACP wants them unique in a session. */
const cardId = (turn: string, call: string | undefined) => `${turn}:${call}`;

/** One conversation's turns, shown in one ACP session: the host's, or a sub-agent's in a child session. */
export class Transcript {
  /** The cards of the tool calls that are running. */
  readonly running = new Set<string>();
  readonly #view: View;
  readonly #id: string;
  #spoke = false;
  #needsBreak = false;

  constructor(view: View, sessionId: string) {
    this.#view = view;
    this.#id = sessionId;
  }

  /** The editor starts a new message after each prompt. */
  afterPrompt(): void {
    this.#spoke = false;
  }

  heard(text: string): void {
    this.#view.outbox.say(this.#id, "user_message_chunk", text);
    this.afterPrompt();
  }

  /** The host's own words, kept out of the reply. */
  notice(text: string, severity: "info" | "warning" | "error" = "warning"): void {
    const { outbox, can, nested } = this.#view;
    const title = oneLine(text, 120);
    if (can.session?.notices) {
      const description = title === text ? undefined : text;
      outbox.send(this.#id, { sessionUpdate: "notice", severity, title, description });
    } else if (nested) outbox.say(this.#id, "agent_thought_chunk", `${text}\n`);
    else {
      this.#needsBreak = true;
      this.#say(text.replace(/^/gm, "> "));
      this.#needsBreak = true;
    }
  }

  show({ type, payload }: SessionEvent): void {
    if (type === "token.delta") this.#say(payload.text);
    else if (type === "thinking.delta") this.#view.outbox.say(this.#id, "agent_thought_chunk", payload.text);
    else if (type === "notice") this.notice(payload.text);
    else if (type === "message.retracted" && payload.text_length) {
      // The protocol can't take text back.
      this.notice("The reply above broke off, and is withdrawn.");
      this.#needsBreak = true;
    } else if (type === "tool.start")
      this.#started(cardId(payload.turn_id, payload.tool_call_id), payload.name, payload.arguments);
    else if (type === "tool.complete")
      this.#ended(cardId(payload.turn_id, payload.tool_call_id), { ...payload, text: payload.result_preview });
    else if (type === "message.complete" || type === "error") this.#turnEnded(payload.turn_id);
  }

  replay(rows: MessageRow[]): void {
    for (const [index, row] of rows.entries()) {
      if (row.role === "tool") this.#ended(cardId(row.call_id, row.tool_call_id), row);
      else if (row.role === "user" && !row.wake)
        this.heard(rows[index - 1]?.role === "user" ? `\n\n${row.text}` : row.text);
      else if (row.role === "assistant") {
        this.#view.outbox.say(this.#id, "agent_thought_chunk", row.reasoning_content ?? "");
        this.#say(row.text);
        for (const call of row.tool_calls ?? [])
          this.#started(cardId(row.call_id, call.id), call.name, decode(call.arguments));
        if (row.error) this.notice(row.error, "error");
      }
      if (!row.live && rows[index + 1]?.call_id !== row.call_id) this.#turnEnded(row.call_id);
    }
  }

  #say(text: string): void {
    if (!text) return;
    this.#view.outbox.say(this.#id, "agent_message_chunk", this.#needsBreak && this.#spoke ? `\n\n${text}` : text);
    this.#spoke = true;
    this.#needsBreak = false;
  }

  #started(id: string, name: string, input: unknown): void {
    const card = startedCard(id, name, input, this.#view.cwd);
    if (this.running.has(id)) this.#view.outbox.send(this.#id, { sessionUpdate: "tool_call_update", ...card });
    else this.#view.outbox.send(this.#id, { sessionUpdate: "tool_call", ...card });
    this.running.add(id);
  }

  #ended(id: string, outcome: Parameters<typeof endedCard>[1]): void {
    if (!this.running.delete(id)) return;
    this.#view.outbox.send(this.#id, { sessionUpdate: "tool_call_update", ...endedCard(id, outcome, this.#view.cwd) });
  }

  #turnEnded(turn: string): void {
    this.#needsBreak = true;
    for (const id of this.running) if (id.startsWith(cardId(turn, ""))) this.#ended(id, { text: "It was cut off." });
  }
}
