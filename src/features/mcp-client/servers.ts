import type { McpServerConfig } from "../../../protocol/config.ts";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { suggest } from "../../../protocol/format/text.ts";
import { entryOf } from "../../../protocol/objects.ts";
import { type Environment, redact } from "../../config/environment.ts";
import type { Session } from "../../core/session/session.ts";
import type { McpConnection, McpResult, McpTool } from "./connection.ts";

/** A server by its name in the config, or one that a workflow file defines. */
export interface McpServer {
  name: string;
  row?: McpServerConfig;
  /** Where a stdio server runs, if not in the session's directory. */
  workdir?: string;
}

interface Held {
  opening: Promise<McpConnection>;
  users: number;
  idle?: NodeJS.Timeout;
}

/** Fills in `${NAME}` and `${NAME:-default}`, so that a secret need be in no file and no journal. */
function withVariables(entry: McpServerConfig, env: Environment): McpServerConfig {
  const fill = (text: string) =>
    text.replace(/\$\{(\w+)(?::-([^}]*))?\}/g, (_, name: string, fallback?: string) => {
      const value = env[name] || fallback;
      if (value === undefined) throw new Error(`it needs ${name} to be set.`);
      return value;
    });
  return JSON.parse(JSON.stringify(entry), (_key, value) => (typeof value === "string" ? fill(value) : value));
}

/** A session's connections to MCP servers: opened on first use, shared by its tasks, closed when idle. */
export class McpServers {
  /** Servers that a client, such as an editor, gave this session. */
  added: Record<string, McpServerConfig> = {};
  readonly #session: Session;
  readonly #held = new Map<string, Held>();

  constructor(session: Session) {
    this.#session = session;
    session.onClose(() => {
      for (const key of this.#held.keys()) this.#drop(key);
    });
  }

  get rows(): Record<string, McpServerConfig> {
    return { ...this.#session.setup.config.mcpServers, ...this.added };
  }

  tools(server: McpServer): Promise<McpTool[]> {
    return this.#use(server, async ({ tools }) => tools);
  }

  /** The caller has already checked permission. */
  call(server: McpServer, tool: string, input: Record<string, unknown>, signal?: AbortSignal): Promise<McpResult> {
    return this.#use(server, (connection) => connection.call(tool, input, signal));
  }

  async #use<T>({ name, row: given, workdir }: McpServer, work: (connection: McpConnection) => Promise<T>): Promise<T> {
    const { setup, state, env } = this.#session;
    const { rows: entries } = this;
    const entry = given ?? entryOf(entries, name);
    if (!entry)
      throw new RookeryError(
        "config_validation_error",
        `There is no MCP server "${name}". ${suggest(name, Object.keys(entries))}`,
      );
    try {
      return await this.#holding(withVariables(entry, env), workdir ?? state.workdir, work);
    } catch (error) {
      throw new Error(redact(`The MCP server "${name}" failed: ${messageOf(error)}`, setup.secrets));
    }
  }

  async #holding<T>(
    entry: McpServerConfig,
    workdir: string,
    work: (connection: McpConnection) => Promise<T>,
  ): Promise<T> {
    const session = this.#session;
    if (session.closed) throw session.closed;
    const key = JSON.stringify([entry, entry.url ? "" : workdir]);
    const held: Held = this.#held.get(key) ?? {
      opening: import("./connection.ts").then(({ McpConnection }) => McpConnection.open(session, entry, workdir)),
      users: 0,
    };
    const isNew = !this.#held.has(key);
    const drop = () => this.#held.get(key) === held && this.#drop(key);
    this.#held.set(key, held);
    held.users++;
    clearTimeout(held.idle);
    let idleMs = 0;
    try {
      const connection = await held.opening;
      if (connection.closed && !isNew) {
        drop();
        return await this.#holding(entry, workdir, work);
      }
      const result = await work(connection);
      idleMs = session.setup.config.limits.agentIdleSeconds * 1000;
      return result;
    } finally {
      // After a failure the next use starts afresh: an HTTP server that restarted has forgotten this connection.
      if (--held.users === 0) {
        if (idleMs) held.idle = setTimeout(drop, idleMs).unref();
        else drop();
      }
    }
  }

  #drop(key: string): void {
    const held = this.#held.get(key);
    this.#held.delete(key);
    clearTimeout(held?.idle);
    held?.opening.then(
      (connection) => connection.close(),
      () => {},
    );
  }
}
