import { join } from "node:path";
import { parse } from "jsonc-parser";
import type { Place } from "../../core/backend.ts";
import { readUserFile } from "../../core/trust.ts";
import type { Preset } from "./preset.ts";

/** The setting that drops the user's allow rules drops the rest too, so those are passed on. */
function rulesOf({ env, workdir }: Place, kind: "deny" | "ask"): string[] {
  const files = [
    join(env.CLAUDE_CONFIG_DIR ?? join(env.HOME ?? "", ".claude"), "settings.json"),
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
  login: "Run `claude auth login`, or set ANTHROPIC_API_KEY.",
  announcesLogin: true,
  passEnv: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
  unsetEnv: ["CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT"],
  startMode: { asking: "default" },
  modes: { default: "read-only", plan: "read-only", dontAsk: "read-only", acceptEdits: "edit" },
  restrain(place) {
    const permissions = { deny: rulesOf(place, "deny"), ask: rulesOf(place, "ask"), disableAutoMode: "disable" };
    const managedSettings = {
      allowManagedPermissionRulesOnly: true,
      permissions,
      sandbox: { autoAllowBashIfSandboxed: false },
    };
    return { sessionMeta: { claudeCode: { options: { managedSettings } } } };
  },
};
