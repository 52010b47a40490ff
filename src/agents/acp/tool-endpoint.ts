// Serves Rookery's tools to ACP agents over MCP, on a loopback port of its own.
import { once } from "node:events";
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { isDeepStrictEqual } from "node:util";
import type { InitializeResponse, McpServer } from "@agentclientprotocol/sdk";
import { nanoid } from "nanoid";
import { TIMEOUT_SECONDS } from "../../../protocol/methods/toolbox.ts";
import { entryFile } from "../../../records/package-files.ts";
import type { BoundTool, Turn } from "../../core/session/backend.ts";
import type { ServedTool } from "../../lib/mcp-server.ts";

// To import it would load all of fetch as well.
const { createServer } = process.getBuiltinModule("node:http");

export const SERVER_NAME = "rookery";
const INSTRUCTIONS = `Rookery runs sub-agents for you, of any vendor. Delegate work that is large, parallel or best done by a specialist, and give each sub-agent all that it needs: it sees none of this conversation. Background results come by themselves, in an <inbox> block of a later message, so after starting background work, say what you started and end your turn. A <handoff> block points at what the user did with sub-agents directly.`;

const NO_TURN = "No turn is running, so nothing was done.";
const refuse = () => Promise.reject(new Error(NO_TURN));
/** Most conversations have the same tools, and share one list while they are idle. */
let latestListing: BoundTool[] = [];

/** One conversation's access to its tools. It works only during a turn, with that turn's permissions. */
export class Grant {
  readonly token = `rks_${nanoid(32)}`;
  /** The agent has come for its tools. */
  used = false;
  /** As they last were. An agent may list them between turns. */
  tools: BoundTool[] = [];
  turn: Turn | undefined;

  /** Lets go of the turn, which its tools would keep in memory too. */
  rest(): void {
    this.turn = undefined;
    const listing = this.tools.map((tool) => ({ ...tool, call: refuse }));
    if (!isDeepStrictEqual(listing, latestListing)) latestListing = listing;
    this.tools = latestListing;
  }

  async served(): Promise<ServedTool[]> {
    const { turn } = this;
    this.used = true;
    if (turn) this.tools = await turn.tools();
    return this.tools.map((tool) => ({
      ...tool,
      async call(input, signal) {
        if (!turn || turn.signal.aborted) throw new Error(NO_TURN);
        const waitSignal = new AbortController();
        const timer = setTimeout(() => waitSignal.abort(), TIMEOUT_SECONDS * 1000);
        signal.addEventListener("abort", () => waitSignal.abort());
        const { ok, text } = await tool.call(input, waitSignal.signal).finally(() => clearTimeout(timer));
        return { ok, text: turn.redact(text) };
      },
    }));
  }
}

export class ToolEndpoint {
  readonly #grants = new Map<string, { grant: Grant; maxBytes: number }>();
  #listening: Promise<Server> | undefined;

  /** Activates a grant, and returns the address that this agent connects to. */
  async admit(grant: Grant, { agentCapabilities }: InitializeResponse, maxBytes: number): Promise<McpServer> {
    this.#grants.set(`Bearer ${grant.token}`, { grant, maxBytes });
    const url = `http://${await this.host()}/mcp`;
    const name = SERVER_NAME;
    if (agentCapabilities?.mcpCapabilities?.http)
      return { type: "http", name, url, headers: [{ name: "Authorization", value: `Bearer ${grant.token}` }] };
    const args = [entryFile("cli"), "mcp", "--relay", url];
    return { name, command: process.execPath, args, env: [{ name: "ROOKERY_MCP_TOKEN", value: grant.token }] };
  }

  async host(): Promise<string> {
    this.#listening ??= this.#listen();
    return `127.0.0.1:${((await this.#listening).address() as AddressInfo).port}`;
  }

  revoke(grant: Grant | undefined): void {
    this.#grants.delete(`Bearer ${grant?.token}`);
  }

  async close(): Promise<void> {
    (await this.#listening)?.close().closeAllConnections();
  }

  async #listen(): Promise<Server> {
    const server = createServer((request, response) => this.#answer(request, response).catch(() => response.destroy()));
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    return server;
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, headers } = request;
    const admitted = this.#grants.get(headers.authorization ?? "");
    // Requests from web pages are refused.
    if (!admitted || headers.origin) return void response.writeHead(admitted ? 403 : 401).end();
    const [{ createMcpHandler }, { toolServer }] = await Promise.all([
      import("@modelcontextprotocol/server"),
      import("../../lib/mcp-server.ts"),
    ]);
    const handler = createMcpHandler(() => toolServer(INSTRUCTIONS, () => admitted.grant.served()), {
      maxRequestBodySize: admitted.maxBytes,
    });
    const gone = new AbortController();
    response.once("close", () => gone.abort());
    const body = method === "POST" ? (Readable.toWeb(request) as ReadableStream) : undefined;
    const init = {
      method,
      headers: headers as Record<string, string>,
      body,
      duplex: "half",
      signal: gone.signal,
    } as const;
    const answer = await handler.fetch(new Request("http://127.0.0.1/mcp", init));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).flushHeaders();
    await pipeline(answer.body ?? [], response);
  }
}
