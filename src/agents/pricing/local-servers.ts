// Servers that run a model on the user's own hardware. They choose its window at start, whatever the model could take.
import { BlockList, isIP } from "node:net";
import * as z from "zod";
import type { ModelRoute } from "../models.ts";

const ASK_TIMEOUT_MS = 5000;
const LOAD_TIMEOUT_MS = 300_000;

const PRIVATE = new BlockList();
PRIVATE.addSubnet("127.0.0.0", 8);
PRIVATE.addSubnet("10.0.0.0", 8);
PRIVATE.addSubnet("172.16.0.0", 12);
PRIVATE.addSubnet("192.168.0.0", 16);
PRIVATE.addAddress("0.0.0.0");
PRIVATE.addAddress("::1", "ipv6");

/** This machine, or one on a private network. */
export function isLocalAddress(url: string): boolean {
  const host = URL.parse(url)?.hostname.replace(/^\[|\]$/g, "") ?? "";
  if (isIP(host)) return PRIVATE.check(host, isIP(host) === 6 ? "ipv6" : "ipv4");
  return /(^|\.)(localhost|local|docker\.internal)$/.test(host);
}

export interface LocalServer {
  /** Undefined if it doesn't say. */
  contextWindow(route: ModelRoute, signal: AbortSignal): Promise<number | undefined>;
  howToWiden: string;
}

/** Calls the server's own API, which lies beside `/v1`. Where that fails, the model's request will say why. */
async function ask({ baseUrl, apiKey }: ModelRoute, path: string, signal: AbortSignal, body?: object) {
  return fetch(baseUrl.replace(/\/v1$/, "") + path, {
    ...(body && { method: "POST", body: JSON.stringify(body) }),
    headers: apiKey ? { authorization: `Bearer ${apiKey}` } : {},
    signal: AbortSignal.any([signal, AbortSignal.timeout(body ? LOAD_TIMEOUT_MS : ASK_TIMEOUT_MS)]),
  })
    .then((response) => response.json())
    .catch(() => undefined);
}

const size = z.int().positive();
const props = z.object({ default_generation_settings: z.object({ n_ctx: size }) });
const loaded = z.object({ models: z.array(z.object({ name: z.string(), context_length: size.optional() })) });

const LLAMA_CPP: LocalServer = {
  async contextWindow(route, signal) {
    const answer = await ask(route, `/props?model=${encodeURIComponent(route.model)}`, signal);
    return props.safeParse(answer).data?.default_generation_settings.n_ctx;
  },
  howToWiden: "Start llama-server with a larger --ctx-size.",
};

const OLLAMA: LocalServer = {
  async contextWindow(route, signal) {
    const names = [route.model, `${route.model}:latest`].map((name) => name.toLowerCase());
    const running = async () =>
      loaded
        .safeParse(await ask(route, "/api/ps", signal))
        .data?.models.find(({ name }) => names.includes(name.toLowerCase()));
    // Only a loaded model has a window, and a request with no prompt loads it.
    const model =
      (await running()) ?? (await ask(route, "/api/generate", signal, { model: route.model }).then(running));
    return model?.context_length;
  },
  howToWiden: "Start Ollama with OLLAMA_CONTEXT_LENGTH=64000.",
};

/** The addresses whose replies have come from llama-server. */
const llamaServers = new Set<string>();

/** llama-server names itself in every reply, so no other server needs to be sent a request that it doesn't know. */
export function noteServer({ baseUrl }: ModelRoute, headers: Record<string, string | undefined> | undefined): void {
  if (headers?.server === "llama.cpp") llamaServers.add(baseUrl);
  else llamaServers.delete(baseUrl);
}

/** Ollama passes these on to its paid service. */
export const isOllamaCloud = ({ model }: ModelRoute) => /[:-]cloud$/.test(model);

export function localServerOf(route: ModelRoute): LocalServer | undefined {
  if (llamaServers.has(route.baseUrl)) return LLAMA_CPP;
  const { port, hostname } = URL.parse(route.baseUrl) ?? {};
  const isOllama = (route.provider === "ollama" || port === "11434") && hostname !== "ollama.com";
  return isOllama && !isOllamaCloud(route) ? OLLAMA : undefined;
}
