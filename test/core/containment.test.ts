// Limits that were set on some work hold for all that follows from it, and keys go nowhere but to their own API.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { read, tempDir } from "../support/files.ts";
import { echo, embedded, fn, scripted } from "../support/hosts.ts";
import { call, calls, mockModel, never, uses } from "../support/model.ts";

const KEY = "sk-test-0123456789abcdef";

test("a host turn's mode and budget hold for its children and for the wake-up that follows", async () => {
  const twice = () =>
    calls(...["a", "b"].map((prompt_template) => call("spawn", { subagent: "echo", prompt_template })));
  const model = await mockModel(({ afterTool }) => (afterTool ? "ok" : twice()));
  const s = await embedded({ ...model.config, agents: [echo] }, { session: { permissions: "edit" } });
  await s.say(undefined, "go", { permissions: "read-only", budget: { tasks: 1 } });
  await expect.poll(() => model.requests.length).toBe(4);
  await s.idle();
  expect(model.requests.at(-1).system).toContain("You can read but change nothing.");
  expect(model.requests.filter(({ update }) => update)).toEqual([]);
  expect((await s.call("subagent.list")).items).toHaveLength(1);
});

test("a child has no tool that its parent lacks, and an instance keeps the mode that it was made with", async () => {
  const model = await mockModel(({ last, afterTool, tools }) => {
    if (afterTool) return JSON.parse(last).output;
    return last === "delegate"
      ? uses("spawn", { subagent: "general", prompt_template: "tools", wait: true })
      : tools.join();
  });
  const narrow = { name: "narrow", kind: "builtin", tools: ["read_file", "spawn"] };
  const s = await embedded({ ...model.config, agents: [narrow] }, { session: { permissions: "full" } });
  expect((await s.spawn("narrow", "delegate", { wait: true })).output).toBe("read_file,spawn");
  await s.spawn("general", "tools", { instance: "careful", permissions: "read-only", wait: true });
  expect((await s.spawn("general", "tools", { instance: "careful", wait: true })).output).not.toContain("shell");
});

test("outside a repository, git_read compares no files", async () => {
  const outer = tempDir({ "outside.txt": "HIDDEN", "work/a.txt": "a", "work/sub/b.txt": "b" });
  const model = await mockModel(({ afterTool, last }) =>
    afterTool ? last : uses("git_read", { command: "diff", revision: "sub/../../outside.txt", path: "a.txt" }),
  );
  const s = await embedded(model.config, { workdir: join(outer, "work") });
  expect((await s.spawn("general", "x", { wait: true })).output).toContain("not a git repository");
});

test("a key is stored nowhere, whether it is streamed in pieces, returned or cited from a file", async () => {
  const leaky = fn("leaky", ({ stream }) => {
    for (const letter of `is ${KEY} s`) stream(letter);
    return `is ${KEY} s`;
  });
  const s = await embedded({ agents: [leaky, echo, scripted()] }, { env: { PGPASSWORD: KEY } });
  writeFileSync(join(s.workdir, ".env"), KEY);
  const { task_id, output } = await s.spawn("leaky", "x", { wait: true });
  expect([output, (await s.call("subagent.context", { id: task_id })).messages[1].text]).toEqual([
    "is [secret] s",
    "is [secret] s",
  ]);
  expect((await s.spawn("echo", "{{ ref:.env }}", { wait: true })).output).toBe("[secret]");
  expect((await s.spawn("acp", "env", { wait: true })).output).not.toContain("PGPASSWORD");
  expect(read(s.home, "sessions", s.id, "journal.jsonl")).not.toContain(KEY);
});

test("after a restart, a session's work is not sent with the host's own key", async () => {
  let stall = true;
  const [hosts, own] = [await mockModel(() => "the host's"), await mockModel(() => (stall ? never() : "its own"))];
  const envOf = ({ url }) => ({ OPENAI_API_KEY: `${KEY}${url}`, OPENAI_BASE_URL: `${url}/v1` });
  const s = await embedded({}, { env: envOf(hosts), session: { env: envOf(own) } });
  const task = await s.spawn("general", "x");
  await expect.poll(() => own.requests.length).toBe(1);
  stall = false;
  await s.restart();
  expect(await s.wait(task)).toMatchObject({ status: "interrupted", error: expect.stringContaining("OPENAI_API_KEY") });
  await s.call("session.configure", { env: envOf(own) });
  await s.call("task.resolve", { task_id: task.task_id, decision: "retry" });
  expect([(await s.wait(task)).output, hosts.requests]).toEqual(["its own", []]);
});
