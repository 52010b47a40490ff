import { basename, join } from "node:path";
import { parse } from "jsonc-parser";
import type { AgentConfig, PresetName } from "../../../protocol/config.ts";
import { packageFile } from "../../../records/package-files.ts";
import type { Environment } from "../../config/environment.ts";
import type { AgentEnv } from "../../core/session/backend.ts";
import { AWS_SECRETS, isOn, readOwnFile, readOwnJson } from "./account.ts";
import { claude } from "./claude.ts";
import { type Preset, within } from "./preset.ts";

const settingsFile = (name: string) => packageFile("src", "agents", "vendors", "settings", name);

const codexHome = (env: Environment) => env.CODEX_HOME ?? join(env.HOME ?? "", ".codex");
const authTypeIn = (...directory: string[]) => readOwnJson(...directory, "settings.json")?.security?.auth?.selectedType;
const geminiAuthType = (env: Environment) => authTypeIn(env.GEMINI_CLI_HOME ?? env.HOME ?? "", ".gemini");

const codex: Preset = {
  title: "Codex",
  command: "codex-acp",
  args: [],
  npm: { name: "@agentclientprotocol/codex-acp", version: "2.14.1" },
  adapts: "codex",
  reads: { instructions: ["agents.override.md", "agents.md"], skills: ["codex", "shared"] },
  login: "Run `codex login`.",
  apiKeys: ["CODEX_API_KEY", "OPENAI_API_KEY"],
  baseUrl: "OPENAI_BASE_URL",
  isLoggedIn(env) {
    // A provider in its config that reads one of these keys does not use the login.
    if (/^\s*env_key\s*=\s*["'](CODEX|OPENAI)_API_KEY["']/m.test(readOwnFile(codexHome(env), "config.toml")))
      return false;
    const auth = readOwnJson(codexHome(env), "auth.json");
    return Boolean(auth?.tokens || auth?.OPENAI_API_KEY);
  },
  cloud: (env) =>
    /^\s*model_provider\s*=\s*["']amazon-bedrock["']/m.test(readOwnFile(codexHome(env), "config.toml"))
      ? { name: "Amazon Bedrock", secrets: AWS_SECRETS }
      : undefined,
  // `workspace-write` runs commands unasked, which `edit` doesn't allow.
  startMode: { asking: "read-only", full: "agent-full-access" },
  modes: { "read-only": "read-only" },
  env: () => ({ INITIAL_AGENT_MODE: "read-only" }),
  // Otherwise a first turn can start before Rookery's tools have arrived.
  sessionMeta: { mcpStartupAwaitTimeoutMs: 20_000 },
  locksSessions: true,
  closeAfterCancel: true,
  signalsFailure: (meta) => (meta.codex as { threadStatus?: { type?: string } })?.threadStatus?.type === "systemError",
};

const gemini: Preset = {
  title: "Gemini CLI",
  command: "gemini",
  args: ["--acp"],
  npm: { name: "@google/gemini-cli", version: "0.72.0" },
  reads: { instructions: ["gemini.md"], skills: ["gemini", "shared"] },
  login: "Run `gemini` and sign in, or set GEMINI_API_KEY.",
  apiKeys: ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
  baseUrl: "GOOGLE_GEMINI_BASE_URL",
  passEnv: ["GOOGLE_APPLICATION_CREDENTIALS"],
  isLoggedIn: (env) => geminiAuthType(env) === "oauth-personal",
  cloud(env) {
    const type = geminiAuthType(env);
    const isVertex = type ? type === "vertex-ai" : isOn(env.GOOGLE_GENAI_USE_VERTEXAI);
    return isVertex ? { name: "Vertex AI", secrets: ["GOOGLE_API_KEY"] } : undefined;
  },
  sandbox: {
    hosts: ["generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"],
    read: within("~/.gemini", "settings.json GEMINI.md trustedFolders.json google_accounts.json extensions"),
    write: within("~/.gemini", "tmp/ oauth_creds.json"),
  },
  startMode: { asking: "default" },
  modes: { default: "read-only", plan: "read-only", autoEdit: "edit" },
  restrain: () => ({ args: ["--admin-policy", settingsFile("gemini-policy.toml")] }),
  withoutTools: "Gemini takes MCP servers only in a folder that it trusts: run `gemini` there once, and trust it.",
};

const opencode: Preset = {
  title: "OpenCode",
  command: "opencode",
  args: ["acp"],
  npm: { name: "opencode-ai", version: "1.19.6" },
  reads: { instructions: ["agents.md", "claude.md"], skills: ["opencode", "claude", "shared"] },
  login: "Run `opencode auth login`.",
  apiKeys: ["OPENCODE_API_KEY"],
  isLoggedIn: (env) =>
    Boolean(
      readOwnJson(env.XDG_DATA_HOME ?? join(env.HOME ?? "", ".local", "share"), "opencode", "auth.json")?.opencode,
    ),
  // A mode's rules outrank all others, and users write those of `build` and `plan`. So Rookery brings its own.
  startMode: { asking: "rookery", full: "build" },
  modes: { rookery: "read-only" },
  env({ OPENCODE_CONFIG_CONTENT = "" }) {
    // `*_*` is every MCP tool. Its own sub-agents have rules of their own, so it delegates through Rookery.
    const asked = ["edit", "bash", "webfetch", "websearch", "*_*"].map((name) => [name, "ask"]);
    const rookery = {
      mode: "primary",
      description: "Asks before any change.",
      permission: { ...Object.fromEntries(asked), task: "deny" },
    };
    const given = parse(OPENCODE_CONFIG_CONTENT);
    return { OPENCODE_CONFIG_CONTENT: JSON.stringify({ ...given, agent: { ...given?.agent, rookery } }) };
  },
  steering: "second-prompt",
  sharesMcpServers: true,
};

const qwen: Preset = {
  title: "Qwen Code",
  command: "qwen",
  args: ["--acp"],
  npm: { name: "@qwen-code/qwen-code", version: "0.35.1" },
  reads: { instructions: ["qwen.md", "agents.md"], skills: [] },
  login: "Run `qwen` and sign in with /auth.",
  apiKeys: ["OPENAI_API_KEY", "DASHSCOPE_API_KEY"],
  baseUrl: "OPENAI_BASE_URL",
  isLoggedIn: (env) => authTypeIn(env.QWEN_HOME ?? join(env.HOME ?? "", ".qwen")) === "qwen-oauth",
  sandbox: {
    hosts: ["dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com", "chat.qwen.ai", "portal.qwen.ai"],
    read: within("~/.qwen", "settings.json QWEN.md extensions"),
    write: within("~/.qwen", "projects/ tmp/ oauth_creds.json"),
  },
  startMode: { asking: "default" },
  modes: { default: "read-only", plan: "read-only", "auto-edit": "edit" },
  // Otherwise a first turn starts before Rookery's tools have arrived.
  env: () => ({ QWEN_CODE_LEGACY_MCP_BLOCKING: "1" }),
  restrain: () => ({ env: { QWEN_CODE_SYSTEM_DEFAULTS_PATH: settingsFile("qwen.json") } }),
  steering: "drain",
};

export const PRESETS: Record<PresetName, Preset> = { claude, codex, gemini, opencode, qwen };

/** Agents of which only the launch command is known. Nothing holds them to a mode. */
export const LAUNCH_COMMANDS: Record<string, [command: string, ...args: string[]]> = {
  copilot: ["copilot", "--acp"],
  cursor: ["cursor-agent", "acp"],
  goose: ["goose", "acp"],
  cline: ["cline", "--acp"],
  kimi: ["kimi", "acp"],
  kilo: ["kilo", "acp"],
  auggie: ["auggie", "--acp"],
  pi: ["pi-acp"],
  // "raven" is an alias of `general`.
  "raven-acp": ["raven", "acp"],
};

/** The preset that an agent's config names, or else the one whose command it runs. */
export function presetNameOf(entry: AgentConfig): PresetName | undefined {
  if (entry.kind !== "acp") return undefined;
  return (
    entry.preset ??
    (Object.keys(PRESETS) as PresetName[]).find((name) => PRESETS[name].command === basename(entry.command))
  );
}

export function presetOf(entry: AgentConfig): Preset | undefined {
  const name = presetNameOf(entry);
  return name && PRESETS[name];
}

/** Whether its process must be started with what holds it to less than `full`. */
export function needsRestraint({ agent, mode }: AgentEnv): boolean {
  return mode !== "full" && presetOf(agent)?.restrain !== undefined;
}

export function isOlder(version: string, than: string): boolean {
  return version.localeCompare(than, "en", { numeric: true }) < 0;
}
