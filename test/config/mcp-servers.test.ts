// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables of MCP entries
import { expect, test } from "vitest";
import { parseMcpFile } from "../../src/config/mcp-servers.ts";
import { withVariables } from "../../src/config/mcp-variables.ts";

const url = "https://example.com/mcp";
const env = { TOKEN: "t", API_KEY: "k", HOME: "/home/me" };
const local = { command: "npx", args: ["-y", "notes"] };
const bearer = { Authorization: "Bearer t" };

test.each([
  [
    "Claude Code",
    { mcpServers: { s: { type: "http", url: `\${BASE:-${url}}`, headers: { Authorization: "Bearer ${TOKEN}" } } } },
    { type: "http", url, headers: bearer },
  ],
  ["a plugin", { s: { ...local, description: "Notes" } }, local],
  [
    "Cline",
    { mcpServers: { s: { type: "streamableHttp", url, disabled: false, autoApprove: ["a"], timeout: "60" } } },
    { type: "http", url, disabled: false, timeout: 60 },
  ],
  [
    "Roo Code",
    { mcpServers: { s: { ...local, alwaysAllow: [], disabledTools: ["rm"], cwd: "sub" } } },
    { ...local, excludeTools: ["rm"], cwd: "sub" },
  ],
  [
    "Cursor",
    { mcpServers: { s: { command: "npx -y notes", env: { A: "${env:TOKEN}", B: "${userHome}${/}x" } } } },
    { ...local, env: { A: "t", B: "/home/me/x" } },
  ],
  [
    "VS Code",
    {
      inputs: [],
      servers: { s: { type: "stdio", command: "x", args: ["${workspaceFolder}", 8], env: { K: "${input:api-key}" } } },
    },
    { type: "stdio", command: "x", args: ["/w", "8"], env: { K: "k" } },
  ],
  [
    "Gemini CLI",
    {
      mcpServers: {
        s: {
          httpUrl: url,
          timeout: 30000,
          trust: true,
          includeTools: ["a"],
          headers: { Authorization: "Bearer $TOKEN" },
        },
      },
    },
    { type: "http", url, timeout: 30, includeTools: ["a"], headers: bearer },
  ],
  ["Windsurf", { mcpServers: { s: { serverUrl: url } } }, { url }],
  [
    "OpenCode",
    {
      mcp: { s: { type: "local", command: ["npx", "-y", "notes"], environment: { A: "{env:TOKEN}" }, enabled: true } },
    },
    { type: "stdio", ...local, env: { A: "t" }, disabled: false },
  ],
  ["OpenCode, remote", { mcp: { s: { type: "remote", url, oauth: false } } }, { url }],
  ["Zed", { context_servers: { s: { command: { path: "npx", args: local.args, env: null }, settings: {} } } }, local],
  [
    "Codex",
    {
      mcp_servers: {
        s: { url, bearer_token_env_var: "TOKEN", env_http_headers: { K: "API_KEY" }, enabled_tools: ["a"] },
      },
    },
    { url, headers: { K: "k", ...bearer }, includeTools: ["a"] },
  ],
  ["Copilot", { mcpServers: { s: { type: "local", ...local, tools: ["*"] } } }, { type: "stdio", ...local }],
])("an entry of %s", (_client, file, expected) => {
  const { servers, problems } = parseMcpFile(JSON.stringify(file), ".mcp.json");
  expect(problems).toEqual([]);
  expect(withVariables(servers.s, env, "/w")).toEqual(expected);
});

test("a bad entry is left out with its line, and a limit that can't be read is not dropped", () => {
  const text = `{ "mcpServers": {
    "good": { "command": "x" }, // a comment
    "typo": { "comand": "x" },
    "limited": { "command": "x", "excludeTools": "rm" },
    "null": null,
  } }`;
  const { servers, problems } = parseMcpFile(text, ".mcp.json");
  expect(Object.keys(servers)).toEqual(["good"]);
  expect(problems).toEqual([
    expect.stringMatching(/^\.mcp\.json:3:5: .*"typo".*needs either "command" or "url"/),
    expect.stringMatching(/^\.mcp\.json:4:.*"limited".*excludeTools/),
    expect.stringMatching(/^\.mcp\.json:5:/),
  ]);
});
