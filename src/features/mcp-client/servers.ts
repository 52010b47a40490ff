import type { McpServerConfig } from "../../../protocol/config.ts";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { suggest } from "../../../protocol/format/text.ts";
import { entryOf } from "../../../protocol/objects.ts";
import { redact } from "../../config/environment.ts";
import { withVariables } from "../../config/mcp-variables.ts";
import type { Session } from "../../core/session/session.ts";
import type { McpConnection, McpResult, McpTool, Place } from "./connection.ts";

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

export function entryNamed(entries: Record<string, McpServerConfig>, name: string): McpServerConfig {
  const entry = entryOf(entries, name);
  if (entry && !entry.disabled) return entry;
  const why = entry
    ? `The MCP server "${name}" is disabled.`
    : `There is no MCP server "${name}". ${suggest(name, Object.keys(entries))}`;
  throw new RookeryError("config_validation_error", why);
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

  get #entries(): Record<string, McpServerConfig> {
    return { ...this.#session.setup.config.mcpServers, ...this.added };
  }

  get enabled(): string[] {
    return Object.entries(this.#entries).flatMap(([name, { disabled }]) => (disabled ? [] : [name]));
  }

  tools(server: McpServer): Promise<McpTool[]> {
    return this.#use(server, async ({ tools }) => tools);
  }

  /** The caller has already checked permission. */
  call(server: McpServer, tool: string, input: Record<string, unknown>, signal?: AbortSignal): Promise<McpResult> {
    return this.#use(server, (connection) => connection.call(tool, input, signal));
  }

  async #use<T>({ name, row: given, workdir }: McpServer, work: (connection: McpConnection) => Promise<T>): Promise<T> {
    const { setup, state, env, services, secrets } = this.#session;
    const entry = given ?? entryNamed(this.#entries, name);
    const place: Place = {
      services,
      config: setup.config,
      env,
      workdir: workdir ?? state.workdir,
      project: state.workdir,
      mask: (more) => secrets.add(more),
    };
    try {
      return await this.#holding(place, name, withVariables(entry, env, place.workdir), work);
    } catch (error) {
      throw new Error(redact(`The MCP server "${name}" failed: ${messageOf(error)}`, setup.secrets));
    }
  }

  /** A connection outlasts an error or a cancel, since its server may hold state, such as an open browser. */
  async #holding<T>(
    place: Place,
    name: string,
    entry: McpServerConfig,
    work: (connection: McpConnection) => Promise<T>,
  ): Promise<T> {
    const { McpConnection, SessionLost } = await import("./connection.ts");
    const session = this.#session;
    if (session.closed) throw session.closed;
    const key = JSON.stringify([name, entry, entry.url ? "" : place.workdir]);
    const isNew = !this.#held.has(key);
    const held = this.#held.getOrInsertComputed(key, () => ({
      opening: McpConnection.open(place, name, entry),
      users: 0,
    }));
    const drop = () => this.#held.get(key) === held && this.#drop(key);
    held.users++;
    clearTimeout(held.idle);
    try {
      const connection = await held.opening.catch((error) => {
        drop();
        throw error;
      });
      try {
        if (isNew || !connection.closed) return await work(connection);
      } catch (error) {
        if (isNew || !(error instanceof SessionLost)) throw error;
      }
      drop();
      return await this.#holding(place, name, entry, work);
    } finally {
      if (--held.users === 0 && this.#held.get(key) === held)
        held.idle = setTimeout(drop, place.config.limits.agentIdleSeconds * 1000).unref();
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
