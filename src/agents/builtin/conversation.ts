import type { Seat } from "../../core/backend.ts";
import type { StoredMessage, ToolResultPart } from "../../core/messages.ts";

/** What is kept in the instance's memory. */
interface Remembered {
  message: StoredMessage;
  /** The id of the prompt that this message holds. */
  prompt?: string;
  /** The conversation's size up to here, as the API counted it. */
  tokens?: number;
}

const CHARS_PER_TOKEN = 3.5;
const TOKENS_PER_FILE = 1600;

export function userText(text: string): StoredMessage {
  return { role: "user", content: [{ type: "text", text }] };
}

export function toolResult(call: { toolCallId: string; toolName: string }, ok: boolean, text: string): ToolResultPart {
  const { toolCallId, toolName } = call;
  return { type: "tool-result", toolCallId, toolName, output: { type: ok ? "text" : "error-text", value: text } };
}

export function estimateTokens(messages: readonly StoredMessage[]): number {
  const parts = messages.flatMap((message): StoredMessage["content"][number][] => message.content);
  return parts.reduce(
    (sum, part) => sum + (part.type === "file" ? TOKENS_PER_FILE : JSON.stringify(part).length / CHARS_PER_TOKEN),
    0,
  );
}

/** A builtin instance's messages, kept in the journal one by one as they come. */
export class Conversation {
  readonly #seat: Seat;
  #items: Remembered[];

  constructor(seat: Seat) {
    this.#seat = seat;
    this.#items = seat.recall() as Remembered[];
  }

  add(item: Remembered): void {
    this.#items.push(item);
    this.#seat.remember(item);
  }

  replaceWith(item: Remembered): void {
    this.#items = [item];
    this.#seat.remember(item, { replace: true });
  }

  hasHeard(promptId: string): boolean {
    return this.#items.some((item) => item.prompt === promptId);
  }

  get tokens(): number {
    const counted = this.#items.findLastIndex((item) => item.tokens);
    return (
      (this.#items[counted]?.tokens ?? 0) + estimateTokens(this.#items.slice(counted + 1).map((item) => item.message))
    );
  }

  get isFresh(): boolean {
    return this.#items.length <= 1;
  }

  /** As an API takes them: each tool call followed by exactly one result, whatever cut the turn short. */
  get messages(): StoredMessage[] {
    const messages: StoredMessage[] = [];
    let open: ToolResultPart[] = [];
    for (const { message } of this.#items) {
      if (message.role === "tool") {
        for (const result of message.content) {
          const at = open.findIndex((slot) => slot.toolCallId === result.toolCallId);
          if (at >= 0) open[at] = result;
        }
        continue;
      }
      messages.push(message);
      const calls = message.role === "assistant" ? message.content.filter((part) => part.type === "tool-call") : [];
      open = calls.map((call) => toolResult(call, false, "The turn was cut off before this call had a result."));
      if (open.length) messages.push({ role: "tool", content: open });
    }
    return messages;
  }
}
