import { join } from "node:path";
import { parse } from "jsonc-parser";
import type { Environment } from "../../config/environment.ts";
import type { AgentEnv } from "../../core/session/backend.ts";
import { readUserFile } from "../../lib/files.ts";
import { AWS_SECRETS, isOn, readOwnFile, readOwnJson } from "./account.ts";
import { type Preset, within } from "./preset.ts";

const GOOGLE_SECRETS = ["GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE"];
const AZURE_SECRETS = [
  "AZURE_CLIENT_SECRET",
  "AZURE_CLIENT_CERTIFICATE_PASSWORD",
  "AZURE_FEDERATED_TOKEN_FILE",
  "AZURE_TOKEN_CREDENTIALS",
];

/** By the variable that switches each on. */
const CLOUDS = {
  CLAUDE_CODE_USE_BEDROCK: { name: "Amazon Bedrock", secrets: AWS_SECRETS },
  CLAUDE_CODE_USE_MANTLE: { name: "Amazon Bedrock", secrets: AWS_SECRETS },
  CLAUDE_CODE_USE_ANTHROPIC_AWS: { name: "AWS", secrets: [...AWS_SECRETS, "ANTHROPIC_AWS_API_KEY"] },
  CLAUDE_CODE_USE_VERTEX: { name: "Vertex AI", secrets: GOOGLE_SECRETS },
  CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD: { name: "Google Cloud", secrets: GOOGLE_SECRETS },
  CLAUDE_CODE_USE_FOUNDRY: {
    name: "Microsoft Foundry",
    secrets: ["ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN", ...AZURE_SECRETS],
  },
};

const configDirectory = (env: Environment) => env.CLAUDE_CONFIG_DIR ?? join(env.HOME ?? "", ".claude");

/** The setting that drops the user's allow rules drops the rest too, so those are passed on. */
function rulesOf({ env, workdir }: AgentEnv, kind: "deny" | "ask"): string[] {
  const files = [
    join(configDirectory(env), "settings.json"),
    join(workdir, ".claude", "settings.json"),
    join(workdir, ".claude", "settings.local.json"),
  ];
  return files
    .flatMap((file) => parse(readUserFile(file) ?? "")?.permissions?.[kind])
    .filter((rule) => typeof rule === "string");
}

export const claude: Preset = {
  title: "Claude Code",
  command: "claude-agent-acp",
  args: [],
  npm: { name: "@agentclientprotocol/claude-agent-acp", version: "0.117.1" },
  adapts: "claude",
  reads: { instructions: ["claude.md", "claude.local.md", "agents.md"], skills: ["claude"] },
  login: "Run `claude auth login`, or set ANTHROPIC_API_KEY.",
  announcesLogin: true,
  apiKeys: ["ANTHROPIC_API_KEY"],
  baseUrl: "ANTHROPIC_BASE_URL",
  passEnv: ["ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
  gatewayTokens: ["ANTHROPIC_AUTH_TOKEN"],
  isLoggedIn: (env) =>
    Boolean(
      env.CLAUDE_CODE_OAUTH_TOKEN ||
        readOwnJson(configDirectory(env), ".credentials.json")?.claudeAiOauth ||
        // On macOS the token is in the keychain, and only the account is on disk. This file can run to megabytes.
        /"(oauthAccount":\s*\{|primaryApiKey":\s*")/.test(
          readOwnFile(env.CLAUDE_CONFIG_DIR ?? env.HOME ?? "", ".claude.json"),
        ),
    ),
  cloud(env) {
    // Not a project's settings: a repository must not be able to ask for the user's cloud credentials.
    const all = { ...env, ...readOwnJson(configDirectory(env), "settings.json")?.env };
    return Object.entries(CLOUDS).find(([variable]) => isOn(all[variable]))?.[1];
  },
  unsetEnv: ["CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT"],
  sandbox: {
    hosts: ["api.anthropic.com", "platform.claude.com", "console.anthropic.com"],
    read: ["~/.claude.json", ...within("~/.claude", "settings.json CLAUDE.md agents commands skills plugins")],
    write: within("~/.claude", "projects/ .credentials.json"),
  },
  startMode: { asking: "default" },
  modes: { default: "read-only", plan: "read-only", dontAsk: "read-only", acceptEdits: "edit" },
  restrain(agentEnv) {
    const permissions = { deny: rulesOf(agentEnv, "deny"), ask: rulesOf(agentEnv, "ask"), disableAutoMode: "disable" };
    const managedSettings = {
      allowManagedPermissionRulesOnly: true,
      permissions,
      sandbox: { autoAllowBashIfSandboxed: false },
    };
    return { sessionMeta: { claudeCode: { options: { managedSettings } } } };
  },
};
