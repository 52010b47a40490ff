import type { BoundTool, InstanceContext } from "../../core/session/backend.ts";
import type { ReplyPart, StoredMessage, ToolResultPart } from "./messages.ts";

export type ToolDefinition = Pick<BoundTool, "name" | "description" | "inputSchema">;

/** How each request of a conversation starts. */
export interface Prefix {
  model: string;
  /** A digest of the agent's own prompt. */
  agent: string;
  system: string;
  tools: ToolDefinition[];
}

/** By topic, a digest of what the model was last told. Empty for a tool that it was told is gone. */
export type Told = Record<string, string>;

/** What is kept in the instance's memory. */
interface Remembered {
  message?: StoredMessage;
  /** The start of all requests from here on. */
  prefix?: Prefix;
  told?: Told;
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
  return parts.reduce((sum, part) => {
    if (part.type === "file") return sum + TOKENS_PER_FILE;
    const files = (part.type === "tool-result" && part.files?.length) || 0;
    return sum + files * TOKENS_PER_FILE + JSON.stringify({ ...part, files: undefined }).length / CHARS_PER_TOKEN;
  }, 0);
}

/** Claude's signature covers the start of the request, whoever relays it. Other reasoning holds for its own model. */
function withoutSigned(parts: ReplyPart[], sameModel: boolean): ReplyPart[] {
  return parts.flatMap((part) => {
    if (sameModel && !JSON.stringify(part.providerOptions ?? {}).includes("anthropic")) return [part];
    return part.type === "reasoning" ? [] : [{ ...part, providerOptions: undefined }];
  });
}

const messagesOf = (items: Remembered[]) => items.flatMap(({ message }) => message ?? []);

/** A builtin instance's messages, kept in the journal one by one as they come. */
export class Conversation {
  readonly #instanceContext: InstanceContext;
  #items: Remembered[];

  constructor(instanceContext: InstanceContext) {
    this.#instanceContext = instanceContext;
    this.#items = instanceContext.recall() as Remembered[];
  }

  add(item: Remembered): void {
    this.#items.push(item);
    this.#instanceContext.remember(item);
  }

  replaceWith(item: Remembered): void {
    this.#items = [item];
    this.#instanceContext.remember(item, { replace: true });
  }

  /** The ids of the prompts that it holds, oldest first. */
  get prompts(): string[] {
    return this.#items.flatMap(({ prompt }) => prompt ?? []);
  }

  get prefix(): Prefix | undefined {
    return this.#items.findLast(({ prefix }) => prefix)?.prefix;
  }

  /** Since the prefix was set. */
  get told(): Told {
    const since = this.#items.slice(this.#items.findLastIndex(({ prefix }) => prefix));
    return Object.fromEntries(since.flatMap(({ told = {} }) => Object.entries(told)));
  }

  get tokens(): number {
    const counted = this.#items.findLastIndex((item) => item.tokens);
    return (this.#items[counted]?.tokens ?? 0) + estimateTokens(messagesOf(this.#items.slice(counted + 1)));
  }

  get isFresh(): boolean {
    return messagesOf(this.#items).length <= 1;
  }

  /**
   * As an API takes them after `prefix`: each tool call followed by exactly one result, whatever cut the turn short,
   * and no thinking that was signed under another prefix.
   */
  messages(prefix = this.prefix): StoredMessage[] {
    const messages: StoredMessage[] = [];
    let open: ToolResultPart[] = [];
    let under: Prefix | undefined;
    for (const item of this.#items) {
      under = item.prefix ?? under;
      let { message } = item;
      if (!message) continue;
      if (message.role === "assistant" && under !== prefix)
        message = { ...message, content: withoutSigned(message.content, !under || under.model === prefix?.model) };
      if (message.role === "tool") {
        for (const result of message.content) {
          const at = open.findIndex((slot) => slot.toolCallId === result.toolCallId);
          if (at >= 0) open[at] = result;
        }
        continue;
      }
      messages.push(message);
      const calls = message.role === "assistant" ? message.content.filter((part) => part.type === "tool-call") : [];
      open = calls.map((call) =>
        toolResult(
          call,
          false,
          "The turn was cut off before this call had a result. It may be partly done, so check before you repeat it.",
        ),
      );
      if (open.length) messages.push({ role: "tool", content: open });
    }
    return messages;
  }
}
