// Entries for MCP servers, in the forms that popular clients write, brought into one form.
import { type McpServerConfig, mcpServerConfig } from "../../protocol/config.ts";
import { isRecord } from "../../protocol/objects.ts";
import { check, pathText } from "../../protocol/validate.ts";
import { type Document, parseJsonDocument, refuseIn } from "./document.ts";

type Entry = Record<string, unknown>;

export interface McpServerList {
  servers: Record<string, McpServerConfig>;
  /** For each entry that was left out, its place and the cause. */
  problems: string[];
}

/** Where Claude Code, VS Code, OpenCode, Zed and Codex keep their lists. A plugin's file is the bare list. */
const LIST_KEYS = ["mcpServers", "servers", "mcp", "context_servers", "mcp_servers"];

const TYPES = new Map([
  ["local", "stdio"],
  ["streamablehttp", "http"],
  // OpenCode tries both transports, as an entry with no type does here.
  ["remote", undefined],
]);

/** Cline and Roo Code count seconds, up to this many. Claude Code, Gemini CLI and OpenCode count milliseconds. */
const MAX_TIMEOUT_SECONDS = 3600;

const variable = (name: unknown) => `\${${name}}`;

const mapValues = (values: unknown, change: (value: unknown) => unknown) =>
  isRecord(values) ? Object.fromEntries(Object.entries(values).map(([key, value]) => [key, change(value)])) : values;

const asText = (value: unknown) => (typeof value === "number" || typeof value === "boolean" ? String(value) : value);

/** Gemini CLI takes a bare `$NAME`. */
const withBraces = (value: unknown) =>
  typeof value === "string" ? value.replace(/(?<=^|^Bearer )\$([A-Z_][A-Z\d_]*)$/, (_, name) => variable(name)) : value;

function programOf({ command, args, env, environment }: Entry): Entry {
  const given = { command, args, env: env ?? environment };
  if (Array.isArray(command)) return { ...given, command: command[0], args: command.slice(1).concat(args ?? []) };
  if (isRecord(command)) return { command: command.path, args: command.args, env: command.env ?? undefined };
  // Cursor takes a whole command line. A path may have spaces of its own.
  if (typeof command !== "string" || args !== undefined || !/^\w[\w.-]*\s/.test(command)) return given;
  const words = (command.match(/(?:[^\s"']+|"[^"]*"|'[^']*')+/g) ?? []).map((word) =>
    word.replace(/(["'])(.*?)\1/g, "$2"),
  );
  return { ...given, command: words[0], args: words.slice(1) };
}

function headersOf(entry: Entry): unknown {
  const { headers = entry.http_headers, env_http_headers: named, bearer_token_env_var: bearer } = entry;
  if (!named && !bearer) return headers;
  const authorization = bearer ? { Authorization: `Bearer ${variable(bearer)}` } : {};
  return Object.assign({}, headers, mapValues(named, variable), authorization);
}

function oauthOf({ oauth, auth }: Entry): unknown {
  const given = oauth ?? auth;
  if (!isRecord(given)) return undefined;
  const scopes = given.scopes ?? given.scope;
  return {
    clientId: given.clientId ?? given.CLIENT_ID,
    clientSecret: given.clientSecret ?? given.CLIENT_SECRET,
    scope: Array.isArray(scopes) ? scopes.join(" ") : scopes,
    redirectUri: given.callbackPort ? `http://localhost:${given.callbackPort}/callback` : given.redirectUri,
  };
}

function inOurForm(given: Entry, takesMilliseconds: boolean): Entry {
  const entry = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  const { command, args, env } = programOf(entry);
  const type = entry.type ?? entry.transportType ?? entry.transport ?? (entry.httpUrl ? "http" : undefined);
  const spelling = String(type).toLowerCase().replace(/[-_]/g, "");
  const written = entry.timeout ?? entry.tool_timeout_sec;
  const timeout = (typeof written === "string" && Number(written)) || written;
  const inMilliseconds = takesMilliseconds && typeof timeout === "number" && timeout > MAX_TIMEOUT_SECONDS;
  // GitHub Copilot's list of names. Codex has a table of settings under this key.
  const tools = Array.isArray(entry.tools) && !entry.tools.includes("*") ? entry.tools : undefined;
  const ours = {
    type: TYPES.has(spelling) ? TYPES.get(spelling) : type && spelling,
    command: typeof command === "string" ? command.trim() : command,
    args: Array.isArray(args) ? args.map(asText) : args,
    env: mapValues(env, (value) => withBraces(asText(value ?? ""))),
    envFile: entry.envFile,
    passEnv: entry.passEnv ?? entry.env_vars,
    cwd: entry.cwd,
    url: entry.httpUrl ?? entry.url ?? entry.serverUrl,
    headers: mapValues(headersOf(entry), (value) => withBraces(asText(value))),
    oauth: oauthOf(entry),
    timeout: inMilliseconds ? timeout / 1000 : timeout,
    disabled: entry.disabled ?? (typeof entry.enabled === "boolean" ? !entry.enabled : entry.enabled),
    includeTools: entry.includeTools ?? entry.enabled_tools ?? tools,
    excludeTools: entry.excludeTools ?? entry.disabledTools ?? entry.disabled_tools,
  };
  return Object.fromEntries(Object.entries(ours).filter(([, value]) => value !== undefined));
}

function readList(document: Document, key: string | undefined, takesMilliseconds: boolean): McpServerList {
  const at = key ? [key] : [];
  const list = (key && isRecord(document.value) ? document.value[key] : document.value) ?? {};
  if (!isRecord(list)) refuseIn(document, [{ path: at, message: "must be an object, with a key for each server." }]);
  const servers = new Map<string, McpServerConfig>();
  const problems: string[] = [];
  for (const [name, given] of Object.entries(list)) {
    if (name === "$schema") continue;
    const entry = isRecord(given) ? inOurForm(given, takesMilliseconds) : given;
    const checked = check(mcpServerConfig, entry);
    if (!checked.problems) servers.set(name, checked.value);
    // OpenCode turns off a server of another file with `enabled` alone.
    else if (isRecord(entry) && entry.disabled === true) servers.set(name, { disabled: true });
    else {
      const causes = checked.problems.map(({ path, message }) => [pathText(path), message].filter(Boolean).join(": "));
      const place = document.locate([...at, name, ...(checked.problems[0]?.path ?? [])]);
      problems.push(`${place}: The MCP server "${name}" is left out: ${causes.join("; ")}`);
    }
  }
  return { servers: Object.fromEntries(servers), problems };
}

/** The servers of one of Rookery's own config files, where a timeout is always in seconds. */
export const mcpServersIn = (config: Document) => readList(config, "mcpServers", false);

/** The servers of a project's `.mcp.json`. */
export function parseMcpFile(text: string, file: string): McpServerList {
  const document = parseJsonDocument(file, text);
  const { value } = document;
  const key = LIST_KEYS.find((each) => isRecord(value) && each in value);
  return readList(document, key, true);
}
