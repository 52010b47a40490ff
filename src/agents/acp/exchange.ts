import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import type {
  ContentBlock,
  InitializeResponse,
  PromptResponse,
  SessionUpdate,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import type { PendingSteer, Turn } from "../../core/backend.ts";
import type { Spent } from "../../core/entries.ts";
import { readAttachments } from "../media.ts";
import type { Route } from "./agent-process.ts";
import { type AgentSession, save, savedOf } from "./agent-session.ts";
import { dialectOf } from "./steering.ts";
import { decide, nameOf, outputOf } from "./tool-calls.ts";
import { growth, type ReportedUsage, tokensOf } from "./usage.ts";

const CANCEL_PATIENCE_MS = 4000;
/** A turn that the agent started by itself has no end that we are told of, so silence has to do. */
const STRAY_TURN_QUIET_MS = 5000;

const UNFINISHED: Record<string, string> = {
  max_tokens: "The reply was cut off at the model's output limit.",
  max_turn_requests: "The agent stopped at its own limit of model calls.",
  refusal: "The model refused.",
  cancelled: "The agent cancelled the turn by itself.",
};

const textBlock = (text: string): ContentBlock => ({ type: "text", text });

/** One turn on an ACP session: prompts and steers go out, updates and permission requests come back. */
export class Exchange implements Route {
  readonly #turn: Turn<"acp">;
  readonly #session: AgentSession;
  readonly #greeting: InitializeResponse;
  readonly #calls = new Map<string, ToolCallUpdate>();
  #reply = "";
  #needsBreak = false;
  #heardAt = 0;
  #prompting = false;
  #strayTurn = false;
  #deliveries: Promise<void> = Promise.resolve();

  constructor(turn: Turn<"acp">, session: AgentSession, greeting: InitializeResponse) {
    this.#turn = turn;
    this.#session = session;
    this.#greeting = greeting;
  }

  async run(): Promise<string> {
    const turn = this.#turn;
    const session = this.#session;
    let blocks = await this.#opening();
    turn.signal.throwIfAborted();
    let killer: NodeJS.Timeout | undefined;
    const cancel = () => {
      session.process.notify("session/cancel", { sessionId: session.id });
      killer = setTimeout(() => session.process.kill(), CANCEL_PATIENCE_MS);
    };
    turn.signal.addEventListener("abort", cancel);
    turn.onSteer((steer) => {
      this.#deliveries = this.#deliveries.then(() => this.#deliver(steer));
    });
    session.turn = this;
    try {
      // A steer that the agent missed goes in as the next prompt, which keeps the promise of `injected`.
      do {
        await this.#prompt(blocks);
        blocks = [];
      } while (!turn.finish());
      save(turn, { hasContext: true });
      return this.#reply;
    } finally {
      session.turn = undefined;
      turn.signal.removeEventListener("abort", cancel);
      clearTimeout(killer);
      if (session.process.failure) await session.process.gone;
    }
  }

  update(update: SessionUpdate): void {
    const turn = this.#turn;
    this.#heardAt = performance.now();
    if (update.sessionUpdate === "agent_message_chunk" || update.sessionUpdate === "agent_thought_chunk") {
      if (update.content.type !== "text" || typeof update.content.text !== "string") return;
      if (update.sessionUpdate === "agent_thought_chunk") turn.thinking(update.content.text);
      else this.#say(update.content.text);
    } else if (update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update") {
      const call = this.#track(update);
      if (call.status !== "completed" && call.status !== "failed") return;
      turn.toolEnded(call.toolCallId, outputOf(call));
      this.#calls.delete(call.toolCallId);
    } else if (update.sessionUpdate === "usage_update" && update.cost?.currency === "USD") {
      this.#account({ usd: update.cost.amount }, true);
    }
  }

  permission: Route["permission"] = (request) => decide(this.#turn, this.#track(request.toolCall), request);

  async #opening(): Promise<ContentBlock[]> {
    const turn = this.#turn;
    const takes = this.#greeting.agentCapabilities?.promptCapabilities;
    const attachments = (await readAttachments(turn.options.media)).map((file): ContentBlock => {
      if ("text" in file) return textBlock(file.text);
      if (takes?.image && file.mediaType.startsWith("image/"))
        return { type: "image", data: file.base64, mimeType: file.mediaType };
      const uri = pathToFileURL(file.path).href;
      if (takes?.embeddedContext)
        return { type: "resource", resource: { uri, blob: file.base64, mimeType: file.mediaType } };
      return { type: "resource_link", uri, name: file.path, mimeType: file.mediaType };
    });
    const context = [this.#session.unsentSystemPrompt, turn.preamble].flatMap((text) =>
      text ? [textBlock(`${text}\n\n`)] : [],
    );
    this.#session.unsentSystemPrompt = undefined;
    return [...context, textBlock(turn.prompt), ...attachments];
  }

  async #prompt(blocks: ContentBlock[]): Promise<void> {
    const turn = this.#turn;
    const { process, id } = this.#session;
    turn.signal.throwIfAborted();
    const { steers } = turn;
    const prompt = [...blocks, ...steers.map(({ text }, i) => textBlock(blocks.length || i ? `\n\n${text}` : text))];
    const responding = process.request<PromptResponse & { usage?: ReportedUsage }>("session/prompt", {
      sessionId: id,
      prompt,
    });
    for (const steer of steers) turn.receipt(steer, "delivered");
    this.#prompting = true;
    const { stopReason, usage } = await responding.finally(() => {
      this.#prompting = false;
    });
    if (usage) this.#account(tokensOf(usage), turn.agent.usage !== "turn");
    turn.signal.throwIfAborted();
    if (stopReason !== "end_turn")
      throw new Error(UNFINISHED[stopReason] ?? `The agent ended its turn with "${stopReason}".`);
    this.#needsBreak = true;
    for (let settled: unknown; settled !== this.#deliveries; await settled) settled = this.#deliveries;
    while (this.#strayTurn && (this.#calls.size || performance.now() - this.#heardAt < STRAY_TURN_QUIET_MS)) {
      if (process.failure) throw process.failure;
      await sleep(50, undefined, { signal: turn.signal });
    }
    this.#strayTurn = false;
  }

  async #deliver(steer: PendingSteer): Promise<void> {
    const dialect = dialectOf(this.#greeting);
    if (!dialect || !this.#prompting || !this.#turn.steers.includes(steer)) return;
    const delivery = await dialect.deliver(this.#session, steer.text).catch(() => "missed");
    if (delivery === "missed") return;
    this.#turn.receipt(steer, "delivered");
    this.#heardAt = performance.now();
    this.#strayTurn ||= delivery === "new_turn";
  }

  #say(text: string): void {
    const delta = this.#needsBreak && this.#reply && !this.#reply.endsWith("\n") ? `\n\n${text}` : text;
    this.#needsBreak = false;
    // Past the limit the turn fails anyway, so the rest needn't be held.
    if (this.#reply.length <= this.#turn.config.limits.messageBytes) this.#reply += delta;
    this.#turn.text(delta);
  }

  #track(update: ToolCallUpdate): ToolCallUpdate {
    const id = String(update.toolCallId);
    const known = this.#calls.get(id);
    const given = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
    const call = { ...known, ...Object.fromEntries(given), toolCallId: id };
    this.#calls.set(id, call);
    this.#needsBreak = true;
    if (!known) this.#turn.toolStarted(id, nameOf(call), update.rawInput ?? {});
    return call;
  }

  #account(reported: Spent, isRunningTotal: boolean): void {
    const turn = this.#turn;
    const { totals = {} } = savedOf(turn);
    const spent = growth(isRunningTotal ? totals : {}, reported);
    if (Object.keys(spent).length) turn.spent(spent);
    if (isRunningTotal) save(turn, { totals: { ...totals, ...reported } });
  }
}
