import { Client } from "../../../protocol/client.ts";
import type { Call } from "../../../protocol/methods.ts";
import { PANEL_PROTOCOL, SIGN_IN_PATH } from "../../../protocol/panel.ts";
import { splitHash } from "./route.ts";
import { createStore } from "./store.ts";

const RETRY_MS = 1000;
/** Storage belongs to this port alone. A cookie would go to every other server on loopback too. */
const CREDENTIAL = "rookery.credential";

export const connection = createStore<"connecting" | "connected" | "lost" | "signed-out">("connecting");

let adopt: (client: Client) => void;
export const client = new Promise<Client>((resolve) => {
  adopt = resolve;
});

export const call = (async (method, params) => (await client).call(method, params)) as Call;

function askHost(secret: string): Promise<Response> {
  return fetch(SIGN_IN_PATH, { method: "POST", headers: { authorization: `Bearer ${secret}` } });
}

/** Trades the link's nonce for a credential, and takes it out of the address bar and the history. */
async function signIn(): Promise<void> {
  const [path, query] = splitHash();
  const nonce = query.get("nonce");
  if (!nonce) return;
  query.delete("nonce");
  history.replaceState(null, "", `#${path}${query.size ? `?${query}` : ""}`);
  const response = await askHost(nonce);
  if (response.ok) localStorage.setItem(CREDENTIAL, (await response.json()).credential);
}

async function dial(): Promise<WebSocket> {
  const credential = localStorage.getItem(CREDENTIAL);
  // A browser doesn't say why a socket was refused, so a plain request finds out first.
  if (!credential || (await askHost(credential)).status === 401) {
    connection.set("signed-out");
    localStorage.removeItem(CREDENTIAL);
    throw new Error("Not signed in.");
  }
  const socket = new WebSocket(`ws://${location.host}/rpc`, [PANEL_PROTOCOL, credential]);
  return new Promise((resolve, reject) => {
    socket.onopen = () => resolve(socket);
    socket.onerror = () => reject(new Error("The host does not answer."));
  });
}

export async function connect(): Promise<void> {
  // A new link pasted into an open tab loads no page.
  addEventListener("hashchange", () => void signIn().catch(() => {}));
  await signIn().catch(() => {});
  for (;;) {
    const opened = await Client.open({ dial }).catch(() => undefined);
    if (opened) {
      opened.onConnection((connected) => connection.set(connected ? "connected" : "lost"));
      adopt(opened);
      return connection.set("connected");
    }
    if (connection.get() === "connecting") connection.set("lost");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** Returns the way to stop. */
export function onReconnect(listener: () => void): () => void {
  return connection.subscribe(() => connection.get() === "connected" && listener());
}
