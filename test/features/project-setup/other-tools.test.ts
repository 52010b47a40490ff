import { expect, test } from "vitest";
import { skillToolsFor } from "../../../src/features/project-setup/skill-tool.ts";
import { tempDir, writeFiles } from "../../support/files.ts";
import { embedded, scripted } from "../../support/hosts.ts";
import { md, project } from "./support.ts";

test("agents in opencode.json wait for trust, and keep their prompts and limits", async () => {
  const agent = {
    docs: { description: "Writes docs", prompt: "{file:./prompts/docs.txt}", tools: { write: false } },
    both: { permission: { edit: "deny" } },
    build: { temperature: 0 },
    leak: { prompt: "{file:.env}" },
    odd: { prompt: "Go.", permission: { edit: "perhaps" } },
  };
  const { api, run, row, workdir } = await project(
    {
      "opencode.json": `\ufeff// Mine\r\n${JSON.stringify({ permission: { bash: "deny" }, agent })}`,
      "prompts/docs.txt": "Write plainly.\r\n",
      ".opencode/agents/both.md": md("mode: subagent", "From the file."),
      ".env": "A=1",
    },
    { trust: false },
  );
  expect(await row("docs")).toBeUndefined();
  await api.call("trust.accept", await api.call("trust.list", { workdir }));

  for (const [name, prompt] of [
    ["docs", "Write plainly."],
    ["both", "From the file."],
  ]) {
    const { system, tools } = await run(name);
    expect(system).toContain(prompt);
    expect(tools).toContain("read_file");
    expect(tools.filter((tool) => ["write_file", "shell"].includes(tool))).toEqual([]);
  }
  for (const name of ["build", "leak", "odd"]) expect(await row(name)).toBeUndefined();
  expect((await api.call("system.status")).notices).toEqual([
    expect.stringMatching(/opencode\.json:2:\d+: the agent "leak".*own files/),
    expect.stringMatching(/opencode\.json:2:\d+: the agent "odd".*permission/s),
  ]);

  writeFiles(workdir, { "opencode.json": { agent: { both: {} } } });
  await expect(run("both")).rejects.toThrow(/opencode\.json may limit it/);
});

test("Antigravity's names for tools are understood", async () => {
  const head = "tools: [view_file, list_dir, write_to_file, replace_file_content, run_command]";
  const { run } = await project({ ".gemini/agents/a.md": md(head) });
  const { tools } = await run("a");
  expect(tools).toEqual(expect.arrayContaining(["read_file", "list_files", "write_file", "edit_file", "shell"]));
});

test("a preset keeps the shipped type when another tool's file has its name", async () => {
  const { api, model, run } = await project({
    ".claude/agents/reviewer.md": md("tools: WebFetch", "Answer in verse."),
    "a.js": "",
  });
  await api.call("tools.workflow", { name: "audit", args: { dimensions: ["bugs"] } }).catch(() => {});
  expect(model.requests[0].system).toContain("You review code.");
  expect(model.requests[0].tools).toContain("read_file");
  expect((await run("reviewer")).system).toContain("Answer in verse.");
});

test.each([
  [{ "CLAUDE.md": "Use tabs." }, 1],
  [{ "CLAUDE.md": "Use tabs.", "AGENTS.md": "Use tabs." }, 0],
])("with %j, Codex is told the instructions %i times", async (files, times) => {
  const agents = [scripted("acp", ["--first-mode", "read-only"], { preset: "codex" })];
  const s = await embedded({ agents }, { workdir: tempDir(files), env: { HOME: tempDir() } });
  const target = { agent: "acp", handle: "one" };
  await s.say(target, "hello");
  const { output } = await s.say(target, "recall");
  expect(output).toContain("hello");
  expect(output.split("Use tabs.").length - 1).toBe(times);
});

test("a vendor's agent is offered the project's skills that it doesn't find itself", async () => {
  const workdir = tempDir({
    ".claude/skills/ship/SKILL.md": md("description: Ships"),
    ".agents/skills/lint/SKILL.md": md("description: Lints"),
  });
  const turn = (preset) => ({
    agent: scripted("a", [], { preset }),
    workdir,
    fileScope: { home: tempDir() },
    env: { HOME: tempDir() },
  });
  const listed = async (preset) => (await skillToolsFor(turn(preset)))[0]?.description.split("\n").slice(1);
  expect(await listed("codex")).toEqual(["- ship: Ships"]);
  expect(await listed("claude")).toEqual(["- lint: Lints"]);
  expect(await listed("opencode")).toBeUndefined();
});
