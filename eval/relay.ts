// The agents have no network. They reach the model through a Unix socket, and never see its key.
import { once } from "node:events";
import { createServer, request as http } from "node:http";
import { request as https } from "node:https";
import { type AddressInfo, connect, createServer as createTcpServer } from "node:net";
import { pipeline } from "node:stream";
import type { ModelRoute } from "../src/agents/models.ts";

function keyHeader({ api, apiKey }: ModelRoute) {
  if (!apiKey) return {};
  if (api === "anthropic") return { "x-api-key": apiKey };
  return api === "google" ? { "x-goog-api-key": apiKey } : { authorization: `Bearer ${apiKey}` };
}

/** Outside the namespace: passes requests on to the model's server, and to no other. */
export async function serveModel(route: ModelRoute, socket: string): Promise<void> {
  const url = new URL(route.baseUrl);
  const server = createServer((request, response) => {
    const headers = { ...request.headers, host: url.host, ...keyHeader(route) };
    const send = url.protocol === "https:" ? https : http;
    const upstream = send(url, { method: request.method, path: request.url, headers }, (reply) => {
      response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
      pipeline(reply, response, () => {});
    });
    upstream.on("error", (error) =>
      response.headersSent ? response.destroy() : response.writeHead(502).end(error.message),
    );
    response.on("close", () => upstream.destroy());
    request.pipe(upstream);
  });
  await once(server.listen(socket).unref(), "listening");
}

/** Inside it: returns a loopback origin that leads to the socket. */
export async function reachModel(socket: string): Promise<string> {
  const server = createTcpServer((client) => pipeline(client, connect(socket), client, () => {}));
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
