import { setTimeout as sleep } from "node:timers/promises";
import { APICallError, type LanguageModelV4, type LanguageModelV4FinishReason } from "@ai-sdk/provider";
import { messageOf } from "../../../protocol/errors.ts";
import { EFFORT_TIERS } from "../../../protocol/words.ts";
import { QuotaSpent, type Tool, type Turn } from "../../core/backend.ts";
import type { ModelCall } from "../../core/entries.ts";
import type { ReplyPart } from "../../core/messages.ts";
import { type ModelRoute, routeFor } from "../models.ts";
import { Meter } from "../pricing/meter.ts";
import { backoffMs, isSpentQuota, LONGEST_WAIT_MS, MOST_RETRIES, statedWaitMs } from "../rate-limits.ts";
import { DIALECTS } from "./providers.ts";
import { type PromptMessage, ReplyParts, toSdkMessage } from "./sdk-messages.ts";

export interface Reply {
  parts: ReplyPart[];
  /** Calls whose arguments were not JSON, by id. */
  garbled: Set<string>;
  finish: LanguageModelV4FinishReason["unified"];
  /** The size of the whole conversation, this reply included, if the API said. */
  tokens: number | undefined;
}

export interface Request {
  messages: PromptMessage[];
  tools?: readonly Pick<Tool, "name" | "description" | "inputSchema">[];
  /** Not shown to watchers. */
  silent?: boolean;
  /** Called once the API has taken the request. */
  onAccepted?(): void;
}

export class ContextOverflow extends Error {}

const OVERFLOW = /context.{0,12}(length|window|size)|prompt is too long|input token count|too many tokens/i;

function retryAfterMs({ responseHeaders: headers = {} }: APICallError): number | undefined {
  const after = headers["retry-after"] ?? "";
  const candidates = [
    Number.parseFloat(headers["retry-after-ms"] ?? ""),
    after ? Number(after) * 1000 : Number.NaN,
    Date.parse(after) - Date.now(),
  ];
  return candidates.find(Number.isFinite);
}

/** One turn's model: streamed calls, tried again while the failure is of a passing kind. */
export class Model {
  readonly route: ModelRoute;
  readonly #turn: Turn<"builtin">;
  readonly #api: LanguageModelV4;
  readonly #meter: Meter;

  private constructor(turn: Turn<"builtin">, route: ModelRoute, api: LanguageModelV4, meter: Meter) {
    this.#meter = meter;
    this.#turn = turn;
    this.route = route;
    this.#api = api;
  }

  static async for(turn: Turn<"builtin">): Promise<Model> {
    const wanted = routeFor(turn.model, turn.config, turn.env);
    if (wanted.problem && turn.options.exactModel) throw new Error(wanted.problem);
    const { route, problem } = wanted.route ? wanted : routeFor(turn.agent.model, turn.config, turn.env);
    if (!route) throw new Error(problem);
    if (wanted.problem) turn.notice(`${wanted.problem} Using ${route.id}.`);
    return new Model(turn, route, await DIALECTS[route.api].connect(route), await Meter.for(turn, route));
  }

  async call(request: Request): Promise<Reply> {
    const turn = this.#turn;
    for (let attempt = 0; ; attempt++) {
      turn.signal.throwIfAborted();
      turn.checkBudget();
      try {
        return await this.#reported(request);
      } catch (error) {
        turn.signal.throwIfAborted();
        const { cause, waitMs } = this.#diagnose(error, attempt);
        if (waitMs === undefined) throw new Error(cause);
        turn.notice(`${cause} Trying again in ${(waitMs / 1000).toFixed(1)} s.`);
        await sleep(waitMs, undefined, { signal: turn.signal });
      }
    }
  }

  async #reported(request: Request): Promise<Reply> {
    const start = performance.now();
    const call: ModelCall = { provider: this.route.provider, model: this.route.model, ms: 0 };
    try {
      const reply = await this.#stream(request, call);
      call.finish = reply.finish;
      return reply;
    } catch (error) {
      const status = APICallError.isInstance(error) ? (error.statusCode ?? "no_connection") : "broken_stream";
      call.failed = this.#turn.signal.aborted ? "cut_off" : String(status);
      throw error;
    } finally {
      this.#turn.modelCalled({ ...call, ms: Math.floor(performance.now() - start) });
    }
  }

  #diagnose(error: unknown, attempt: number): { cause: string; waitMs?: number } {
    const http = APICallError.isInstance(error) ? error : undefined;
    const status = http?.statusCode ?? 200;
    const said = (error as { message?: string } | undefined)?.message || http?.responseBody || messageOf(error);
    const cause = `${this.route.id} failed${status === 200 ? "" : ` with HTTP ${status}`}: ${said}`;
    if (status !== 429 && OVERFLOW.test(said)) throw new ContextOverflow(cause);
    // A stream that breaks after it began has no status to go by, and is worth another try.
    const passing = error instanceof BrokenStream || (http && (http.isRetryable || status === 200));
    const body = http?.responseBody ?? said;
    const stated = (http && retryAfterMs(http)) ?? statedWaitMs(body);
    const waitMs = Math.max(0, stated ?? backoffMs(attempt));
    if (status === 402 || isSpentQuota(body) || (status === 429 && waitMs > LONGEST_WAIT_MS))
      throw new QuotaSpent(cause, stated);
    const hopeless = !passing || attempt >= MOST_RETRIES || waitMs > LONGEST_WAIT_MS;
    return { cause, waitMs: hopeless ? undefined : waitMs };
  }

  async #stream({ messages, tools, silent, onAccepted }: Request, call: ModelCall): Promise<Reply> {
    const turn = this.#turn;
    const { options, cacheMark } = DIALECTS[this.route.api];
    const effort = EFFORT_TIERS.find((tier) => tier === (turn.agentMode ?? turn.tier));
    const isCacheEnd = (i: number) => cacheMark && !silent && (i === 0 || i === messages.length - 1);
    const { stream, response } = await this.#api.doStream({
      prompt: messages
        .map(toSdkMessage)
        .map((message, i) => (isCacheEnd(i) ? { ...message, providerOptions: cacheMark } : message)),
      tools: tools?.length
        ? tools.map(({ name, description, inputSchema }) => ({
            type: "function",
            name,
            description,
            inputSchema,
            strict: this.route.api === "openai" ? false : undefined,
          }))
        : undefined,
      ...(!silent && turn.options.sampling),
      providerOptions: options(effort, turn.conversation),
      abortSignal: turn.signal,
    });
    onAccepted?.();
    const reply = new ReplyParts((type, delta) => {
      if (!silent) turn[type === "text" ? "text" : "thinking"](delta);
    });
    let tokens: number | undefined;
    let reason: LanguageModelV4FinishReason | undefined;
    try {
      for await (const part of stream) {
        if (part.type === "error") throw part.error;
        if (part.type === "finish") {
          reason = part.finishReason;
          tokens = await this.#meter.record(
            { usage: part.usage, headers: response?.headers, messages, tools, reply: reply.parts },
            call,
          );
        } else reply.add(part);
      }
    } catch (error) {
      throw APICallError.isInstance(error)
        ? error
        : new BrokenStream((error as Error | undefined)?.message ?? messageOf(error));
    }
    if (!reason || reason.unified === "interrupted" || (reason.unified === "other" && reason.raw === undefined))
      throw new BrokenStream("The reply broke off before its end.");
    return { parts: reply.parts, garbled: reply.garbled, finish: reason.unified, tokens };
  }
}

class BrokenStream extends Error {}
