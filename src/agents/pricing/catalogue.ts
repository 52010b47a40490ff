// Prices and context windows from the catalogue that ships with Rookery. It is large, so it loads on first use.
import type { ModelRoute } from "../models.ts";

/** One request's tokens. `input` includes those that were read from the cache or written to it. */
export interface Tokens {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

export interface Listing {
  contextWindow: number | undefined;
  cost(tokens: Tokens): number | undefined;
}

/** The seller is found by its address. Behind an unknown one, such as a gateway, the model's maker sets the price. */
export async function listingOf({ baseUrl, vendor, model }: ModelRoute): Promise<Listing | undefined> {
  const { calcPrice, findProvider } = await import("@pydantic/genai-prices");
  const provider = findProvider({ providerApiUrl: baseUrl }) ?? findProvider({ providerId: vendor, modelId: model });
  const listed = provider && calcPrice({}, model, { provider });
  if (!listed) return undefined;
  return {
    contextWindow: listed.model.context_window,
    cost: ({ input, output, cacheRead, cacheWrite }) =>
      calcPrice(
        { input_tokens: input, output_tokens: output, cache_read_tokens: cacheRead, cache_write_tokens: cacheWrite },
        model,
        { provider },
      )?.total_price,
  };
}
