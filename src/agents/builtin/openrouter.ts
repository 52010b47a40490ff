// What OpenRouter adds to OpenAI's chat API: `reasoning_details`, which it wants back, and cache marks for Claude.
import type { OpenAICompatibleProviderSettings } from "@ai-sdk/openai-compatible";
import type { JSONObject, LanguageModelV4Message } from "@ai-sdk/provider";

interface Chunk {
  choices?: { delta?: { reasoning_details?: JSONObject[] | null } }[];
}

interface ChatMessage {
  content: string | object[] | null;
}

/** A block's words come in fragments and its signature last. It is valid only when they are one again. */
function addFragment(details: JSONObject[], fragment: JSONObject): void {
  const last = details.at(-1);
  const field = fragment.type === "reasoning.summary" ? "summary" : "text";
  const goesOn = last && last.type === fragment.type && last.index === fragment.index && !last.signature;
  if (!goesOn || fragment.type === "reasoning.encrypted") {
    details.push({ ...fragment });
    return;
  }
  const words = `${last[field] ?? ""}${fragment[field] ?? ""}`;
  for (const [key, value] of Object.entries(fragment)) last[key] ||= value;
  last[field] = words;
}

function withCacheMark(message: ChatMessage): ChatMessage {
  const parts = typeof message.content === "string" ? [{ type: "text", text: message.content }] : message.content;
  if (!parts?.length) return message;
  return { ...message, content: parts.with(-1, { ...parts.at(-1), cache_control: { type: "ephemeral" } }) };
}

export function openRouterSettings(model: string): Partial<OpenAICompatibleProviderSettings> {
  return {
    transformRequestBody(body) {
      const messages = body.messages as ChatMessage[];
      // To write to the cache costs extra, and a lone question without tools is not read again.
      if (!model.includes("anthropic/") || (!body.tools && messages.length <= 2)) return body;
      const isCacheEnd = (i: number) => i === 0 || i === messages.length - 1;
      return { ...body, messages: messages.map((message, i) => (isCacheEnd(i) ? withCacheMark(message) : message)) };
    },
    metadataExtractor: {
      extractMetadata: async () => undefined,
      createStreamExtractor() {
        const details: JSONObject[] = [];
        return {
          processChunk(chunk) {
            for (const fragment of (chunk as Chunk).choices?.[0]?.delta?.reasoning_details ?? [])
              addFragment(details, fragment);
          },
          buildMetadata: () => (details.length ? { reasoningDetails: { model, details } } : undefined),
        };
      },
    },
  };
}

/** Details go back only to the model that gave them, as another can't check their signatures. */
export function withReasoningDetails(message: LanguageModelV4Message, model: string): LanguageModelV4Message {
  if (message.role !== "assistant") return message;
  const kept = message.content.map((part) => part.providerOptions?.reasoningDetails).find(Boolean);
  if (!kept) return message;
  return {
    role: "assistant",
    content: message.content.filter((part) => part.type !== "reasoning"),
    providerOptions: { openaiCompatible: { reasoning_details: kept.model === model ? kept.details : undefined } },
  };
}
