import type { IncomingMessage, ServerResponse } from "node:http";
import { RookeryError } from "../../protocol/errors.ts";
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

export function bearerOf({ headers }: IncomingMessage): string | undefined {
  return /^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1];
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json", "cache-control": "no-store" });
  response.end(JSON.stringify(body));
}

export const healthRoute: Route = {
  path: /^\/health$/,
  handle: ({ response }) => sendJson(response, 200, { ok: true, service: "rookery", server_version: VERSION }),
};

export const workflowsRoute: Route = {
  path: /^\/chat\/([^/]+)\/workflows\/?$/,
  async handle({ request, response, host, identity, captures: [session_id] }) {
    if (!identity) return sendJson(response.setHeader("www-authenticate", "Bearer"), 401, { error: "Unauthorized" });
    if (identity.scope) return sendJson(response, 403, { error: "An agent's token can't read this." });
    if (request.method !== "GET") return sendJson(response.setHeader("allow", "GET"), 405, { error: "Use GET." });
    try {
      sendJson(response, 200, await host.call("workflow.progress", { session_id }));
    } catch (error) {
      if (!(error instanceof RookeryError) || error.kind !== "session_not_found") throw error;
      sendJson(response, 404, { error: error.message });
    }
  },
};
