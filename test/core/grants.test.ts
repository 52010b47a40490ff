// A grant is what its card said, and narrowing or revoking reaches all that is open or run again.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describe } from "../../src/cli/questions.ts";
import { tempDir } from "../support/files.ts";
import { embedded, fn, latch, rookery, scripted, served } from "../support/hosts.ts";
import { mockModel, uses } from "../support/model.ts";
import { toolUser } from "../support/tool-user.ts";

const write = (path) => ["write_file", { path, content: "x" }];
const narrow = (s, permissions = "read-only") => s.call("session.configure", { permissions });
const grants = async (s) => (await s.call("grants.list")).grants;

test("narrowing to read-only withdraws an open approval", async () => {
  const s = await toolUser();
  const turn = await s.start("shell", { command: "touch ran" });
  const [{ approval_id }] = await s.approvals();
  await narrow(s);
  expect(await s.call("approval.respond", { approval_id, choice: "allow" })).toEqual({ ok: false });
  expect((await s.wait(turn)).output).toContain("narrowed to read-only");
  expect(existsSync(join(s.workdir, "ran"))).toBe(false);
});

test("a grant is named on its card and listed, and ends when it is revoked or the mode narrows", async () => {
  const s = await toolUser();
  const allow = async (...use) => {
    const turn = await s.start(...use);
    const request = await s.answer("allow_session");
    await s.wait(turn);
    return request;
  };
  expect(describe(await allow(...write("a")))).toContain("allows all edits in the working directory");
  await allow("shell", { command: "echo a:b" });
  const [edits, command] = await grants(s);
  expect([edits.description, command.description]).toEqual([
    "all edits in the working directory",
    "every run of the command echo a:b",
  ]);
  expect((await s.call("grants.revoke", { id: "none" })).ok).toBe(false);
  await s.call("grants.revoke", { id: edits.id });
  await s.restart();
  expect(await grants(s)).toEqual([command]);
  await allow(...write("b"));
  await narrow(s);
  await narrow(s, "ask");
  expect(await grants(s)).toEqual([]);
  await allow(...write("c"));
});

test.each(["narrowed", "revoked"])("running work that was given a wider mode loses it when %s", async (how) => {
  const go = latch();
  const model = await mockModel(async ({ afterTool, last }) => (afterTool ? last : go.then(() => uses(...write("a")))));
  const s = await embedded(model.config, { session: { permissions: how === "narrowed" ? "edit" : "ask" } });
  const task = await s.spawn("general", "Tidy up", { permissions: "full" });
  await expect.poll(() => model.requests.length).toBe(1);
  expect(await grants(s)).toEqual([{ id: task.task_id, description: 'the mode full for "Tidy up"' }]);
  await (how === "narrowed" ? narrow(s, "ask") : s.call("grants.revoke", { id: task.task_id }));
  go.open();
  expect(await s.approvals()).toMatchObject([{ command: "a" }]);
});

test("a confirmed script is not run again in a session that has become read-only", async () => {
  const model = await mockModel(({ afterTool, last }) => (afterTool ? last : uses(...write("a"))));
  const script = `export const meta = { name: "w", description: "Writes" };\nreturn await agent("write", { allowedTools: ["Write"] });`;
  const s = await embedded(model.config, { workdir: tempDir({ "w.js": script }) });
  const { run_id } = await s.call("workflow.run", { workflow: "./w.js" });
  await expect.poll(async () => (await s.call("approval.pending")).questions.length).toBe(1);
  const [{ request_id, question }] = (await s.call("approval.pending")).questions;
  expect(question).toContain("without asking");
  await s.call("clarify.respond", { request_id, answer: "yes" });
  await expect.poll(async () => (await s.call("dag.get", { run_id })).run.status).toBe("completed");
  await narrow(s);
  await s.restart();
  await expect(s.call("workflow.restart", { run_id })).rejects.toThrow("now read-only");
  await narrow(s, "ask");
  await s.call("workflow.restart", { run_id });
  expect(await s.approvals()).toMatchObject([{ kind: "edit" }]);
});

test("narrowing reaches the automations that were made before it", async () => {
  const s = await embedded({ agents: [fn("f", () => "ok")] });
  const make = (name) =>
    s.call("tools.create_automation", { name, prompt: "x", agent: "f", every: "1h", permissions: "full" });
  const modes = async () =>
    Object.fromEntries((await s.call("schedule.list")).schedules.map(({ name, permissions }) => [name, permissions]));
  await make("before");
  await narrow(s);
  await make("after");
  expect(await modes()).toEqual({ before: "read-only", after: "full" });
  await s.restart();
  expect(await modes()).toEqual({ before: "read-only", after: "full" });
});

test("an approval holds all of a large edit", async () => {
  const s = await toolUser();
  const turn = await s.start("write_file", { path: "big", content: `${"a line\n".repeat(22_000)}the end\n` });
  expect((await s.answer("deny")).diff).toContain("+the end");
  await s.wait(turn);
});

test("the command line stays out of another client's session, and says when an instance is new", async () => {
  const s = await served({ agents: [scripted()] });
  const cli = (...args) => rookery(args, { home: s.home, cwd: s.workdir });
  expect((await cli("send", "acp/a", "hi")).stderr).toContain("acp/a is a new instance");
  for (const theirs of [{ client: "Editor" }, { title: "MCP client (full)" }])
    await s.client.call("session.create", { workdir: s.workdir, permissions: "full", ...theirs });
  expect(await cli("send", "acp/a", "again")).toMatchObject({
    code: 0,
    stderr: expect.not.stringContaining("new instance"),
  });
  expect((await s.history({ agent: "acp", handle: "a" })).filter(({ role }) => role === "user")).toHaveLength(2);
  expect((await cli("grants")).stdout).toBe("This session has no grants.\n");
  expect(await cli("grants", "revoke", "none")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("no grant none"),
  });
});
