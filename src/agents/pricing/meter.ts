import type { LanguageModelV4Usage } from "@ai-sdk/provider";
import type { BoundTool, Turn } from "../../core/session/backend.ts";
import type { ModelCall } from "../../core/state/entries.ts";
import { tokensIn } from "../../core/turn/usage-estimate.ts";
import { estimateTokens } from "../builtin/conversation.ts";
import type { ReplyPart } from "../builtin/messages.ts";
import type { PromptMessage } from "../builtin/sdk-messages.ts";
import type { ModelRoute } from "../models.ts";
import { type Listing, listingOf, type Tokens } from "./catalogue.ts";
import { isLocalAddress, isOllamaCloud, type LocalServer, localServerOf, noteServer } from "./local-servers.ts";

/** Below this, the instructions and one file fill the window. */
const MIN_USEFUL_WINDOW = 8192;

export interface Exchange {
  usage: LanguageModelV4Usage;
  /** The reply's. */
  headers: Record<string, string | undefined> | undefined;
  messages: readonly PromptMessage[];
  tools: readonly Pick<BoundTool, "name" | "description" | "inputSchema">[] | undefined;
  reply: ReplyPart[];
}

function estimate({ messages, tools = [], reply }: Exchange) {
  const sizes = messages.map((each) => (each.role === "system" ? tokensIn(each.content) : estimateTokens([each])));
  return {
    input: sizes.reduce((sum, size) => sum + size, tokensIn(JSON.stringify(tools))),
    output: estimateTokens([{ role: "assistant", content: reply }]),
  };
}

const amount = (value: unknown) => (typeof value === "number" && value >= 0 ? value : undefined);

/** OpenRouter's charge. With the user's own key for a provider, that is only a fee on top of the provider's. */
function reportedCost({ raw }: LanguageModelV4Usage): number | undefined {
  const cost = amount(raw?.cost);
  const details = raw?.cost_details as { upstream_inference_cost?: unknown } | null | undefined;
  return cost === undefined ? undefined : cost + ((raw?.is_byok && amount(details?.upstream_inference_cost)) || 0);
}

/** Counts and prices one turn's requests to a model, and keeps its route's `contextWindow` true. */
export class Meter {
  readonly #turn: Turn;
  readonly #route: ModelRoute;
  readonly #listing: Listing | undefined;
  #server: LocalServer | undefined;

  private constructor(turn: Turn, route: ModelRoute, listing: Listing | undefined) {
    this.#turn = turn;
    this.#route = route;
    this.#listing = listing;
  }

  static async for(turn: Turn, route: ModelRoute): Promise<Meter> {
    const meter = new Meter(turn, route, await listingOf(route));
    meter.#setWindow(meter.#listing?.contextWindow);
    await meter.#askServer();
    return meter;
  }

  /** Adds a reply to the turn's usage and to `call`. Returns the size of the conversation, if the provider said. */
  async record(exchange: Exchange, call: ModelCall): Promise<number | undefined> {
    const { usage, headers } = exchange;
    noteServer(this.#route, headers);
    await this.#askServer();
    const { cacheRead = 0, cacheWrite = 0, total = 0 } = usage.inputTokens;
    const reported = { input: Math.max(total, cacheRead + cacheWrite), output: usage.outputTokens.total ?? 0 };
    // Every request has some input, so none means that it wasn't reported.
    const estimated = !reported.input || undefined;
    const guess = estimated && estimate(exchange);
    const input = Math.ceil(guess?.input ?? reported.input);
    const output = reported.output || Math.ceil(guess?.output ?? 0);
    const usd = reportedCost(usage) ?? this.#cost({ input, output, cacheRead, cacheWrite });
    this.#turn.spent({ input, output, usd, estimated, unpriced: usd === undefined ? this.#route.id : undefined });
    const cache = { cacheRead: usage.inputTokens.cacheRead, cacheWrite: usage.inputTokens.cacheWrite };
    Object.assign(call, { input, output, usd, estimated, ...cache });
    return estimated ? undefined : input + output;
  }

  #cost(tokens: Tokens): number | undefined {
    const route = this.#route;
    const price = this.#turn.config.models?.prices?.[route.id];
    if (price) {
      const { input, output, cacheRead, cacheWrite } = tokens;
      const cached = cacheRead * (price.cacheRead ?? price.input) + cacheWrite * (price.cacheWrite ?? price.input);
      return ((input - cacheRead - cacheWrite) * price.input + cached + output * price.output) / 1e6;
    }
    if (this.#server) return 0;
    // A local address may be a gateway to a paid model, so the catalogue comes first.
    if (this.#listing) return this.#listing.cost(tokens);
    return isLocalAddress(route.baseUrl) && !route.vendor && !isOllamaCloud(route) ? 0 : undefined;
  }

  #setWindow(tokens: number | undefined): void {
    if (tokens && !this.#route.windowIsSet) this.#route.contextWindow = tokens;
  }

  async #askServer(): Promise<void> {
    const server = localServerOf(this.#route);
    if (server === this.#server) return;
    this.#server = server;
    const tokens = await server?.contextWindow(this.#route, this.#turn.signal);
    this.#setWindow(tokens);
    if (server && tokens && tokens < MIN_USEFUL_WINDOW)
      this.#turn.notice(`${this.#route.id} has a window of only ${tokens} tokens. ${server.howToWiden}`);
  }
}
