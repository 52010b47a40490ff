// Turns a request into what the SDK is called with.
import type { LanguageModelV4CallOptions, LanguageModelV4Message } from "@ai-sdk/provider";
import { EFFORT_TIERS } from "../../../protocol/enums.ts";
import type { Turn } from "../../core/session/backend.ts";
import type { Fallback } from "./fallbacks.ts";
import type { Dialect } from "./providers.ts";
import { type PromptMessage, toSdkMessage } from "./sdk-messages.ts";
import { withFilesApart } from "./tool-files.ts";
import { portableSchema, type ToolSpec } from "./tool-schemas.ts";

export interface Request {
  messages: PromptMessage[];
  tools?: readonly ToolSpec[];
  /** The model has its provider's own web search, in place of `tools`. */
  searchesWeb?: boolean;
  /** Not shown to watchers. */
  silent?: boolean;
  /** Called once the API has taken the request. */
  onAccepted?(): void;
}

interface Target {
  turn: Turn;
  model: string;
  dialect: Dialect;
  fallbacks: ReadonlySet<Fallback>;
}

function withoutReasoning(message: PromptMessage): PromptMessage {
  if (message.role !== "assistant") return message;
  const spoken = message.content.filter((part) => part.type !== "reasoning");
  return { role: "assistant", content: spoken.map((part) => ({ ...part, providerOptions: undefined })) };
}

function promptOf(
  { messages: given, silent }: Request,
  { model, dialect, fallbacks }: Target,
): LanguageModelV4Message[] {
  const messages = dialect.textOnlyResults ? given.flatMap(withFilesApart) : given;
  const sendsReasoning = !fallbacks.has("no-reasoning-back") && !fallbacks.has("no-signatures");
  return messages.map((stored, i) => {
    const message = toSdkMessage(sendsReasoning ? stored : withoutReasoning(stored));
    const isCacheEnd = dialect.cacheMark && !silent && (i === 0 || i === messages.length - 1);
    return isCacheEnd
      ? { ...message, providerOptions: dialect.cacheMark }
      : (dialect.rewrite?.(message, model) ?? message);
  });
}

export function callOptions(request: Request, target: Target): LanguageModelV4CallOptions {
  const { turn, model, dialect, fallbacks } = target;
  const form = { unsupported: dialect.unsupportedKeywords, plain: fallbacks.has("plain-schemas") };
  const tools = request.tools?.map(({ name, description, inputSchema }) => ({
    type: "function" as const,
    name,
    description,
    inputSchema: portableSchema(inputSchema, form),
    strict: dialect.strictTools,
  }));
  return {
    prompt: promptOf(request, target),
    tools: request.searchesWeb && dialect.webSearch ? [dialect.webSearch] : tools?.length ? tools : undefined,
    ...(!request.silent && turn.options.sampling),
    // The SDK makes of this what the model takes: an effort, a level, a budget or nothing.
    reasoning: fallbacks.has("no-effort")
      ? undefined
      : EFFORT_TIERS.find((tier) => tier === (turn.agentMode ?? turn.tier)),
    providerOptions: dialect.options?.({ model, conversation: turn.conversation, fallbacks }),
  };
}
