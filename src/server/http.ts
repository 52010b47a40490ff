import { once } from "node:events";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { WebSocketServer } from "ws";
import { RookeryError } from "../../protocol/errors.ts";
import type { Credentials } from "./credentials.ts";
import { panelRoute, signInRoute } from "./panel.ts";
import type { HostParts } from "./request.ts";
import { bearerOf, healthRoute, type Route, sendJson, workflowsRoute } from "./routes.ts";
import { serveSocket } from "./socket.ts";

// To import it would load all of fetch as well.
const { createServer, STATUS_CODES } = process.getBuiltinModule("node:http");

const DEFAULT_PORT = 18792;
const PORTS_TRIED = 100;
const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;
/** Room for JSON's escapes, so that a message just over the limit gets a named error and not a closed socket. */
const FRAME_SLACK = 2;

export interface Listener {
  url: string;
  clients(): number;
  close(): Promise<void>;
}

/** A page on another site can reach loopback, directly or by rebinding its name. The port may be a tunnel's. */
function isLocal({ headers: { host = "", origin } }: IncomingMessage): boolean {
  return LOOPBACK.test(host) && (origin === undefined || origin === `http://${host}`);
}

function tokenOf(request: IncomingMessage): string {
  const { headers } = request;
  const fromBrowser = headers["sec-websocket-protocol"]?.split(/, */)[1];
  return bearerOf(request) ?? String(headers["x-raven-token"] ?? fromBrowser ?? "");
}

const pathOf = ({ url = "" }: IncomingMessage) => url.split("?", 1).join("");

async function answer(
  host: HostParts,
  routes: Route[],
  credentials: Credentials,
  request: IncomingMessage,
  response: ServerResponse,
) {
  const refuse = (status: number) => sendJson(response, status, { error: STATUS_CODES[status] });
  if (!isLocal(request)) return refuse(403);
  const path = pathOf(request);
  const route = routes.find((each) => each.path.test(path));
  if (!route) return refuse(404);
  try {
    const captures = route.path.exec(path)?.slice(1) ?? [];
    await route.handle({
      request,
      response,
      host,
      credentials,
      identity: credentials.identify(tokenOf(request)),
      captures,
    });
  } catch (error) {
    host.services.log.error({ err: error, route: route.path.source }, "an HTTP request failed");
    if (response.headersSent) response.destroy();
    else refuse(500);
  }
}

async function bind(server: Server, wanted: number | undefined): Promise<number> {
  for (let port = wanted ?? DEFAULT_PORT; ; port++) {
    try {
      await once(server.listen(port, "127.0.0.1"), "listening");
      return (server.address() as AddressInfo).port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
      if (wanted !== undefined || port > DEFAULT_PORT + PORTS_TRIED) {
        throw new RookeryError("invalid_params", `Port ${port} is in use. Pick another, or 0 for any free one.`);
      }
    }
  }
}

export async function listen(
  host: HostParts,
  credentials: Credentials,
  options: { port?: number; messageBytes: number; routes: Route[] },
): Promise<Listener> {
  const sockets = new WebSocketServer({ noServer: true, maxPayload: options.messageBytes * FRAME_SLACK + 65_536 });
  // The first whose pattern matches answers.
  const routes = [healthRoute, ...options.routes, workflowsRoute, panelRoute, signInRoute];
  const server = createServer((request, response) => void answer(host, routes, credentials, request, response));
  server.on("upgrade", (request, wire, head) => {
    const identity = credentials.identify(tokenOf(request));
    const refusal = !isLocal(request) ? 403 : pathOf(request) !== "/rpc" ? 404 : !identity ? 401 : undefined;
    wire.on("error", () => wire.destroy());
    if (refusal)
      wire.end(`HTTP/1.1 ${refusal} ${STATUS_CODES[refusal]}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n`, () =>
        wire.destroy(),
      );
    else sockets.handleUpgrade(request, wire, head, (socket) => serveSocket(host, socket, wire, identity?.scope));
  });
  const port = await bind(server, options.port);
  return {
    url: `ws://127.0.0.1:${port}/rpc`,
    clients: () => sockets.clients.size,
    async close() {
      server.close();
      server.closeAllConnections();
      for (const socket of sockets.clients) socket.terminate();
    },
  };
}
