import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { gitRepo, tempDir, writeFiles } from "../../support/files.ts";
import { embedded, scripted } from "../../support/hosts.ts";
import { call } from "../../support/model.ts";
import { md, project } from "./support.ts";

const write = (path) => call("write_file", { path, content: "x" });
const sh = (command) => call("shell", { command });
const REFUSED = expect.stringContaining("Not allowed by this agent's file");

test("each tool's agents wait for trust, and then run where they lie", async () => {
  const { api, run, row, workdir } = await project(
    {
      ".claude/agents/team/a.MD": `\ufeff${md("Name: Code Reviewer\nmodel: sonnet", "From Claude.").replaceAll("\n", "\r\n")}`,
      ".codex/agents/b.toml": 'name = "b"\ndeveloper_instructions = """\nFrom Codex."""\n',
      ".gemini/agents/c.md": md("tools:\n  - read_file\n  - grep_search", "From Gemini."),
      ".opencode/agent/d.md": md("mode: subagent\ncolor: '#fff'", "From OpenCode."),
      ".claude/agents/broken.md": md("name: broken\npermissionMode: careful"),
    },
    { trust: false, user: { ".claude/agents/b.md": md("name: b", "From the home.") } },
  );
  expect((await run("b")).system).toMatch(/^From the home/);
  expect((await api.call("session.resume")).info.notices.join()).toMatch(/b\.toml is not in effect.*rookery trust/);
  await api.call("trust.accept", await api.call("trust.list", { workdir }));
  expect(await run("Code-Reviewer")).toMatchObject({ model: "test-model", system: expect.stringMatching(/^From Cl/) });
  expect((await row("Code-Reviewer")).probe_detail).toContain('"sonnet" is not at hand');
  expect((await run("b")).system).toMatch(/^From Codex/);
  expect((await run("c")).tools).toEqual(["read_file", "grep"]);
  expect((await run("d")).system).toMatch(/^From OpenCode/);
  expect((await api.call("setup.files")).files.filter(({ status }) => status !== "read")).toMatchObject([
    { status: "skipped", detail: expect.stringMatching(/broken\.md:3: permissionMode/) },
  ]);
});

test("a description may go on over unindented examples, and hides no limit", async () => {
  const head = 'description: Use it. Examples:\n<example>\nContext: x\nuser: "a"\nuser: "b"\n</example>\ntools: Read';
  const { run, row } = await project({ ".claude/agents/a.md": md(head) });
  expect((await row("a")).description).toMatch(/^Use it\. Examples:\n<example>.*<\/example>$/s);
  expect((await run("a")).tools).toEqual(["read_file"]);
});

test("no way to say that an agent doesn't write is dropped", async () => {
  const heads = [
    "disallowedTools: Write, Edit",
    "disallowed-tools: [write]",
    "permissionMode: plan",
    "permission: {edit: deny}",
    "permissions:\n  - {action: edit, resource: '*', effect: deny}",
    "tools: {write: false}",
    "readonly: true",
    "ReadOnly: Yes",
  ];
  const { run, workdir } = await project({
    ...Object.fromEntries(heads.map((head, i) => [`.claude/agents/a${i}.md`, md(head)])),
    ".codex/agents/codex.toml": 'developer_instructions = "Look."\nsandbox_mode = "read-only"',
    ".claude/agents/free.md": md("tools: *"),
  });
  for (const name of [...heads.map((_, i) => `a${i}`), "codex", "free"]) {
    expect((await run(name, write(name))).tools, name).toContain("read_file");
    expect(existsSync(join(workdir, name)), name).toBe(name === "free");
  }
});

test("isolation and a limit on steps hold", async () => {
  const workdir = gitRepo({
    ".claude/agents/a.md": md("isolation: worktree"),
    ".claude/agents/b.md": md("maxTurns: 1"),
  });
  const { run } = await project({}, { workdir });
  expect((await run("a", write("made"))).results[0]).toContain("made");
  expect(existsSync(join(workdir, "made"))).toBe(false);
  expect(await run("b", call("list_files"))).toMatchObject({ status: "failed", later: [] });
});

test("patterns hold in full mode, for each part of a command", async () => {
  const { run, workdir } = await project({
    ".claude/agents/a.md": md("tools: Grep, Bash(echo lint), Bash(echo test:*), Write(docs/**), Task"),
    ".opencode/agents/b.md": md('permission:\n  bash:\n    "touch*": deny\n    "touch ok": allow'),
  });
  const denied = [sh("touch no"), sh("echo lint && touch no"), sh("echo test $(touch no)"), sh("echo lint > no")];
  const a = await run("a", ...denied, write("docs/../no"), sh("echo lint"), sh("echo test 1"), write("docs/a/ok"));
  expect(a.results.slice(0, 7)).toEqual([
    ...Array(5).fill(REFUSED),
    ...["lint", "test 1"].map((text) => expect.stringContaining(text)),
  ]);
  expect(a.tools).not.toContain("spawn");
  const b = await run("b", sh("echo a; touch no"), sh("touch ok; touch no"), sh("touch ok"));
  expect(b.results.slice(0, 2)).toEqual([REFUSED, REFUSED]);
  expect(["no", "ok", "docs/a/ok"].map((path) => existsSync(join(workdir, path)))).toEqual([false, true, true]);
});

test("an agent that must ask does so in full mode", async () => {
  const { api, run, workdir } = await project({ ".opencode/agents/a.md": md("permission: {bash: ask}") });
  const running = run("a", sh("touch no"));
  const [{ approval_id }] = await api.approvals();
  await api.call("approval.respond", { approval_id, choice: "deny" });
  await running;
  expect(existsSync(join(workdir, "no"))).toBe(false);
});

test("a server's name or a wildcard gives that server's tools", async () => {
  const server = {
    command: process.execPath,
    args: [join(import.meta.dirname, "../../support/mcp-server.mjs"), "stdio"],
  };
  const lists = { a: "mcp__s", b: "mcp__s__*", c: "mcp_s_*", all: '"*"' };
  const files = Object.entries(lists).map(([name, list]) => [`.claude/agents/${name}.md`, md(`tools: ${list}`)]);
  const { run } = await project(Object.fromEntries(files), { config: { mcpServers: { s: server } } });
  const { tools } = await run("all");
  const servers = tools.filter((name) => name.startsWith("mcp__s__"));
  expect([servers.length > 0, tools.includes("shell")]).toEqual([true, true]);
  for (const name of ["a", "b", "c"]) expect((await run(name)).tools).toEqual([...servers, "use_tool"]);
});

test("a limit that can't be honoured refuses the agent, with the reason", async () => {
  const home = tempDir({
    "agents/hooked.md": md("name: hooked\nhooks:\n  PreToolUse: []"),
    "agents/linter.md": md("tools: Bash(npm run lint)"),
  });
  const api = await embedded({ agents: [scripted("acp")], defaultAgent: "acp" }, { home });
  await expect(api.spawn("hooked", "go")).rejects.toThrow(/hooked\.md:3: its PreToolUse hook/);
  await expect(api.spawn("linter", "go")).rejects.toThrow(/"acp" can't be held to that/);
});

test("another agent can't stand in for one with limits, and an unreadable file blocks no other", async () => {
  const files = { ".claude/agents/a.md": md("tools: Bash(ls)"), ".claude/agents/b.md": Buffer.from(md(""), "utf16le") };
  const { api } = await project(files, { config: { agents: [scripted("acp")] } });
  await expect(api.spawn("a", "go", { model: "acp" })).rejects.toThrow("can't be held to the limits");
  expect((await api.call("session.resume")).info.notices).toEqual([expect.stringContaining("b.md is not UTF-8")]);
});

test("a script finds a plugin's agent, whose Write works if the run may write", async () => {
  const { api, script, workdir } = await project({
    "plugins/kit/.claude-plugin/plugin.json": { name: "kit" },
    "plugins/kit/agents/finder.md": md("tools: Read, Write"),
    "s.js": 'export const meta = { name: "s", description: "d" };\nreturn agent("go", { agentType: "kit:finder" });',
  });
  for (const permissions of ["read-only", "edit"]) {
    script.push(write(permissions));
    const { run_id } = await api.call("workflow.run", { workflow: "./s.js", permissions });
    expect((await api.call("workflow.wait", { run_id })).run.status).toBe("completed");
    expect(existsSync(join(workdir, permissions))).toBe(permissions === "edit");
  }
});

test("a thousand agents and skills add little to a request", async () => {
  const { api, say, run, workdir } = await project({});
  const bare = JSON.stringify((await say("hello")).body).length;
  const head = `description: ${"Knows a lot. ".repeat(30)}`;
  for (let i = 0; i < 1000; i++)
    writeFiles(workdir, { [`.claude/agents/a${i}.md`]: md(head), [`.claude/skills/s${i}/SKILL.md`]: md(head) });
  await api.call("subagents.list");
  expect((await api.call("session.resume")).info.notices.length).toBeLessThan(10);
  await api.call("trust.accept", await api.call("trust.list", { workdir }));
  const { body, results } = await run("a999", call("skill", { search: "s999" }));
  expect(JSON.stringify(body).length).toBeLessThan(bare + 9000);
  expect(results[0]).toContain("- s999: Knows");
});
