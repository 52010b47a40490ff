// Signing in to a server: the SDK does the protocol, and this listens for the browser's return.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { auth, extractWWWAuthenticateParams } from "@modelcontextprotocol/client";
import type { McpServerConfig } from "../../../protocol/config.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { fetchFor } from "../../lib/fetch.ts";
import type { Place } from "./connection.ts";
import { type Login, loginsOf, oauthProvider } from "./credentials.ts";

const LOGIN_MS = 5 * 60_000;
const REQUEST_MS = 30_000;

export interface PendingLogin {
  url: string;
  /** Resolves to what went wrong, or to nothing once the tokens are stored. */
  outcome: Promise<string | undefined>;
  cancel(): void;
}

/** An earlier sign-in stays as it is until this one has succeeded. */
export async function beginLogin({ services, env }: Place, entry: McpServerConfig): Promise<PendingLogin> {
  const { url: serverUrl, oauth, headers } = entry;
  if (!serverUrl) throw new Error("it is a local program, and has no sign-in.");
  const callback = new URL(oauth?.redirectUri ?? "http://127.0.0.1:0/callback");
  if (!/^http:\/\/(localhost|127\.0\.0\.1):\d+$/.test(callback.origin))
    throw new Error("oauth.redirectUri must start with http://localhost:PORT or http://127.0.0.1:PORT.");
  const listener = createServer().listen(Number(callback.port), "127.0.0.1").unref();
  await once(listener, "listening");
  callback.port = String((listener.address() as AddressInfo).port);

  const { promise: outcome, resolve } = Promise.withResolvers<string | undefined>();
  const timer = setTimeout(() => end("Nobody signed in within five minutes."), LOGIN_MS).unref();
  function end(problem?: string): void {
    clearTimeout(timer);
    listener.close();
    resolve(problem);
  }

  const state = randomUUID();
  let login: Login = { redirectUrl: callback.href };
  let url = "";
  const provider = {
    ...oauthProvider(oauth, {
      load: () => login,
      save(changed) {
        login = changed;
      },
      redirect({ href }) {
        url = href;
      },
    }),
    state: () => state,
  };
  const fetchFn = (to: string | URL, init?: RequestInit) =>
    fetchFor(String(to), env)(to, { ...init, signal: AbortSignal.timeout(REQUEST_MS) });

  async function finish(query: URLSearchParams): Promise<void> {
    const authorizationCode = query.get("code");
    if (!authorizationCode) throw new Error(`The sign-in was refused: ${query.get("error") ?? "no code was given"}.`);
    await auth(provider, {
      serverUrl: serverUrl ?? "",
      fetchFn,
      authorizationCode,
      iss: query.get("iss") ?? undefined,
    });
    loginsOf(services).update({ [serverUrl ?? ""]: login });
  }

  let returned = false;
  listener.on("request", async (request, response) => {
    const query = URL.parse(request.url ?? "", callback.href)?.searchParams;
    response.setHeader("content-type", "text/plain; charset=utf-8").setHeader("connection", "close");
    if (returned || query?.get("state") !== state)
      return void response.writeHead(400).end("This is not the sign-in that Rookery is waiting for.");
    returned = true;
    const problem = await finish(query).then(() => undefined, messageOf);
    response.writeHead(problem ? 400 : 200).end(problem ?? "You are signed in, and can close this page.");
    end(problem);
  });

  try {
    // A server's refusal says where its authorization server is described, and which scopes it wants.
    const challenge = await fetchFn(serverUrl, {
      method: entry.type === "sse" ? "GET" : "POST",
      headers: { ...headers, accept: "application/json, text/event-stream", "content-type": "application/json" },
      body: entry.type === "sse" ? undefined : JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" }),
      redirect: "manual",
    });
    await challenge.body?.cancel();
    const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(challenge);
    await auth(provider, { serverUrl, fetchFn, resourceMetadataUrl, scope: oauth?.scope ?? scope });
    // The address is handed to the system, which would open any kind.
    if (!/^https?:/.test(url)) throw new Error("its sign-in page is not a web address.");
  } catch (error) {
    end();
    throw error;
  }
  return { url, outcome, cancel: () => end("The sign-in was cancelled.") };
}
