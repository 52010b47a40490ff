// One connection to an MCP server. The SDK loads with this file.
import { once } from "node:events";
import {
  Client,
  type JsonSchemaValidator,
  type jsonSchemaValidator,
  ReadBuffer,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import type { McpServerConfig } from "../../../protocol/config.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { VERSION } from "../../../protocol/version.ts";
import { withoutSecrets } from "../../config/environment.ts";
import type { ToolOutput } from "../../core/session/backend.ts";
import type { Session } from "../../core/session/session.ts";
import { fetchFor } from "../../lib/fetch.ts";
import { schemaProblems } from "../../lib/json-output.ts";
import type { OwnedProcess } from "../../lib/processes.ts";
import { repairToolList } from "./tool-list.ts";

const STDERR_KEPT = 2000;
const CALL_SECONDS = 600;

export interface McpTool {
  name: string;
  description?: string;
  inputSchema: Record<string, unknown>;
  outputSchema?: Record<string, unknown>;
}

export interface McpResult extends ToolOutput {
  structured?: unknown;
}

/** The SDK's own starts its process itself, where the host could not end what that leaves behind. */
function stdioTransport({ child, end }: OwnedProcess, maxBufferSize: number): Transport {
  const buffer = new ReadBuffer({ maxBufferSize });
  const transport: Transport = {
    async start() {
      child.stdout.on("data", (chunk: Buffer) => {
        try {
          buffer.append(chunk);
          for (let message = buffer.readMessage(); message; message = buffer.readMessage())
            transport.onmessage?.(message);
        } catch (error) {
          child.stderr.emit("data", messageOf(error));
          void end();
        }
      });
      child.once("close", () => transport.onclose?.()).once("exit", end);
      await once(child, "spawn");
    },
    send: async (message) => void child.stdin.write(serializeMessage(message)),
    async close() {
      child.stdin.end();
      await end();
    },
  };
  return transport;
}

/** The SDK would run a server's patterns on the main thread, so `call` checks results itself. */
const CHECKED_LATER: jsonSchemaValidator = {
  getValidator<T>(): JsonSchemaValidator<T> {
    return (data) => ({ valid: true, data: data as T, errorMessage: undefined });
  },
};

export class McpConnection {
  tools: McpTool[] = [];
  closed = false;
  readonly #client = new Client({ name: "rookery", version: VERSION }, { jsonSchemaValidator: CHECKED_LATER });
  readonly #callMs: number;
  #stderr = "";

  private constructor(entry: McpServerConfig) {
    this.#callMs = (entry.timeout ?? CALL_SECONDS) * 1000;
    this.#client.onclose = () => {
      this.closed = true;
    };
    this.#client.setNotificationHandler("notifications/tools/list_changed", () =>
      this.#list(this.#callMs).catch(() => {}),
    );
  }

  /** `entry` has its variables filled in. */
  static async open(session: Session, entry: McpServerConfig, workdir: string): Promise<McpConnection> {
    const connection = new McpConnection(entry);
    const timeout = session.setup.config.limits.agentStartSeconds * 1000;
    try {
      const transport = connection.#transport(session, entry, workdir);
      // The SDK calls a handler that is already there before its own.
      transport.onmessage = repairToolList;
      await connection.#client.connect(transport, { timeout });
      await connection.#list(timeout);
      return connection;
    } catch (error) {
      await connection.close();
      throw connection.#explain(error);
    }
  }

  async call(name: string, input: Record<string, unknown>, signal?: AbortSignal): Promise<McpResult> {
    const options = { signal, timeout: this.#callMs, resetTimeoutOnProgress: true, onprogress() {} };
    const {
      content,
      structuredContent: structured,
      isError,
    } = await this.#client
      .callTool({ name, arguments: input }, options)
      .catch((error) => Promise.reject(this.#explain(error)));
    const schema = isError ? undefined : this.tools.find((tool) => tool.name === name)?.outputSchema;
    const problems = schema && (await schemaProblems(schema, JSON.stringify(structured), signal));
    if (problems) return { ok: false, text: `The server's result breaks its own outputSchema. ${problems}` };
    const parts = content.map((part) => {
      if (part.type === "text") return part.text;
      if (part.type === "resource") return "text" in part.resource ? part.resource.text : `[${part.resource.uri}]`;
      return part.type === "resource_link" ? `[${part.uri}]` : `[${part.mimeType}, not shown]`;
    });
    return { ok: !isError, text: parts.join("\n") || (JSON.stringify(structured) ?? ""), structured };
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.#client.close().catch(() => {});
  }

  async #list(timeout: number): Promise<void> {
    if (!this.#client.getServerCapabilities()?.tools) return;
    this.tools = (await this.#client.listTools(undefined, { timeout })).tools;
  }

  #transport(session: Session, entry: McpServerConfig, cwd: string): Transport {
    if (entry.url !== undefined) {
      const Kind = entry.type === "sse" ? SSEClientTransport : StreamableHTTPClientTransport;
      return new Kind(new URL(entry.url), {
        requestInit: { headers: entry.headers },
        fetch: fetchFor(entry.url, session.env),
      });
    }
    const { config } = session.setup;
    const env = { ...withoutSecrets(session.env, config, entry.passEnv), ...entry.env };
    const owned = session.services.processes.start(entry.command ?? "", entry.args ?? [], { cwd, env });
    owned.child.stderr.setEncoding("utf8").on("data", (text) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
    });
    return stdioTransport(owned, config.limits.messageBytes);
  }

  #explain(error: unknown): Error {
    const cause = error instanceof Error && error.cause instanceof Error ? ` (${error.cause.message})` : "";
    const tail = this.closed && this.#stderr.trim();
    return new Error(`${messageOf(error)}${cause}${tail ? `. Its last output:\n${tail}` : ""}`);
  }
}
