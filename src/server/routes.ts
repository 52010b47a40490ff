import type { IncomingMessage, ServerResponse } from "node:http";
import { VERSION } from "../../protocol/version.ts";
import type { Credentials } from "./credentials.ts";
import type { HostParts } from "./request.ts";

/** One HTTP request that has passed the Host and Origin checks. */
export interface Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly host: HostParts;
  readonly credentials: Credentials;
  /** Whose token came with it. A route that isn't open to all must check this. */
  readonly identity: ReturnType<Credentials["identify"]>;
  /** What the route's pattern captured. */
  readonly captures: string[];
}

export interface Route {
  /** Tried on the path, without its query. */
  path: RegExp;
  handle(exchange: Exchange): unknown;
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json", "cache-control": "no-store" });
  response.end(JSON.stringify(body));
}

export const healthRoute: Route = {
  path: /^\/health$/,
  handle: ({ response }) => sendJson(response, 200, { ok: true, service: "rookery", server_version: VERSION }),
};
