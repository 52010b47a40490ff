import { basename } from "node:path";
import type { AgentRow, PresetName } from "../../../protocol/config.ts";
import { packageFile } from "../../core/package-files.ts";
import { claude } from "./claude.ts";
import type { Preset } from "./preset.ts";

const settingsFile = (name: string) => packageFile("src", "agents", "vendors", "settings", name);

const codex: Preset = {
  title: "Codex",
  command: "codex-acp",
  args: [],
  npm: { name: "@agentclientprotocol/codex-acp", version: "2.14.1", node: "22.15" },
  adapts: "codex",
  login: "Run `codex login`.",
  passEnv: ["OPENAI_API_KEY", "CODEX_API_KEY"],
  // `workspace-write` runs commands unasked, which `edit` doesn't allow.
  startMode: { asking: "read-only", full: "agent-full-access" },
  modes: { "read-only": "read-only" },
  restrain: () => ({ env: { INITIAL_AGENT_MODE: "read-only" } }),
  closeAfterCancel: true,
  signalsFailure: (meta) => (meta.codex as { threadStatus?: { type?: string } })?.threadStatus?.type === "systemError",
};

const gemini: Preset = {
  title: "Gemini CLI",
  command: "gemini",
  args: ["--acp"],
  npm: { name: "@google/gemini-cli", version: "0.72.0" },
  login: "Run `gemini` and sign in, or set GEMINI_API_KEY.",
  passEnv: ["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS"],
  startMode: { asking: "default" },
  modes: { default: "read-only", plan: "read-only", autoEdit: "edit" },
  restrain: () => ({ args: ["--admin-policy", settingsFile("gemini-policy.toml")] }),
  withoutTools: "Gemini takes MCP servers only in a folder that it trusts: run `gemini` there once, and trust it.",
};

const opencode: Preset = {
  title: "OpenCode",
  command: "opencode",
  args: ["acp"],
  npm: { name: "opencode-ai", version: "1.19.5" },
  login: "Run `opencode auth login`.",
  passEnv: ["OPENCODE_API_KEY"],
  startMode: { asking: "build" },
  modes: { build: "read-only", plan: "read-only" },
  restrain() {
    // `*_*` is every MCP tool. Its own sub-agents have rules of their own, so it delegates through Rookery.
    const asked = ["edit", "bash", "webfetch", "websearch", "*_*"].map((name) => [name, "ask"]);
    return { env: { OPENCODE_PERMISSION: JSON.stringify({ ...Object.fromEntries(asked), task: "deny" }) } };
  },
  steering: "second-prompt",
  sharesMcpServers: true,
};

const qwen: Preset = {
  title: "Qwen Code",
  command: "qwen",
  args: ["--acp"],
  npm: { name: "@qwen-code/qwen-code", version: "0.24.4" },
  login: "Run `qwen` and sign in with /auth.",
  passEnv: ["OPENAI_API_KEY", "DASHSCOPE_API_KEY"],
  startMode: { asking: "default" },
  modes: { default: "read-only", plan: "read-only", "auto-edit": "edit" },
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

/** The preset that a row names, or else the one whose command it runs. */
export function presetNameOf(row: AgentRow): PresetName | undefined {
  if (row.kind !== "acp") return undefined;
  return (
    row.preset ?? (Object.keys(PRESETS) as PresetName[]).find((name) => PRESETS[name].command === basename(row.command))
  );
}

export function presetOf(row: AgentRow): Preset | undefined {
  const name = presetNameOf(row);
  return name && PRESETS[name];
}

export function isOlder(version: string, than: string): boolean {
  return version.localeCompare(than, "en", { numeric: true }) < 0;
}
