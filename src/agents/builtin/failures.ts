// What a failed request to a model means.
import { APICallError } from "@ai-sdk/provider";
import { messageOf } from "../../../protocol/errors.ts";
import { cut } from "../../../protocol/format/text.ts";
import type { ModelRoute } from "../models.ts";
import { isLocalAddress } from "../pricing/local-servers.ts";
import { isRateLimit, statedWaitMs } from "../rate-limits.ts";

const MAX_CAUSE_CHARS = 2000;
/** All that the SDK says when the connection is lost in the middle of a reply. */
const UNREAD_RESPONSE = "Failed to process successful response";

/** The API took the request, and gave no reply that can be used. */
export class BadReply extends Error {
  readonly kind: "broken" | "unusable";

  constructor(kind: BadReply["kind"], message: string, options?: ErrorOptions) {
    super(message, options);
    this.kind = kind;
  }
}

const OVERFLOW = new RegExp(
  [
    "context.{0,12}(length|window|size|limit)", // OpenAI, OpenRouter, llama.cpp, Mistral, vLLM
    "(prompt|input) (is )?too long", // Anthropic, Bedrock, Ollama
    "request.{0,8}too.large", // Anthropic, and proxies
    "input token count", // Gemini
    "maximum (prompt|allowed input) length", // xAI
    "exceeded model token limit", // Moonshot
    "reduce the length of the messages", // Groq
    "prompt token count", // GitHub
    "prompt exceeds max length|more than max tokens allowed", // Z.ai
    "range of input length", // Alibaba
    "too many tokens|token limit exceeded|tokens_limit_reached",
  ].join("|"),
  "i",
);
/** One request is over the limit for a minute, so no wait helps. */
const OVER_RATE_LIMIT = /request too large for/i;

export interface Failure {
  /**
   * `limited`: a rate limit or an overload, which holds for all that share the key. `outage`: a server's error.
   * `broken`: a stream that stopped. `unusable`: silence, or a reply of no use. `refused`: the same request will
   * fail again.
   */
  kind: "overflow" | "limited" | "outage" | "unreachable" | BadReply["kind"] | "refused";
  cause: string;
  /** The provider's whole answer. */
  body: string;
  status: number | undefined;
  /** How long to wait, if the provider said. */
  waitMs: number | undefined;
}

/** The fields that the SDKs' errors have, whether they come as a response or inside a stream. */
interface Reported {
  message?: string;
  statusCode?: number;
  code?: unknown;
  cause?: unknown;
  responseBody?: string;
  responseHeaders?: Record<string, string>;
}

function retryAfterMs(headers: Record<string, string> = {}): number | undefined {
  const after = headers["retry-after"] ?? "";
  const candidates = [
    Number.parseFloat(headers["retry-after-ms"] ?? ""),
    after ? Number(after) * 1000 : Number.NaN,
    Date.parse(after) - Date.now(),
  ];
  return candidates.find(Number.isFinite);
}

/** What the SDK's message leaves out: the words of the provider behind OpenRouter, or a body of another shape. */
function detailOf(body: string, message: string): string {
  try {
    const { error } = JSON.parse(body);
    const raw = error?.metadata?.raw;
    if (raw) return typeof raw === "string" ? raw : JSON.stringify(raw);
    return error?.message === message ? "" : body;
  } catch {
    return body;
  }
}

function kindOf(error: unknown, status: number | undefined, words: string): Failure["kind"] {
  if (status === 413 || (status === 429 ? OVER_RATE_LIMIT : OVERFLOW).test(words)) return "overflow";
  if (status === 429 || status === 503 || status === 529) return "limited";
  if (status) return status >= 500 || status === 408 || status === 409 ? "outage" : "refused";
  if (error instanceof BadReply) return isRateLimit(words) || /overloaded/i.test(words) ? "limited" : error.kind;
  if (!APICallError.isInstance(error)) return "refused";
  return error.statusCode ? "broken" : "unreachable";
}

export function diagnose(error: unknown, route: ModelRoute): Failure {
  const reported = ((error instanceof BadReply && error.cause) || error || {}) as Reported;
  const status = [reported.statusCode, reported.code].find(
    (code): code is number => typeof code === "number" && code >= 300 && code < 600,
  );
  const own = reported.message || (reported.responseBody ? "" : messageOf(error));
  const message = own === UNREAD_RESPONSE ? `The reply broke off (${messageOf(reported.cause)})` : own;
  const detail = status && reported.responseBody ? detailOf(reported.responseBody, message) : "";
  const said = cut([message, detail].filter(Boolean).join(": "), MAX_CAUSE_CHARS);
  const body = reported.responseBody || `${said} ${reported.code ?? ""}`;
  const kind = kindOf(error, status, `${said} ${status ? body : (reported.code ?? "")}`);
  return {
    // A local server has no outages: it answers 500 to what its model or template can't handle.
    kind: kind === "outage" && status === 500 && isLocalAddress(route.baseUrl) ? "broken" : kind,
    cause: `${route.id} failed${status ? ` with HTTP ${status}` : ""}: ${said}`,
    body,
    status,
    waitMs: retryAfterMs(reported.responseHeaders) ?? statedWaitMs(body),
  };
}
