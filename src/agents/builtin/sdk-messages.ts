// Where stored messages meet the SDK's. Each field is copied by name, so that a change in the SDK's shapes fails to
// compile here, and never reaches the journal.

import type { LanguageModelV4Message, LanguageModelV4StreamPart } from "@ai-sdk/provider";
import { isRecord, tryParseJson } from "../../../protocol/objects.ts";
import type { FilePart, ReasoningPart, ReplyPart, StoredMessage, TextPart, ToolResultPart } from "./messages.ts";

export type PromptMessage = StoredMessage | { role: "system"; content: string };

type SdkPart<Role> = Extract<LanguageModelV4Message, { role: Role; content: unknown[] }>["content"][number];

const sdkFile = ({ data, mediaType, filename }: FilePart) =>
  ({ type: "file", data: { type: "data", data }, mediaType, filename }) as const;

function userPart(part: TextPart | FilePart): SdkPart<"user"> {
  return part.type === "text"
    ? { type: "text", text: part.text, providerOptions: part.providerOptions }
    : sdkFile(part);
}

function resultPart({ toolCallId, toolName, output: { type, value }, files }: ToolResultPart): SdkPart<"tool"> {
  const text = type === "text" ? value : `Error: ${value}`;
  return {
    type: "tool-result",
    toolCallId,
    toolName,
    output: files?.length
      ? { type: "content", value: [{ type: "text", text }, ...files.map(sdkFile)] }
      : { type, value },
  };
}

function replyPart(part: ReplyPart): SdkPart<"assistant"> {
  const { providerOptions } = part;
  if (part.type !== "tool-call") return { type: part.type, text: part.text, providerOptions };
  const { toolCallId, toolName, input } = part;
  return { type: "tool-call", toolCallId, toolName, input, providerOptions };
}

export function toSdkMessage({ role, content }: PromptMessage): LanguageModelV4Message {
  switch (role) {
    case "system":
      return { role, content };
    case "user":
      return { role, content: content.map(userPart) };
    case "assistant":
      return { role, content: content.map(replyPart) };
    case "tool":
      return { role, content: content.map(resultPart) };
  }
}

function parseInput(json: string): object | undefined {
  const input = tryParseJson(json || "{}");
  return isRecord(input) ? input : undefined;
}

type Block = TextPart | ReasoningPart;

/** OpenAI's models say what they are about to do in messages of their own, apart from the answer. */
const isCommentary = (part: ReplyPart | undefined) => part?.providerOptions?.openai?.phase === "commentary";

/** The texts that a reply answers with. */
export function answerOf(parts: readonly ReplyPart[]): string[] {
  const texts = parts.filter((part) => part.type === "text");
  const final = texts.filter((part) => !isCommentary(part));
  return final.length ? final.map(({ text }) => text) : texts.map(({ text }, i) => (i ? `\n\n${text}` : text));
}

/** Gathers the SDK's stream into the parts that are stored. */
export class ReplyParts {
  /** Calls whose arguments were not JSON, by id. */
  readonly garbled = new Set<string>();
  /** The titles of the pages that the provider's own search found, by address. */
  readonly sources = new Map<string, string>();
  readonly #parts: ReplyPart[] = [];
  readonly #open = new Map<string, Block>();
  readonly #onDelta: (type: Block["type"], delta: string) => void;

  constructor(onDelta: (type: Block["type"], delta: string) => void) {
    this.#onDelta = onDelta;
  }

  /** Without blank texts, which an API refuses to be sent back. */
  get parts(): ReplyPart[] {
    return this.#parts.filter((part) => part.type !== "text" || part.text.trim());
  }

  add(part: LanguageModelV4StreamPart): void {
    switch (part.type) {
      case "source":
        if (part.sourceType === "url") this.sources.set(part.url, part.title ?? "");
        break;
      case "tool-call": {
        const { toolCallId, toolName, providerMetadata: providerOptions } = part;
        const input = parseInput(part.input);
        if (!input) this.garbled.add(toolCallId);
        this.#parts.push({ type: "tool-call", toolCallId, toolName, input: input ?? {}, providerOptions });
        break;
      }
      case "finish": {
        const reasoningDetails = part.providerMetadata?.reasoningDetails;
        if (reasoningDetails)
          this.#parts.unshift({ type: "reasoning", text: "", providerOptions: { reasoningDetails } });
        break;
      }
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = part.type.startsWith("text") ? "text" : "reasoning";
        const key = type + part.id;
        const block: Block = this.#open.get(key) ?? { type, text: "" };
        if (!this.#open.has(key)) {
          const before = this.#parts.findLast((each) => each.type === type);
          // Each summary of reasoning, like each commentary, is a paragraph.
          if (type === "text" ? isCommentary(before) : before?.type === type && before.text)
            this.#onDelta(type, "\n\n");
          this.#parts.push(block);
        }
        this.#open.set(key, block);
        // Signatures of reasoning come this way, and the API wants them back.
        if (part.providerMetadata) block.providerOptions = part.providerMetadata;
        if (part.type.endsWith("-end")) this.#open.delete(key);
        if ("delta" in part) {
          block.text += part.delta;
          this.#onDelta(type, part.delta);
        }
      }
    }
  }
}
