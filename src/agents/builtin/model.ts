import { APICallError, type LanguageModelV4, type LanguageModelV4FinishReason } from "@ai-sdk/provider";
import { messageOf } from "../../../protocol/errors.ts";
import { entryOf } from "../../../protocol/objects.ts";
import { Outage, QuotaSpent, type Turn } from "../../core/session/backend.ts";
import type { ModelCall } from "../../core/state/entries.ts";
import { fetchFor } from "../../lib/fetch.ts";
import { type ModelRoute, routeFor } from "../models.ts";
import { isLocalAddress } from "../pricing/local-servers.ts";
import { Meter } from "../pricing/meter.ts";
import { MAX_WAIT_MS, quotaError } from "../rate-limits.ts";
import { callOptions, type Request } from "./call-options.ts";
import { BadReply, diagnose, type Failure } from "./failures.ts";
import { Fallbacks } from "./fallbacks.ts";
import type { ReplyPart } from "./messages.ts";
import { type Dialect, dialectOf } from "./providers.ts";
import { Retries } from "./retries.ts";
import { ReplyParts } from "./sdk-messages.ts";

/** Long, because a model may think for minutes and send nothing. */
const DEFAULT_TIMEOUT_SECONDS = 600;

export interface Reply {
  parts: ReplyPart[];
  /** Calls whose arguments were not JSON, by id. */
  garbled: Set<string>;
  /** The titles of the pages that the provider's own search found, by address. */
  sources: Map<string, string>;
  finish: LanguageModelV4FinishReason["unified"];
  /** The size of the whole conversation, this reply included, if the API said. */
  tokens: number | undefined;
}

export class ContextOverflow extends Error {}

/** One turn's model: streamed calls, tried again while the failure is of a passing kind. */
export class Model {
  readonly route: ModelRoute;
  readonly #turn: Turn<"builtin">;
  readonly #api: LanguageModelV4;
  readonly #meter: Meter;
  readonly #dialect: Dialect;
  readonly #fallbacks: Fallbacks;

  private constructor(turn: Turn<"builtin">, route: ModelRoute, api: LanguageModelV4, meter: Meter) {
    this.#turn = turn;
    this.route = route;
    this.#api = api;
    this.#meter = meter;
    this.#dialect = dialectOf(route);
    this.#fallbacks = new Fallbacks(route, this.#dialect.needs ?? [], (text) => turn.notice(text));
  }

  static async for(turn: Turn<"builtin">): Promise<Model> {
    const wanted = routeFor(turn.model, turn.config, turn.env);
    if (wanted.problem && turn.options.exactModel) throw new Error(wanted.problem);
    const { route, problem } = wanted.route ? wanted : routeFor(turn.agent.model, turn.config, turn.env);
    if (!route) throw new Error(problem);
    if (wanted.problem) turn.notice(`${wanted.problem} Using ${route.id}.`);
    const api = await dialectOf(route).connect(route, fetchFor(route.baseUrl, turn.env));
    return new Model(turn, route, api, await Meter.for(turn, route));
  }

  async call(request: Request): Promise<Reply> {
    const turn = this.#turn;
    const retries = new Retries(turn, this.route);
    for (;;) {
      turn.signal.throwIfAborted();
      await retries.wait();
      turn.checkBudget();
      const tools = this.#fallbacks.accepted(request.tools);
      const messages = this.#fallbacks.withoutRefusedFiles(request.messages);
      let reply: Reply;
      try {
        reply = await this.#attempt({ ...request, tools, messages });
      } catch (error) {
        turn.signal.throwIfAborted();
        const failure = diagnose(error, this.route);
        throwIfFinal(failure);
        if (failure.kind !== "limited" && this.#fallbacks.learn(failure.cause, tools, messages)) continue;
        if (retries.failed(failure) === undefined) throw new (DOWN.has(failure.kind) ? Outage : Error)(failure.cause);
        continue;
      }
      retries.succeeded();
      const isEmpty = reply.finish === "stop" && reply.parts.every(({ type }) => type === "reasoning");
      if (!isEmpty || !this.#dialect.retriesEmptyReply) return reply;
      const cause = `${this.route.id} sent an empty reply.`;
      if (retries.failed({ kind: "unusable", cause, waitMs: undefined }) === undefined) return reply;
    }
  }

  /** One request, with its timeout and its entry in the journal. */
  async #attempt(request: Request): Promise<Reply> {
    const turn = this.#turn;
    const { provider, model, baseUrl } = this.route;
    const start = performance.now();
    const call: ModelCall = { provider, model, ms: 0 };
    const seconds =
      entryOf(turn.config.providers, provider)?.timeoutSeconds ??
      (isLocalAddress(baseUrl) ? undefined : DEFAULT_TIMEOUT_SECONDS);
    const own = new AbortController();
    const timer = seconds ? setTimeout(() => own.abort(), seconds * 1000) : undefined;
    const shown = { text: "", thinking: "" };
    const parts = new ReplyParts((type, delta) => {
      if (request.silent) return;
      const kind = type === "text" ? "text" : "thinking";
      shown[kind] += delta;
      turn[kind](delta);
    });
    try {
      const signal = AbortSignal.any([turn.signal, own.signal]);
      const reply = await this.#stream(request, call, parts, signal, () => timer?.refresh());
      call.finish = reply.finish;
      return reply;
    } catch (error) {
      const status = APICallError.isInstance(error) ? (error.statusCode ?? "no_connection") : "broken_stream";
      call.failed = turn.signal.aborted ? "cut_off" : own.signal.aborted ? "timeout" : String(status);
      if (!turn.signal.aborted && (shown.text || shown.thinking))
        call.retracts = { text: turn.redact(shown.text).length, thinking: turn.redact(shown.thinking).length };
      if (!own.signal.aborted) throw error;
      throw new BadReply("unusable", `It sent nothing for ${seconds} s (providers.${provider}.timeoutSeconds).`);
    } finally {
      clearTimeout(timer);
      // A stream that ended in an error may still be open.
      if (call.failed) own.abort();
      turn.modelCalled({ ...call, ms: Math.floor(performance.now() - start) });
    }
  }

  async #stream(
    request: Request,
    call: ModelCall,
    reply: ReplyParts,
    abortSignal: AbortSignal,
    onProgress: () => void,
  ): Promise<Reply> {
    const { messages, tools } = request;
    const target = {
      turn: this.#turn,
      model: this.route.model,
      dialect: this.#dialect,
      fallbacks: this.#fallbacks.inUse,
    };
    const { stream, response } = await this.#api.doStream({ ...callOptions(request, target), abortSignal });
    request.onAccepted?.();
    let tokens: number | undefined;
    let reason: LanguageModelV4FinishReason | undefined;
    try {
      // The SDKs make no part of a keep-alive, so those don't count as progress.
      for await (const part of stream) {
        onProgress();
        if (part.type === "error") throw part.error;
        reply.add(part);
        if (part.type !== "finish") continue;
        reason = part.finishReason;
        const exchange = { usage: part.usage, headers: response?.headers, messages, tools, reply: reply.parts };
        tokens = await this.#meter.record(exchange, call);
      }
    } catch (cause) {
      throw APICallError.isInstance(cause) ? cause : new BadReply("broken", messageOf(cause), { cause });
    }
    return { parts: reply.parts, garbled: reply.garbled, sources: reply.sources, finish: finishOf(reason), tokens };
  }
}

const DOWN = new Set<Failure["kind"]>(["limited", "outage", "unreachable"]);

/** Gemini's reasons for a tool call that it could not make. */
const FAILED_CALL = /^(MALFORMED_|UNEXPECTED_TOOL_CALL)/;

function finishOf(reason: LanguageModelV4FinishReason | undefined): Reply["finish"] {
  if (!reason || reason.unified === "interrupted" || (reason.unified === "other" && reason.raw === undefined))
    throw new BadReply("broken", "The reply broke off before its end.");
  const { unified, raw = unified } = reason;
  if (unified === "error" || FAILED_CALL.test(raw) || raw === "model_context_window_exceeded")
    throw new BadReply("unusable", `The reply ended with ${raw}.`);
  return unified;
}

/** Throws where the turn must do something else than ask again. */
function throwIfFinal({ kind, cause, body, status, waitMs }: Failure): void {
  if (kind === "overflow") throw new ContextOverflow(cause);
  const spent = quotaError(cause, { body, status, waitMs });
  if (spent) throw spent;
  if (status === 429 && (waitMs ?? 0) > MAX_WAIT_MS) throw new QuotaSpent(cause, waitMs);
}
