import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { read, writeFiles } from "../support/files.ts";
import { echo, fn, latch } from "../support/hosts.ts";
import { mockModel, uses } from "../support/model.ts";
import { stepHost } from "../support/steps.ts";

const playbook = (spec) =>
  `---\nname: notes\ndescription: Release notes\n---\n\nFor people.\n\n\`\`\`yaml playbook-spec\n${stringify({ version: 1, taskSummary: "Notes", mode: "dag", confirm: false, ...spec })}\`\`\`\n`;
const node = (id, promptTemplate, more) => ({ id, subagent: "echo", promptTemplate, ...more });

async function withPlaybook(spec, config = { agents: [echo] }, options = {}) {
  const s = await stepHost(config, options);
  const save = (text) => writeFiles(s.home, { "playbooks/notes/playbook.md": text });
  save(playbook(spec));
  const use = (more) => s.call("playbooks.run", { name: "notes", ...more });
  return { ...s, save, use, resultOf: async (more) => (await s.waitFor((await use(more)).run_id)).result };
}

test("params are typed, and a value is never scanned for placeholders", async () => {
  const params = {
    tag: { required: true, description: "The release" },
    count: { type: "integer", default: 3 },
    tone: { type: "enum", enum: ["dry", "warm"], default: "dry" },
    file: { type: "path", default: "log.txt" },
  };
  const nodes = [
    node("a", "{{ params.tag }} ${params.count} {{ ref:${params.file} }}"),
    node("b", "{{ a.output }} {{params.tone}}", { dependsOn: ["a"] }),
  ];
  const s = await withPlaybook({ params, nodes });
  writeFiles(s.workdir, { "log.txt": "LOG" });
  expect(await s.use()).toEqual({ kind: "gaps", reply: expect.stringContaining("params.tag (string) is required") });
  await expect(s.use({ params: { tag: "x", count: "many", tone: "wram", file: "../up", tga: 1 } })).rejects.toThrow(
    /"tga"[\s\S]*an integer[\s\S]*Did you mean "warm"[\s\S]*outside the working directory/,
  );
  expect((await s.call("workflow.list")).runs).toEqual([]);
  expect(await s.resultOf({ params: { tag: "{{ ref:log.txt }}" } })).toBe("{{ ref:log.txt }} 3 LOG dry");
  expect((await s.runNamed("notes", { args: { tag: "v2", count: "5" } })).result).toBe("v2 5 LOG dry");
});

test("fills complete what is blank, and nothing else", async () => {
  const s = await withPlaybook({ nodes: [node("a", "fixed"), node("b", "", { dependsOn: ["a"] })] });
  expect((await s.call("playbooks.list")).playbooks).toMatchObject([{ name: "notes", blanks: ["b.promptTemplate"] }]);
  expect(await s.call("playbooks.validate", { name: "notes" })).toMatchObject({ ok: true, gaps: [expect.any(String)] });
  await expect(s.use({ fills: { a: { promptTemplate: "x" }, b: { permissions: "full" } } })).rejects.toThrow(
    /fills.a.promptTemplate: the playbook doesn't leave[\s\S]*fills.b.permissions/,
  );
  expect(await s.resultOf({ fills: { b: { promptTemplate: "<{{ a.output }}>" } } })).toBe("<fixed>");
});

test("it asks first unless it says otherwise, and prompt mode only gives guidance", async () => {
  const s = await withPlaybook({ confirm: undefined, nodes: [node("a", "ran")] });
  const { run_id, status } = await s.use();
  await (await s.question()).answer("Not now");
  expect([status, (await s.waitFor(run_id)).status]).toEqual(["queued", "stopped"]);
  expect(await s.resultOf({ confirmed: true })).toBe("ran");
  s.save(playbook({ mode: "prompt", params: { area: {} }, prompts: "One reader for each part of ${params.area}." }));
  expect(await s.use({ params: { area: "src" } })).toEqual({
    kind: "guidance",
    reply: expect.stringContaining("each part of src."),
  });
});

test("a BOM and CRLF change nothing, and a wrong playbook gets its line", async () => {
  const spec = { nodes: [node("a", "one\ntwo"), node("b", "{{ a.output }}", { dependsOn: ["a"] })] };
  const s = await withPlaybook(spec);
  s.save(`\ufeff${playbook(spec).replaceAll("\n", "\r\n")}`);
  expect(await s.resultOf()).toBe("one\ntwo");
  writeFiles(s.workdir, { "my notes.MD": playbook(spec) });
  expect((await s.runNamed("my notes.MD")).result).toBe("one\ntwo");
  const text = playbook(spec).replace("- a\n", "- aa\n");
  s.save(text);
  const line = text.split("\n").findIndex((each) => each.includes("dependsOn")) + 1;
  await expect(s.use()).rejects.toThrow(new RegExp(`playbook.md:${line}:5: .*depends on "aa"`));
});

test("a secret reaches its MCP server, and neither a prompt nor the journal", async () => {
  const secret = "s3cret-of-the-tracker";
  const params = { TRACKER_TOKEN: { type: "secret", required: true } };
  const server = join(import.meta.dirname, "../support", "mcp-server.mjs");
  const script = `printf %s "$KEY" > seen.txt; exec "${process.execPath}" "${server}" stdio`;
  const mcpServers = { tracker: { command: "sh", args: ["-c", script], env: { KEY: "${params.TRACKER_TOKEN}" } } };
  const nodes = [node("a", "look", { subagent: "general", mcps: ["tracker"] })];
  const model = await mockModel(({ tools }) => tools.filter((name) => name.startsWith("mcp__")).join());
  const s = await withPlaybook({ params, mcpServers, nodes }, model.config, { env: { TRACKER_TOKEN: secret } });
  expect(await s.resultOf()).toContain("mcp__tracker__");
  expect(read(s.workdir, "seen.txt")).toBe(secret);
  expect(read(s.home, "sessions", s.id, "journal.jsonl")).not.toContain(secret);
  s.save(playbook({ params, nodes: [node("a", "{{ params.TRACKER_TOKEN }}")] }));
  await expect(s.use()).rejects.toThrow("can only go into an MCP server's env or headers");
});

test("the host model is shown the library, and gets the run's result", async () => {
  const model = await mockModel(({ last }) => (last === "go" ? uses("load_playbook", { name: "notes" }) : "ok"));
  const spec = { triggers: { keywords: ["changelog"] }, nodes: [node("a", "THE NOTES")] };
  const s = await withPlaybook(spec, { ...model.config, agents: [echo] });
  await s.say(undefined, "go");
  await expect.poll(() => model.requests.at(-1).last).toContain("THE NOTES");
  expect(JSON.stringify(model.server.getRequests()[0].body.tools)).toMatch(/notes: Release notes.*changelog/);
});

test("create_playbook drafts until the file is valid, and saves it only once the user has seen it", async () => {
  const drafter = fn("drafter", ({ prompt }) => ({
    description: "Says hello",
    taskSummary: "Greet",
    nodes: [node("a", "hello", { subagent: prompt.includes('no agent "nobody"') ? "echo" : "nobody" })],
  }));
  const create = uses("create_playbook", { name: "greet", workflow: "Say hello." });
  const model = await mockModel(({ afterTool }) => (afterTool ? "saved" : create));
  const models = { ...model.config.models, workflow: "drafter" };
  const s = await stepHost({ ...model.config, models, agents: [echo, drafter] });
  const turn = await s.send(undefined, "Save that.");
  const [{ approval_id, diff }] = await s.approvals();
  const path = join(s.home, "playbooks", "greet", "playbook.md");
  expect([diff, existsSync(path)]).toEqual([expect.stringContaining("subagent: echo"), false]);
  await s.call("approval.respond", { approval_id, choice: "allow" });
  await s.wait(turn);
  const { run_id } = await s.call("playbooks.run", { name: "greet", confirmed: true });
  expect((await s.waitFor(run_id)).result).toBe("hello");
  await expect(s.call("tools.create_playbook", { name: "greet", workflow: "x" })).rejects.toThrow("is taken");
});

test("a draft that takes longer than an outside client waits goes on, and is not made twice", async () => {
  const [drafted, drafts] = [latch(), []];
  const drafter = fn("drafter", async ({ prompt }) => {
    drafts.push(prompt);
    await drafted;
    return { description: "Says hello", taskSummary: "Greet", nodes: [node("a", "hello")] };
  });
  const s = await stepHost({ models: { workflow: "drafter" }, agents: [echo, drafter] });
  const request = { name: "create_playbook", input: { name: "greet", workflow: "Say hello." } };
  const create = async (patience_seconds) =>
    JSON.parse((await s.call("toolbox.call", { ...request, patience_seconds })).text);
  expect((await create(0)).next).toContain("still at work");
  drafted.open();
  const [{ approval_id }] = await s.approvals();
  expect((await create(0)).needs_user).toHaveLength(1);
  await s.call("approval.respond", { approval_id, choice: "allow" });
  expect([(await create(30)).name, drafts.length]).toEqual(["greet", 1]);
});
