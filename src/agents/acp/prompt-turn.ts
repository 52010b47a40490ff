import { setTimeout as sleep } from "node:timers/promises";
import type { ContentBlock, InitializeResponse, PromptResponse, SessionUpdate } from "@agentclientprotocol/sdk";
import { messageOf, overLimit } from "../../../protocol/errors.ts";
import { cut } from "../../../protocol/format/text.ts";
import { isRecord } from "../../../protocol/objects.ts";
import { Outage, type PendingSteer, QuotaSpent, type Turn } from "../../core/session/backend.ts";
import type { Spent } from "../../core/state/entries.ts";
import { backoffMs, isOutage, isRateLimit, MAX_WAIT_MS, quotaError, statedWaitMs } from "../rate-limits.ts";
import type { Preset } from "../vendors/preset.ts";
import { presetOf } from "../vendors/presets.ts";
import { AfterSteer } from "./after-steer.ts";
import { Refused, type Route } from "./agent-process.ts";
import { type AgentSession, save, savedOf } from "./agent-session.ts";
import { CallLog } from "./call-log.ts";
import { isWithin } from "./config-options.ts";
import { asText, openingOf, textBlock } from "./prompts.ts";
import { dialectOf } from "./steering.ts";
import { decide, nameOf } from "./tool-calls.ts";
import type { Grant } from "./tool-endpoint.ts";
import { growth, type ReportedUsage, tokensOf } from "./usage.ts";

const CANCEL_PATIENCE_MS = 4000;
const MAX_REPROMPTS = 3;
const AFTER_RATE_LIMIT = "A rate limit stopped you. Go on with the task.";

const UNFINISHED: Record<string, string> = {
  max_tokens: "The reply was cut off at the model's output limit.",
  max_turn_requests: "The agent stopped at its own limit of model calls.",
  refusal: "The model refused.",
  cancelled: "The agent cancelled the turn by itself.",
};

type Response = PromptResponse & { usage?: ReportedUsage };

/** One turn on an ACP session: prompts and steers go out, updates and permission requests come back. */
export class Exchange implements Route {
  readonly #turn: Turn<"acp">;
  readonly #session: AgentSession;
  readonly #greeting: InitializeResponse;
  readonly #calls: CallLog;
  /** The calls of which only a part was read. */
  readonly #abridged = new Set<string>();
  #afterSteer = new AfterSteer();
  readonly #preset: Preset | undefined;
  readonly #grant: Grant | undefined;
  readonly #overlaps: Promise<Response>[] = [];
  readonly #denials: { what: string; reason: string; feedback?: string }[] = [];
  #spokeSinceDenial = false;
  #thought = 0;
  #reprompts = 0;
  #retries = 0;
  /** Where in the reply an error's text begins. */
  #failedAt: number | undefined;
  #breach: Error | undefined;
  #killer: NodeJS.Timeout | undefined;
  #reply = "";
  #needsBreak = false;
  #prompting = false;
  #deliveries: Promise<void> = Promise.resolve();

  constructor(turn: Turn<"acp">, session: AgentSession, greeting: InitializeResponse, grant: Grant | undefined) {
    this.#grant = grant;
    this.#preset = presetOf(turn.agent);
    this.#turn = turn;
    this.#calls = new CallLog(turn);
    this.#session = session;
    this.#greeting = greeting;
  }

  async run(): Promise<string> {
    const turn = this.#turn;
    const session = this.#session;
    let blocks = await openingOf(turn, session, this.#greeting);
    turn.signal.throwIfAborted();
    turn.signal.addEventListener("abort", this.#cancel);
    turn.onSteer((steer) => {
      this.#deliveries = this.#deliveries.then(() => this.#deliver(steer));
    });
    const aside = session.begin(this);
    if (aside) turn.notice(`After its last turn had ended, "${turn.agent.name}" went on:\n${aside}`);
    try {
      // A steer that the agent missed goes in as the next prompt, which keeps the promise of `injected`.
      do blocks = await this.#prompt(blocks);
      while (blocks.length || !turn.finish());
      save(turn, { hasContext: true, cursor: session.endCursor, needsBrief: undefined });
      return this.#reply;
    } catch (error) {
      throw this.#breach ?? error;
    } finally {
      session.turn = undefined;
      this.#calls.close();
      turn.signal.removeEventListener("abort", this.#cancel);
      clearTimeout(this.#killer);
      if (session.process.failure) await session.process.gone;
    }
  }

  update(update: SessionUpdate): void {
    if (this.#breach) return;
    this.#afterSteer.heard(update);
    if (update._meta && this.#preset?.signalsFailure?.(update._meta)) this.#failedAt ??= this.#reply.length;
    if (update.sessionUpdate === "current_mode_update" || update.sessionUpdate === "config_option_update") {
      this.#holdToMode();
    } else if (update.sessionUpdate === "agent_message_chunk" || update.sessionUpdate === "agent_thought_chunk") {
      // Qwen counts each model call here, and nothing on the response.
      if (isRecord(update._meta?.usage)) this.#account(tokensOf(update._meta.usage), false);
      if (update.content.type !== "text" || typeof update.content.text !== "string") return;
      if (update.content.text) this.#calls.flush();
      if (update.sessionUpdate === "agent_thought_chunk") this.#think(update.content.text);
      else this.#say(update.content.text);
    } else if (update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update") {
      this.#calls.update(update, update.sessionUpdate === "tool_call");
      this.#afterCall();
    } else if (update.sessionUpdate === "plan") {
      this.#calls.plan(update.entries);
      this.#afterCall();
    } else if (update.sessionUpdate === "usage_update" && update.cost?.currency === "USD") {
      this.#account({ usd: update.cost.amount }, true);
    }
  }

  permission: Route["permission"] = async (request) => {
    // What the user can't be shown whole can't be approved.
    if (this.#abridged.has(request.toolCall.toolCallId)) this.abridged(undefined);
    if (this.#breach) return { outcome: { outcome: "cancelled" } };
    const call = this.#calls.askedAbout(request.toolCall);
    this.#afterCall();
    if (this.#breach) return { outcome: { outcome: "cancelled" } };
    const { decision, response } = await decide(this.#turn, call, request, this.#grant?.tools ?? []);
    if (!decision.allowed) {
      this.#denials.push({ what: nameOf(call), ...decision });
      this.#spokeSinceDenial = false;
    }
    return response;
  };

  /** A tool's output may be cut. Any other part that is missing would make the result a wrong one. */
  abridged(toolCallId: string | undefined): void {
    const { messageBytes } = this.#turn.config.limits;
    if (toolCallId !== undefined) this.#abridged.add(toolCallId);
    else this.#stop(overLimit("messageBytes", messageBytes, "A message of the agent's is too long"));
  }

  drain(): string[] {
    const steers = this.#preset?.steering === "drain" ? this.#turn.steers : [];
    for (const steer of steers) this.#turn.receipt(steer, "delivered");
    return steers.map(({ text }) => text);
  }

  /** Sends one prompt, with the steers that are pending, and returns what must be said next, if anything. */
  async #prompt(blocks: ContentBlock[]): Promise<ContentBlock[]> {
    const turn = this.#turn;
    turn.signal.throwIfAborted();
    turn.checkBudget();
    const { steers } = turn;
    const prompt = [...blocks, ...steers.map(({ text }, i) => textBlock(blocks.length || i ? `\n\n${text}` : text))];
    const replyBefore = this.#reply.length;
    this.#session.endCursor = undefined;
    save(turn, { cursor: undefined });
    const responding = this.#send(prompt);
    for (const steer of steers) turn.receipt(steer, "delivered");
    try {
      const stopReason = await this.#ending(responding);
      const again = this.#afterDenial(stopReason);
      if (again) return [textBlock(again)];
      if (stopReason !== "end_turn")
        throw new Error(UNFINISHED[stopReason] ?? `The agent ended its turn with "${stopReason}".`);
      return [];
    } catch (error) {
      await this.#outlast(error);
      this.#reply = this.#reply.slice(0, replyBefore);
      return this.#calls.count ? [textBlock(AFTER_RATE_LIMIT)] : prompt;
    }
  }

  #send(prompt: ContentBlock[]): Promise<Response> {
    const { process, id } = this.#session;
    return process.request<Response>("session/prompt", { sessionId: id, prompt: asText(prompt, this.#turn) });
  }

  /** Waits for a prompt's response, and for all that its steers set going. */
  async #ending(responding: Promise<Response>): Promise<string> {
    const turn = this.#turn;
    this.#prompting = true;
    this.#failedAt = undefined;
    this.#afterSteer = new AfterSteer();
    let response: Response;
    try {
      response = await responding;
    } finally {
      this.#prompting = false;
      this.#needsBreak = true;
      for (let settled: unknown; settled !== this.#deliveries; await settled) settled = this.#deliveries;
      await Promise.allSettled(this.#overlaps);
    }
    // Prompts that overlap end together, and each response tells of the whole turn.
    for (const overlap of this.#overlaps.splice(0)) response = await overlap;
    if (isRecord(response.usage)) this.#account(tokensOf(response.usage), turn.agent.usage !== "turn");
    turn.signal.throwIfAborted();
    if (response.stopReason === "end_turn" && this.#failedAt === undefined) await this.#awaitStrayWork();
    if (this.#breach) throw this.#breach;
    if (this.#failedAt !== undefined)
      throw new Refused(`"${turn.agent.name}" failed: ${this.#reply.slice(this.#failedAt).trim()}`);
    if (typeof response.stopReason === "string") return response.stopReason;
    throw new Error(
      `"${turn.agent.name}" answered the prompt without a stopReason: ${cut(JSON.stringify(response), 200)}`,
    );
  }

  async #awaitStrayWork(): Promise<void> {
    const endedAt = performance.now();
    while (!this.#breach && this.#afterSteer.mayBeWorking(endedAt, this.#calls.busy)) {
      if (this.#session.process.failure) throw this.#session.process.failure;
      await sleep(50, undefined, { signal: this.#turn.signal });
    }
  }

  /** Some agents take a denial for the end of the turn, and ACP has no place for the user's reason. */
  #afterDenial(stopReason: string): string | undefined {
    const denials = this.#denials.splice(0);
    const gaveUp = stopReason === "cancelled" || (stopReason === "end_turn" && !this.#spokeSinceDenial);
    if (!denials.length || !(gaveUp || denials.some(({ feedback }) => feedback))) return undefined;
    if (this.#reprompts++ < MAX_REPROMPTS)
      return `${denials.map(({ what, reason }) => `${what}: ${reason}`).join("\n")}\nGo on without that, or say what you could not do.`;
    if (gaveUp) throw new Error(`The agent kept trying what it may not do. ${denials.at(-1)?.reason}`);
    return undefined;
  }

  /** Waits out a rate limit that the agent's own retries didn't, and throws any other error. */
  async #outlast(error: unknown): Promise<void> {
    const turn = this.#turn;
    if (!(error instanceof Refused) || turn.signal.aborted) throw error;
    const { message } = error;
    const stated = statedWaitMs(message);
    const waitMs = stated ?? backoffMs(this.#retries + 2);
    const spent = quotaError(message);
    if (spent) throw spent;
    if (isRateLimit(message) && waitMs > MAX_WAIT_MS) throw new QuotaSpent(message, stated);
    if (!isRateLimit(message) || this.#retries++ >= MAX_REPROMPTS)
      throw isOutage(message) ? new Outage(message) : error;
    turn.retrying(message, Date.now() + waitMs);
    await sleep(waitMs, undefined, { signal: turn.signal });
  }

  /** An agent can change its own mode, as when it leaves a plan. If it won't go back, it is stopped. */
  #holdToMode(): void {
    const session = this.#session;
    if (!this.#preset || !session.mode || isWithin(session.mode.current, this.#turn)) return;
    session
      .setMode(this.#turn)
      .catch((error) =>
        this.#stop(new Error(`The agent went into a mode wider than ${this.#turn.mode}. ${messageOf(error)}`)),
      );
  }

  /** Ends the turn for a fault of the agent's. */
  #stop(breach: Error): void {
    this.#breach ??= breach;
    this.#cancel();
  }

  readonly #cancel = (): void => {
    if (this.#killer) return;
    const { process, id } = this.#session;
    process.notify("session/cancel", { sessionId: id });
    this.#killer = setTimeout(() => process.kill(), CANCEL_PATIENCE_MS);
  };

  async #deliver(steer: PendingSteer): Promise<void> {
    const dialect = dialectOf(this.#greeting, this.#preset);
    if (!dialect || !this.#prompting || !this.#turn.steers.includes(steer)) return;
    const overlap = (text: string) => {
      const responding = this.#send([textBlock(text)]);
      // Its failure is seen when the first prompt has ended.
      responding.catch(() => {});
      this.#overlaps.push(responding);
    };
    const sentAt = performance.now();
    const delivery = await dialect.deliver(this.#session, steer.text, overlap).catch(() => "missed");
    if (delivery === "missed") return;
    this.#turn.receipt(steer, "delivered");
    // A second prompt has a response of its own, which says when the work on it has ended.
    if (!this.#overlaps.length) this.#afterSteer.delivered(sentAt, delivery === "new_turn");
  }

  #think(text: string): void {
    const { messageBytes } = this.#turn.config.limits;
    this.#thought += text.length;
    if (this.#thought <= messageBytes) this.#turn.thinking(text);
    else this.#stop(overLimit("messageBytes", messageBytes, "The agent's thinking is too long"));
  }

  #say(text: string): void {
    if (!text) return;
    this.#spokeSinceDenial = true;
    const delta = this.#needsBreak && this.#reply && !this.#reply.endsWith("\n") ? `\n\n${text}` : text;
    this.#needsBreak = false;
    const { messageBytes } = this.#turn.config.limits;
    if (this.#reply.length + delta.length > messageBytes) {
      this.#stop(overLimit("messageBytes", messageBytes, "The reply is too long"));
    } else if (!this.#breach) {
      this.#reply += delta;
      this.#turn.text(delta);
    }
  }

  #afterCall(): void {
    this.#needsBreak = true;
    const { toolCalls } = this.#turn.config.limits;
    if (this.#calls.count > toolCalls)
      this.#stop(overLimit("toolCalls", toolCalls, "The agent made too many tool calls"));
  }

  #account(reported: Spent, isRunningTotal: boolean): void {
    const turn = this.#turn;
    const { totals = {} } = savedOf(turn);
    const spent = growth(isRunningTotal ? totals : {}, reported);
    if (Object.keys(spent).length) turn.spent(spent);
    if (isRunningTotal) save(turn, { totals: { ...totals, ...reported } });
  }
}
