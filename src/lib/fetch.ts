// How requests leave the host. Nothing here is global, so a program that embeds the host keeps its own settings.
import type { Dispatcher } from "undici";

const LOOPBACK = /^(127(\.\d+){3}|0\.0\.0\.0|\[::1\]|(.+\.)?localhost)$/;

/** By proxy settings, so that turns share connections. */
const dispatchers = new Map<string, Dispatcher>();

/** A `fetch` that obeys the proxy variables of `env`, and has no timeouts of its own. */
export function fetchFor(url: string, env: Readonly<NodeJS.ProcessEnv>): typeof fetch {
  const isDirect = LOOPBACK.test(URL.parse(url)?.hostname ?? "");
  // Never undefined, for which undici would look in the process's own environment.
  const read = (name: string) => (!isDirect && (env[name] || env[name.toUpperCase()])) || "";
  const address = (name: string) => read(name).replace(/^(?!$|\w+:\/\/)/, "http://");
  const proxies = { httpProxy: address("http_proxy"), httpsProxy: address("https_proxy"), noProxy: read("no_proxy") };
  return async (input, init) => {
    const { EnvHttpProxyAgent } = await import("undici");
    const dispatcher = dispatchers.getOrInsertComputed(
      JSON.stringify(proxies),
      () => new EnvHttpProxyAgent({ ...proxies, headersTimeout: 0, bodyTimeout: 0 }),
    );
    return fetch(input, Object.assign({ dispatcher }, init));
  };
}
