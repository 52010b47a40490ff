// The search services that `webSearch` in the config can name.
import * as z from "zod";
import type { Config } from "../../../protocol/config.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { tryParseJson } from "../../../protocol/objects.ts";
import type { Turn } from "../../core/session/backend.ts";
import { fetchFor } from "../../lib/fetch.ts";

const MAX_RESULTS = 8;
const MAX_SNIPPET = 600;
const SEARCH_SECONDS = 30;

type Settings = NonNullable<Config["webSearch"]>;

const optionalText = z.string().nullish();
const results = z.array(
  z.object({ url: z.string(), title: optionalText, content: optionalText, description: optionalText }),
);
const plainReply = z.object({ results }).transform((reply) => reply.results);

interface Service {
  baseUrl?: string;
  apiKeyEnv?: string;
  request(query: string, key: string | undefined): { path: string } & RequestInit;
  reply: z.ZodType<z.output<typeof results>>;
}

const SERVICES: Record<Settings["service"], Service> = {
  brave: {
    baseUrl: "https://api.search.brave.com/res/v1",
    apiKeyEnv: "BRAVE_API_KEY",
    request: (q, key = "") => ({
      path: `/web/search?${new URLSearchParams({ q, count: String(MAX_RESULTS), text_decorations: "false" })}`,
      headers: { accept: "application/json", "x-subscription-token": key },
    }),
    // With no results, there is no `web`.
    reply: z.object({ web: z.object({ results }).nullish() }).transform(({ web }) => web?.results ?? []),
  },
  tavily: {
    baseUrl: "https://api.tavily.com",
    apiKeyEnv: "TAVILY_API_KEY",
    request: (query, key) => ({
      path: "/search",
      method: "POST",
      headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
      body: JSON.stringify({ query, max_results: MAX_RESULTS }),
    }),
    reply: plainReply,
  },
  searxng: { request: (q) => ({ path: `/search?${new URLSearchParams({ q, format: "json" })}` }), reply: plainReply },
};

export async function searchService(turn: Turn, settings: Settings, query: string): Promise<string> {
  const { baseUrl = "", apiKeyEnv, request, reply } = { ...SERVICES[settings.service], ...settings };
  const failure = (cause: string) => new Error(`The search service ${settings.service} failed: ${cause}`);
  const key = apiKeyEnv && turn.env[apiKeyEnv];
  if (apiKeyEnv && !key) throw failure(`it needs ${apiKeyEnv} to be set.`);
  const { path, ...init } = request(query, key);
  const signal = AbortSignal.any([turn.signal, AbortSignal.timeout(SEARCH_SECONDS * 1000)]);
  // A redirect would take the key along.
  const response = await fetchFor(baseUrl, turn.env)(baseUrl.replace(/\/+$/, "") + path, {
    ...init,
    redirect: "error",
    signal,
  }).catch((error) => Promise.reject(failure(messageOf(error.cause ?? error))));
  const body = await response.text();
  const found = response.ok && reply.safeParse(tryParseJson(body)).data;
  if (!found) throw failure(`HTTP ${response.status}, with no list of results: ${oneLine(turn.redact(body), 300)}`);
  const texts = found
    .slice(0, MAX_RESULTS)
    .map(({ title, url, content, description }) =>
      `${title ?? ""}\n${url}\n${oneLine(content ?? description ?? "", MAX_SNIPPET)}`.trim(),
    );
  return texts.join("\n\n") || "No results.";
}
