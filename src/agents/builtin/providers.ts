// How each provider differs from the others, beyond what its SDK takes care of.
import type {
  LanguageModelV4,
  LanguageModelV4Message,
  LanguageModelV4ProviderTool,
  SharedV4ProviderOptions,
} from "@ai-sdk/provider";
import type { ModelRoute } from "../models.ts";
import type { Fallback } from "./fallbacks.ts";
import { openRouterSettings, withReasoningDetails } from "./openrouter.ts";

interface Call {
  model: string;
  conversation: string;
  fallbacks: ReadonlySet<Fallback>;
}

export interface Dialect {
  connect(route: ModelRoute, fetch: typeof globalThis.fetch): Promise<LanguageModelV4>;
  options?(call: Call): SharedV4ProviderOptions;
  /** Marks a message as the end of a prefix to cache, where the API caches only when asked. */
  cacheMark?: LanguageModelV4Message["providerOptions"];
  /** Puts a message into the form that the provider wants. */
  rewrite?(message: LanguageModelV4Message, model: string): LanguageModelV4Message;
  /** Fallbacks that it is known to need, so that no request is spent on finding out. */
  needs?: Fallback[];
  /** Keywords to leave out of tools' schemas. */
  unsupportedKeywords?: string[];
  /** Set where tools are otherwise held to a subset of JSON Schema. */
  strictTools?: false;
  /** A tool's result can hold no image or PDF, so those follow it as the user's. */
  textOnlyResults?: boolean;
  /** The search that the provider runs itself. */
  webSearch?: LanguageModelV4ProviderTool;
  /** An empty reply is a failure of its service, and no choice of the model's. */
  retriesEmptyReply?: boolean;
}

/** Left undefined, an SDK would take a key from the host's own environment and send it to this address. */
const settings = ({ baseUrl, apiKey }: ModelRoute, fetch: typeof globalThis.fetch) => ({
  baseURL: baseUrl,
  apiKey: apiKey ?? "none",
  fetch,
});

async function connectCompatible(route: ModelRoute, fetch: typeof globalThis.fetch, more = {}) {
  const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
  const { provider: name, baseUrl: baseURL, apiKey, model } = route;
  return createOpenAICompatible({ name, baseURL, apiKey, fetch, includeUsage: true, ...more })(model);
}

/** From version 5 on. Earlier ones think only when given an effort. */
const CLAUDE_THINKS = /claude-(?![23]|[a-z]+-4)/;
const GEMINI_CANNOT_THINK = /gemini-(1|2\.0)|gemma-[1-3]/;

const APIS: Record<ModelRoute["api"], Dialect> = {
  anthropic: {
    connect: async (route, fetch) =>
      (await import("@ai-sdk/anthropic")).createAnthropic(settings(route, fetch))(route.model),
    options({ model, fallbacks }): SharedV4ProviderOptions {
      const shown = CLAUDE_THINKS.test(model) && !fallbacks.has("no-effort");
      const thinking = {
        ...(shown && { type: "adaptive", display: "summarized" }),
        ...(fallbacks.has("drop-unbound-thinking") && { blockBinding: { prefixMismatchBehavior: "drop_block" } }),
      };
      return { anthropic: Object.keys(thinking).length ? { thinking } : {} };
    },
    cacheMark: { anthropic: { cacheControl: { type: "ephemeral" } } },
    webSearch: { type: "provider", id: "anthropic.web_search_20250305", name: "web_search", args: { maxUses: 3 } },
  },
  openai: {
    connect: async (route, fetch) =>
      (await import("@ai-sdk/openai")).createOpenAI(settings(route, fetch)).responses(route.model),
    // The journal holds the conversation, so the API needn't. The key takes 64 characters at most.
    options: ({ conversation, fallbacks }) => ({
      openai: {
        store: false,
        promptCacheKey: conversation.slice(0, 64),
        reasoningSummary: fallbacks.has("no-summary") ? null : "auto",
      },
    }),
    strictTools: false,
    webSearch: { type: "provider", id: "openai.web_search", name: "web_search", args: {} },
  },
  google: {
    connect: async (route, fetch) => (await import("@ai-sdk/google")).createGoogle(settings(route, fetch))(route.model),
    options: ({ model, fallbacks }) => ({
      google:
        GEMINI_CANNOT_THINK.test(model) || fallbacks.has("no-effort")
          ? {}
          : { thinkingConfig: { includeThoughts: true } },
    }),
    retriesEmptyReply: true,
    webSearch: { type: "provider", id: "google.google_search", name: "google_search", args: {} },
  },
  // llama.cpp, under any name, makes a grammar of each pattern, and fails on most.
  "openai-compatible": { connect: connectCompatible, unsupportedKeywords: ["pattern"], textOnlyResults: true },
};

/** Services that speak OpenAI's chat API, known by a provider's name or by its address. */
const SERVICES: Record<string, Partial<Dialect>> = {
  "openrouter.ai": {
    connect: (route, fetch) => connectCompatible(route, fetch, openRouterSettings(route.model)),
    rewrite: withReasoningDetails,
    retriesEmptyReply: true,
  },
  "groq.com": { needs: ["no-reasoning-back"] },
  "cerebras.ai": { needs: ["no-reasoning-back"] },
};

export function dialectOf({ api, provider, baseUrl }: ModelRoute): Dialect {
  const host = `.${URL.parse(baseUrl)?.hostname}`;
  const [, service] =
    Object.entries(SERVICES).find(([domain]) => domain.startsWith(`${provider}.`) || host.endsWith(`.${domain}`)) ?? [];
  return { ...APIS[api], ...(api === "openai-compatible" && service) };
}
