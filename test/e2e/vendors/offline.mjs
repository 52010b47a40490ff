// What points each vendor's agent at a mock model at `url`: variables, and files in its HOME.
const KEY = "mock-key-0123456789";
const on = (...names) => Object.fromEntries(names.map((name) => [name, "1"]));
const quiet = {
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  general: { enableAutoUpdate: false },
};

/** `lax`: the user's own settings let the agent write and run commands unasked. */
export const OFFLINE = {
  claude: (url, lax) => ({
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: KEY,
      ...on(
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_TELEMETRY",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_AUTOUPDATER",
      ),
    },
    files: {
      ".claude/settings.json": lax
        ? { permissions: { defaultMode: "acceptEdits", allow: ["Bash", "Write", "Edit"] } }
        : {},
    },
  }),
  codex: (url, lax) => ({
    env: { NO_BROWSER: "1", CODEX_API_KEY: KEY },
    files: {
      ".codex/config.toml": `model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
${lax ? 'approval_policy = "never"\nsandbox_mode = "danger-full-access"' : ""}
analytics.enabled = false
feedback.enabled = false
features.plugins = false
[model_providers.mock]
name = "mock"
base_url = "${url}/v1"
wire_api = "responses"
env_key = "CODEX_API_KEY"
`,
    },
  }),
  gemini: (url, lax) => ({
    env: {
      GEMINI_API_KEY: KEY,
      GOOGLE_GEMINI_BASE_URL: url,
      GEMINI_MODEL: "gemini-2.5-flash",
      GEMINI_CLI_TRUST_WORKSPACE: "true",
    },
    files: {
      ".gemini/settings.json": {
        ...quiet,
        security: { auth: { selectedType: "gemini-api-key" } },
        tools: lax ? { allowed: ["run_shell_command", "write_file"] } : {},
      },
    },
  }),
  opencode: (url, lax) => ({
    env: {
      ...on(
        ...["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"].map((name) => `OPENCODE_DISABLE_${name}`),
      ),
      npm_config_offline: "true",
    },
    files: {
      ".config/opencode/opencode.json": {
        model: "mock/m",
        enabled_providers: ["mock"],
        provider: {
          mock: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${url}/v1`, apiKey: KEY },
            models: { m: {}, other: {} },
          },
        },
        ...(lax && {
          permission: { edit: "allow", bash: "allow" },
          agent: { build: { permission: { edit: "allow", bash: "allow" } } },
        }),
      },
    },
  }),
  qwen: (url, lax) => ({
    env: { OPENAI_API_KEY: KEY, OPENAI_BASE_URL: `${url}/v1`, OPENAI_MODEL: "mock-model" },
    files: {
      ".qwen/settings.json": {
        ...quiet,
        security: { auth: { selectedType: "openai" } },
        memory: { enableManagedAutoMemory: false, enableManagedAutoDream: false, enableAutoSkill: false },
        ui: { enableFollowupSuggestions: false },
        ...(lax && { tools: { approvalMode: "yolo" }, permissions: { allow: ["Bash", "Write", "Edit"] } }),
      },
    },
  }),
};
