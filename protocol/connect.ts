import { once } from "node:events";
import { Client } from "./client.ts";
import { messageOf, RookeryError } from "./errors.ts";
import { readServeFile, resolveHome } from "./serve-file.ts";

export { Client, type Subscription } from "./client.ts";
export { RookeryError } from "./errors.ts";
export type { QuestionNotice, SessionEvent } from "./events.ts";
export type { MethodName, Params, Result } from "./methods.ts";

export interface ConnectOptions {
  url?: string;
  token?: string;
  home?: string;
  patienceMs?: number;
}

/** Connects to `url`, or to the host of `home`, whose address is read again at each reconnection. */
export function connect(options: ConnectOptions = {}): Promise<Client> {
  const home = resolveHome(options.home);
  return Client.open({
    patienceMs: options.patienceMs,
    async dial() {
      try {
        const { url, token } = options.url ? { url: options.url, token: options.token } : readServeFile(home);
        // Not before a host is known to be there, so that a command which has to start one does that first.
        const { default: WebSocket } = await import("ws");
        const socket = new WebSocket(url, {
          headers: { authorization: `Bearer ${options.token ?? token}` },
          handshakeTimeout: 10_000,
          maxPayload: 0,
        });
        // `close` follows every error, and that is where the client reacts.
        socket.on("error", () => {});
        await once(socket, "open");
        return socket;
      } catch (error) {
        const cause = messageOf(error);
        const where = options.url ?? home;
        if (cause.endsWith(": 401")) throw new RookeryError("forbidden", `The host at ${where} refused the token.`);
        throw new RookeryError(
          "disconnected",
          `No host answers at ${where} (${cause}). Start one with \`rookery serve\`.`,
        );
      }
    },
  });
}
