// Presets, with the scripted agent under each vendor's command name. `npm run test:agents` runs the real ones.
import { chmodSync, existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { expect, test } from "vitest";
import { lines, read, tempDir } from "../support/files.ts";
import { echo, embedded, rookery, scripted, served } from "../support/hosts.ts";

const agentScript = (...flags) => `exec node ${scripted().args[0]} ${flags.join(" ")}`;

/** An environment with these shell scripts on its PATH. */
function withPrograms(scripts) {
  const bin = tempDir(
    Object.fromEntries(Object.entries(scripts).map(([name, body]) => [name, `#!/bin/sh\n${body}\n`])),
  );
  for (const name of Object.keys(scripts)) chmodSync(join(bin, name), 0o755);
  return { PATH: bin + delimiter + process.env.PATH };
}

test("doctor tells a missing, an outdated and a logged-out agent apart, and says what to type", async () => {
  const env = withPrograms({
    codex: "",
    "claude-agent-acp": agentScript("--version=0.49.0"),
    gemini: agentScript("--version=99.0.0", "--logged-out"),
    goose: agentScript(),
    opencode: agentScript("--version=99.0.0"),
  });
  const { home, workdir } = await served();
  const { code, stdout } = await rookery(["doctor"], { home, cwd: workdir, env: { ...env, OPENCODE_API_KEY: "key" } });
  expect(code).toBe(1);
  expect(stdout).toMatch(/codex: Codex needs its ACP adapter. Run `rookery agents add codex`/);
  expect(stdout).toMatch(/claude.*: Outdated: .* 0\.49\.0.*`rookery agents add claude`/);
  expect(stdout).toMatch(/gemini: Logged out. Run `gemini` and sign in/);
  expect(stdout).toMatch(/opencode: .* billed to the account of OPENCODE_API_KEY/);
  expect(stdout).toMatch(/goose +acp +ready +steerable, unconfined/);
});

test("agents add installs the pinned package; a failure leaves what was there", async () => {
  const agent = join(
    withPrograms({ agent: agentScript("--version=99.0.0", "--first-mode=default") }).PATH.split(delimiter)[0],
    "agent",
  );
  const link = `require("fs").symlinkSync("${agent}", "node_modules/.bin/gemini")`;
  const env = withPrograms({ npm: `mkdir -p node_modules/.bin; echo "$@" > asked; node -e '${link}'` });
  const s = await served();
  const add = (name, env) => rookery(["agents", "add", name], { home: s.home, cwd: s.workdir, env });
  expect((await add("gemini", env)).stdout).toContain("Try: rookery spawn gemini");
  expect(read(s.home, "adapters/gemini/asked")).toMatch(/--save-exact @google\/gemini-cli@\d+\.\d+\.\d+$/m);
  const broken = withPrograms({ npm: "echo no network; exit 1" });
  const install = (agent) => s.call("subagents.install", { agent, env: broken });
  await expect(install("gemini")).rejects.toThrow(/Nothing was installed[\s\S]*no network/);
  await expect(install("codex")).rejects.toThrow("Nothing was installed");
  expect(existsSync(join(s.home, "adapters/codex"))).toBe(false);
  expect((await s.say(undefined, "settings")).output).toBe("default small");
});

test("a preset that lacks the mode in which it asks is not run, and gets only its own vendor's keys", async () => {
  const keys = { ANTHROPIC_API_KEY: "sk-a-0123456789", GEMINI_API_KEY: "sk-g-0123456789" };
  const s = await embedded({}, { env: { ...withPrograms({ gemini: agentScript() }), ...keys } });
  expect((await s.spawn("gemini", "env", { wait: true })).error).toContain("can't be held to ask");
  const { output } = await s.spawn("gemini", "env", { wait: true, permissions: "full" });
  expect(Object.keys(JSON.parse(output)).filter((name) => name in keys)).toEqual(["GEMINI_API_KEY"]);
});

const LOGIN = { ".claude/.credentials.json": { claudeAiOauth: { accessToken: "token" } } };
const KEY = { ANTHROPIC_API_KEY: "sk-a-0123456789", ANTHROPIC_BASE_URL: "http://127.0.0.1:9" };
const AWS = { AWS_ACCESS_KEY_ID: "id", AWS_SECRET_ACCESS_KEY: "secret" };
const BEDROCK = { env: { CLAUDE_CODE_USE_BEDROCK: "1" } };
const OPENAI = { OPENAI_API_KEY: "sk-o-0123456789" };
const CODEX_LOGIN = { ".codex/auth.json": { tokens: { access_token: "token" } } };
const signedIn = (selectedType) => ({ security: { auth: { selectedType } } });

test.each(
  [
    { is: "no login", secrets: { ...KEY, ...AWS }, gets: KEY, payer: "the account of ANTHROPIC_API_KEY" },
    { is: "a login", files: LOGIN, secrets: KEY, payer: "your Claude Code login, not ANTHROPIC_API_KEY" },
    { is: "a login in the keychain", files: { ".claude.json": { oauthAccount: {} } }, secrets: KEY, payer: "login" },
    {
      is: "a row that asks",
      files: LOGIN,
      passEnv: ["ANTHROPIC_API_KEY"],
      secrets: KEY,
      gets: KEY,
      payer: "account of",
    },
    { is: "Bedrock", env: BEDROCK.env, secrets: { ...KEY, ...AWS }, gets: AWS, payer: "your Amazon Bedrock account" },
    {
      is: "Bedrock in its settings",
      files: { ".claude/settings.json": BEDROCK },
      secrets: AWS,
      gets: AWS,
      payer: "Bedrock",
    },
    {
      is: "Bedrock in a project's settings",
      project: { ".claude/settings.json": BEDROCK },
      secrets: AWS,
      payer: "own",
    },
    {
      is: "Vertex",
      env: { CLAUDE_CODE_USE_VERTEX: "1" },
      secrets: { GOOGLE_APPLICATION_CREDENTIALS: "/key.json", ...AWS },
      gets: { GOOGLE_APPLICATION_CREDENTIALS: "/key.json" },
      payer: "Vertex AI",
    },
    {
      is: "Foundry",
      env: { CLAUDE_CODE_USE_FOUNDRY: "true" },
      secrets: { ANTHROPIC_FOUNDRY_API_KEY: "key" },
      gets: { ANTHROPIC_FOUNDRY_API_KEY: "key" },
      payer: "Foundry",
    },
    { preset: "codex", is: "a login", files: CODEX_LOGIN, secrets: OPENAI, payer: "your Codex login" },
    {
      preset: "codex",
      is: "a provider that reads the key",
      files: { ...CODEX_LOGIN, ".codex/config.toml": '[model_providers.mine]\nenv_key = "OPENAI_API_KEY"\n' },
      secrets: OPENAI,
      gets: OPENAI,
      payer: "account of OPENAI_API_KEY",
    },
    {
      preset: "gemini",
      is: "a login",
      files: { ".gemini/settings.json": signedIn("oauth-personal") },
      secrets: { GEMINI_API_KEY: "key" },
      payer: "login",
    },
    {
      preset: "qwen",
      is: "a login",
      files: { ".qwen/settings.json": signedIn("qwen-oauth") },
      secrets: OPENAI,
      payer: "login",
    },
  ].map((row) => ({ preset: "claude", ...row })),
)(
  "$preset with $is gets the credentials of the account that is said to pay",
  async ({ preset, files, project, env, passEnv, secrets, gets = {}, payer }) => {
    const agents = [scripted("vendor", ["--version=99.0.0"], { preset, passEnv, readOnly: false })];
    const s = await embedded(
      { agents },
      { workdir: tempDir(project), env: { HOME: tempDir(files), ...env, ...secrets } },
    );
    const { output } = await s.spawn("vendor", "env", { wait: true, permissions: "full" });
    expect(
      Object.keys(JSON.parse(output))
        .filter((name) => name in secrets)
        .sort(),
    ).toEqual(Object.keys(gets).sort());
    const { rows } = await s.call("subagents.list");
    expect(rows.find(({ name }) => name === "vendor").probe_detail).toMatch(new RegExp(`billed to .*${payer}`));
  },
);

test("an agent's tool endpoint acts as its running turn, within its mode, and as nothing else", async () => {
  const log = join(tempDir(), "log");
  const s = await embedded({ agents: [scripted("acp", [`--log=${log}`]), echo] });
  const one = { agent: "acp", handle: "one" };
  const task = await s.spawn("acp", "servers", { instance: "one", permissions: "read-only" });
  await s.speaking(one);
  const [{ url, headers }] = JSON.parse(lines(log).at(-1));
  const Authorization = headers[0].value;
  const status = async (headers) => (await fetch(url, { method: "POST", headers })).status;
  expect([await status({}), await status({ Authorization, Origin: "http://example.com" })]).toEqual([401, 403]);
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization } } }),
  );
  const spawn = async (more) => {
    const input = { subagent: "echo", prompt_template: "from below", wait: true, ...more };
    return (await client.callTool({ name: "spawn", arguments: input })).content[0].text;
  };
  expect(await spawn()).toContain("from below");
  expect(await spawn({ permissions: "edit" })).toContain('wider than "read-only"');
  await s.steer(one, "finish");
  await s.wait(task);
  expect(await spawn()).toContain("No turn is running");
  await client.close();
  await s.call("subagents.instance.forget", one);
  await expect.poll(() => status({ Authorization })).toBe(401);
});

test("a command's reply and session id are found by pattern, and a prompt stays one argument of text", async () => {
  const row = {
    name: "tool",
    kind: "cli",
    command: "sh",
    args: ["-c", 'echo "session: abc" >&2; echo "<$(cat "$0")>"', "{prompt_file}"],
    resumeArgs: ["-c", 'echo "noise <$0|$1>"', "{agent_id}", "{prompt}"],
    outputPattern: "<(.*)>",
    sessionIdPattern: "session: (\\w+)",
  };
  const s = await embedded({ agents: [row] });
  const say = (text) => s.say({ agent: "tool", handle: "one" }, text);
  expect((await say("first")).output).toBe("first");
  expect((await say("--force {agent_id} $(exit 1)")).output).toBe("abc| --force {agent_id} $(exit 1)");
  expect((await say("two\nlines")).error).toContain("doesn't match its outputPattern");
  expect((await say("x".repeat(3_000_000))).error).toContain("Use {prompt_file}");
});
