import type { LanguageModelV4, LanguageModelV4Message, SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { ModelRoute } from "../models.ts";

interface Dialect {
  connect(route: ModelRoute): Promise<LanguageModelV4>;
  options(effort: string | undefined, conversation: string): SharedV4ProviderOptions;
  /** Marks a message as the end of a prefix to cache, where the API caches only when asked. */
  cacheMark?: LanguageModelV4Message["providerOptions"];
}

/** Left undefined, an SDK would take a key from the host's own environment and send it to this address. */
const settings = ({ baseUrl, apiKey }: ModelRoute) => ({ baseURL: baseUrl, apiKey: apiKey ?? "none" });

export const DIALECTS: Record<ModelRoute["api"], Dialect> = {
  anthropic: {
    connect: async (route) => (await import("@ai-sdk/anthropic")).createAnthropic(settings(route))(route.model),
    options: (effort) => ({ anthropic: { effort } }),
    cacheMark: { anthropic: { cacheControl: { type: "ephemeral" } } },
  },
  openai: {
    connect: async (route) => (await import("@ai-sdk/openai")).createOpenAI(settings(route)).responses(route.model),
    // The journal holds the conversation, so the API needn't. The key takes 64 characters at most.
    options: (effort, conversation) => ({
      openai: { store: false, reasoningEffort: effort, promptCacheKey: conversation.slice(0, 64) },
    }),
  },
  google: {
    connect: async (route) => (await import("@ai-sdk/google")).createGoogle(settings(route))(route.model),
    options: (effort): SharedV4ProviderOptions =>
      effort ? { google: { thinkingConfig: { thinkingLevel: effort } } } : {},
  },
  "openai-compatible": {
    async connect({ provider, baseUrl, apiKey, model }) {
      const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
      return createOpenAICompatible({ name: provider, baseURL: baseUrl, apiKey, includeUsage: true })(model);
    },
    options: (effort) => ({ openaiCompatible: { reasoningEffort: effort } }),
  },
};
