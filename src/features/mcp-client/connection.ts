// One connection to an MCP server. The SDK loads with this file.
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { parseEnv } from "node:util";
import {
  Client,
  type ContentBlock,
  type JsonSchemaValidator,
  type jsonSchemaValidator,
  type OAuthClientProvider,
  ReadBuffer,
  SdkHttpError,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  serializeMessage,
  type Transport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";
import type { Config, McpServerConfig } from "../../../protocol/config.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { VERSION } from "../../../protocol/version.ts";
import { type Environment, secretsAmong, secretsOfServer, withoutSecrets } from "../../config/environment.ts";
import { checkServerFiles } from "../../config/server-files.ts";
import type { ToolOutput } from "../../core/session/backend.ts";
import type { Services } from "../../core/session/services.ts";
import { fetchFor } from "../../lib/fetch.ts";
import { schemaProblems } from "../../lib/json-output.ts";
import { type Media, mediaOf } from "../../lib/media.ts";
import type { OwnedProcess } from "../../lib/processes.ts";
import { loginsOf, oauthProvider } from "./credentials.ts";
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

/** Where, and for whom, a server is reached. */
export interface Place {
  services: Services;
  config: Config;
  env: Environment;
  workdir: string;
  /** The session's directory, of which `workdir` may be a worktree. */
  project: string;
  /** Takes secrets that only the connection knows of. */
  mask(secrets: string[]): void;
}

/** The server has restarted, and did nothing with the request. */
export class SessionLost extends Error {}

function statusOf(error: unknown): number | undefined {
  if (error instanceof UnauthorizedError) return 401;
  return error instanceof SdkHttpError ? error.status : error instanceof SseError ? error.code : undefined;
}

/** A result's part as text, and as a file if a model can be shown it. */
function partOf(part: ContentBlock): { text: string; file?: Media } {
  if (part.type === "text") return { text: part.text };
  if (part.type === "resource_link") return { text: `[${part.uri}]` };
  const held = part.type === "resource" ? part.resource : { uri: part.mimeType, blob: part.data };
  if ("text" in held) return { text: held.text };
  try {
    const file = mediaOf(Buffer.from(held.blob, "base64"), held.uri);
    return { text: `[${held.uri}${file ? "" : ", not shown"}]`, file };
  } catch (error) {
    return { text: `[Not shown: ${messageOf(error)}]` };
  }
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
  readonly #place: Place;
  readonly #name: string;
  readonly #entry: McpServerConfig;
  readonly #callMs: number;
  #stderr = "";

  private constructor(place: Place, name: string, entry: McpServerConfig) {
    this.#place = place;
    this.#name = name;
    this.#entry = entry;
    this.#callMs = (entry.timeout ?? CALL_SECONDS) * 1000;
    this.#client.onclose = () => {
      this.closed = true;
    };
    this.#client.setNotificationHandler("notifications/tools/list_changed", () =>
      this.#list(this.#callMs).catch(() => {}),
    );
  }

  /** `entry` has its variables filled in. */
  static async open(place: Place, name: string, entry: McpServerConfig): Promise<McpConnection> {
    const connection = new McpConnection(place, name, entry);
    const timeout = place.config.limits.agentStartSeconds * 1000;
    try {
      const transport = entry.url === undefined ? connection.#start() : connection.#reach(entry.url);
      // The SDK calls a handler that is already there before its own.
      transport.onmessage = repairToolList;
      await connection.#client.connect(transport, { timeout });
      await connection.#list(timeout);
      return connection;
    } catch (error) {
      await connection.close();
      const failure = connection.#explain(error);
      // This is how a server that has only the older transport answers.
      if (entry.type || ![400, 404, 405].includes(statusOf(error) ?? 0)) throw failure;
      return McpConnection.open(place, name, { ...entry, type: "sse" }).catch(() => Promise.reject(failure));
    }
  }

  async call(name: string, input: Record<string, unknown>, signal?: AbortSignal): Promise<McpResult> {
    if (!this.#offers(name)) throw new Error(`its entry leaves out the tool ${name}.`);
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
    const parts = content.map(partOf);
    const text = parts.map((part) => part.text).join("\n") || (JSON.stringify(structured) ?? "");
    return { ok: !isError, text, files: parts.flatMap(({ file }) => file ?? []), structured };
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.#client.close().catch(() => {});
  }

  async #list(timeout: number): Promise<void> {
    if (!this.#client.getServerCapabilities()?.tools) return;
    const { tools } = await this.#client.listTools(undefined, { timeout });
    this.tools = tools.filter(({ name }) => this.#offers(name));
  }

  #offers(tool: string): boolean {
    const { includeTools, excludeTools } = this.#entry;
    return (includeTools?.includes(tool) ?? true) && !excludeTools?.includes(tool);
  }

  #reach(url: string): Transport {
    const { type, headers } = this.#entry;
    this.#place.mask(secretsOfServer(this.#entry));
    const Kind = type === "sse" ? SSEClientTransport : StreamableHTTPClientTransport;
    return new Kind(new URL(url), {
      requestInit: { headers },
      // The authorization server may need a proxy where the server itself doesn't.
      fetch: (to, init) => fetchFor(String(to), this.#place.env)(to, init),
      authProvider: this.#signedIn(url),
    });
  }

  /** Uses and renews the tokens of a sign-in. Only the user begins one. */
  #signedIn(url: string): OAuthClientProvider | undefined {
    const logins = loginsOf(this.#place.services);
    if (!logins.get(url)?.tokens) return undefined;
    return oauthProvider(this.#entry.oauth, {
      load: () => {
        const login = logins.get(url);
        const { tokens, client } = login ?? {};
        this.#place.mask(secretsAmong([tokens?.access_token, tokens?.refresh_token, client?.client_secret]));
        return login;
      },
      save: (login) => logins.update({ [url]: login }),
      redirect() {},
    });
  }

  #start(): Transport {
    const { services, config, workdir, project, mask } = this.#place;
    const entry = this.#entry;
    const cwd = resolve(workdir, entry.cwd ?? "");
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`its cwd, ${cwd}, is no directory.`);
    checkServerFiles(services.trust, entry, workdir, project);
    const file = entry.envFile && new TextDecoder().decode(readFileSync(resolve(workdir, entry.envFile)));
    const own = { ...(parseEnv(file ?? "") as Record<string, string>), ...entry.env };
    mask(secretsOfServer({ env: own }));
    const env = { ...withoutSecrets(this.#place.env, config, entry.passEnv), ...own };
    const owned = services.processes.start(entry.command ?? "", entry.args ?? [], { cwd, env });
    owned.child.stderr.setEncoding("utf8").on("data", (text) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
    });
    return stdioTransport(owned, config.limits.messageBytes);
  }

  #explain(error: unknown): Error {
    const status = statusOf(error);
    if (status === 401) {
      // The next connection has the tokens that are stored by then.
      void this.close();
      return new Error(
        `it wants you to sign in (HTTP 401). Run \`rookery servers login ${this.#name}\`, or check its headers.`,
      );
    }
    // The specification says 404, and many servers say 400.
    if (status === 404 || (status === 400 && /session/i.test(messageOf(error)))) {
      void this.close();
      return new SessionLost(`${messageOf(error)} (HTTP ${status})`);
    }
    const cause = error instanceof Error && error.cause instanceof Error ? ` (${error.cause.message})` : "";
    const tail = this.closed && this.#stderr.trim();
    return new Error(`${messageOf(error)}${cause}${tail ? `. Its last output:\n${tail}` : ""}`);
  }
}
