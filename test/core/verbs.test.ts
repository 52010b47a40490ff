// Each verb has many names on the wire. Every one of them must pass the same tests.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { tempDir, writeFiles } from "../support/files.ts";
import { CLI, embedded, latch, served } from "../support/hosts.ts";
import { mockModel, never, uses } from "../support/model.ts";
import { confirm, startScript } from "../support/scripts.ts";

const target = { agent: "general", handle: "a" };
const node = (id, prompt_template, more = {}) => ({ id, subagent: "general", instance: "a", prompt_template, ...more });

async function script(s, prompt, options) {
  const body = `return agent(${JSON.stringify(prompt)}, ${JSON.stringify({ conversationId: "a", ...options })});`;
  const { run_id, status } = await startScript(s, body);
  if (status === "queued") await confirm(s);
  expect((await s.call("workflow.wait", { run_id })).run.status).toBe("completed");
}

const STARTS = {
  spawn: (s, options) => s.spawn("general", "first", { instance: "a", wait: true, ...options }),
  "a DAG node": (s, options) => s.dag([node("first", "first", options)]),
  "a script": (s, options) => script(s, "first", options),
};

const FOLLOW_UPS = {
  "turn.send": (s) => s.say(target, "again"),
  send_message: async (s) => s.wait(await s.call("tools.send_message", { session_id: "general/a", message: "again" })),
  spawn: (s) => s.spawn("general", "again", { instance: "a", wait: true }),
  "a DAG node": (s) => s.dag([node("again", "again")]),
  "a script": (s) => script(s, "again", { allowedTools: ["Write"] }),
};

describe.each(Object.entries(FOLLOW_UPS))("followed up by %s", (_name, followUp) => {
  test.each(Object.entries(STARTS))("an instance keeps the model that %s gave it", async (_name, start) => {
    const model = await mockModel(() => "ok");
    const s = await embedded(model.config, { session: { permissions: "full" } });
    await start(s, { model: "mock/other" });
    await s.restart();
    await followUp(s);
    expect(model.requests.map((request) => request.model)).toEqual(["other", "other"]);
  });

  test("an instance still writes only its own files, and has only its own tools", async () => {
    const model = await mockModel(({ last, afterTool }) =>
      last.includes("again") && !afterTool ? uses("write_file", { path: "b.txt", content: "x" }) : "ok",
    );
    const s = await embedded(model.config, { session: { permissions: "full" } });
    await script(s, "first", { writes: ["a.txt"], allowedTools: ["Write"] });
    await followUp(s);
    expect(model.requests.at(-1).last).toContain("You may write only: a.txt");
    expect(model.requests.at(-1).tools).toEqual(model.requests[0].tools);
    expect(existsSync(join(s.workdir, "b.txt"))).toBe(false);
  });

  test("an instance of a pool stays in its pool", async () => {
    const model = await mockModel(() => "ok");
    const s = await embedded(model.config, { session: { permissions: "full" } });
    await STARTS.spawn(s);
    // As a host with a cluster leaves it. Without one, the pool can't be reached.
    await s.restart(() => {
      const file = `sessions/${s.id}/journal.jsonl`;
      const journal = readFileSync(join(s.home, file), "utf8");
      writeFiles(s.home, { [file]: journal.replace('"kind":"spawn"', '"kind":"spawn","options":{"pool":"lab"}') });
    });
    await expect(followUp(s)).rejects.toThrow();
    expect((await s.call("subagents.instances")).instances).toMatchObject([{ pool: "lab" }]);
    expect(model.requests).toHaveLength(1);
  });
});

test("a later choice of model replaces the one that an instance kept", async () => {
  const model = await mockModel(() => "ok");
  const s = await embedded(model.config);
  await STARTS.spawn(s, { model: "mock/x" });
  expect((await s.call("subagents.instance.set_model", target)).model).toBe("mock/x");
  for (const choice of [{ model: "mock/y" }, { clear: true }]) {
    await s.call("subagents.instance.set_model", { ...target, ...choice });
    await s.say(target, "again");
  }
  await STARTS.spawn(s, { model: "mock/z" });
  await s.say(target, "again");
  expect(model.requests.map((request) => request.model)).toEqual(["x", "y", "test-model", "z", "z"]);
});

const WAITS = {
  "workflow run": ["workflow", "run", "one.yaml"],
  spawn: ["spawn", "inner", "hi"],
};

describe.each(Object.entries(WAITS))("an agent that waits in `rookery %s`", (_name, command) => {
  test.each([
    ["stateless", {}],
    ["stateful", { resumeArgs: ["-e", "console.log('woken')"] }],
  ])("gives up its slot and isn't woken for the result, if it is %s", async (_kind, row) => {
    const cli = (name, args) => ({ name, kind: "cli", command: process.execPath, args, readOnly: true });
    const workdir = writeFiles(tempDir(), {
      "one.yaml": "name: one\nsteps:\n  - id: a\n    agent: inner\n    task: hi\n",
    });
    const agents = [{ ...cli("outer", [CLI, ...command]), ...row }, cli("inner", ["-e", "console.log('the result')"])];
    const s = await served({ agents, limits: { concurrency: 1 } }, { workdir });
    const spawned = s.spawn("outer", "go", { wait: true });
    // A file that an agent names runs once the user agrees.
    if (command[0] === "workflow") await confirm(s);
    const { status, output, error } = await spawned;
    expect({ status, error, output }).toEqual({ status: "completed", output: "the result" });
  });
});

const CANCELS = {
  "turn.cancel": () => ({ target: { agent: "slow", handle: "a" } }),
  "subagent.interrupt": ({ task_id }) => ({ subagent_id: task_id }),
  "subagent.cancel_instance": () => ({ agent: "slow", handle: "a" }),
  "subagent.cancel_session": () => ({}),
  "workflow.stop": ({ run_id }) => ({ run_id }),
  "tools.cancel_dag": ({ run_id }) => ({ run_id }),
  "tools.cancel_agent": () => ({ session_id: "slow/a" }),
};

test.each(Object.entries(CANCELS))(
  "%s returns once the task has ended, and all views agree",
  async (method, params) => {
    const began = latch();
    const model = await mockModel(() => began.open() ?? never());
    const s = await embedded({ ...model.config, agents: [{ name: "slow", kind: "builtin" }] });
    const { run_id } = await s.dag([node("n", "work", { subagent: "slow" })], { background: true });
    await began;
    const [{ id: task_id }] = (await s.call("subagent.list")).items;
    const waits = [s.wait({ task_id }), s.call("workflow.wait", { run_id })];
    await s.call(method, params({ run_id, task_id }));
    const ended = { status: "cancelled", error: "The user cancelled it." };
    expect((await s.call("tasks.list")).tasks[0].nodes).toMatchObject([ended]);
    expect((await s.call("dag.get", { run_id })).run.files).toMatchObject([ended]);
    expect((await s.call("subagent.list")).items).toMatchObject([{ status: "cancelled" }]);
    expect(await Promise.all(waits)).toMatchObject([ended, { cancelled: 1 }]);
  },
);

test("a task's id, its node id and its instance name it everywhere", async () => {
  const model = await mockModel(() => "ok");
  const s = await embedded(model.config);
  const { task_id } = await STARTS.spawn(s, { node_id: "Plan" });
  for (const name of [task_id, "plan", "general/a"]) {
    expect((await s.wait({ task_id: name })).task_id).toBe(task_id);
    expect((await s.call("subagent.context", { id: name })).id).toBe(task_id);
    expect((await s.call("tasks.list", { id: name })).tasks).toMatchObject([{ id: task_id }]);
    expect((await s.call("tools.read_session", { session_id: name })).status).toBe("completed");
  }
  await expect(s.wait({ task_id: "general/b" })).rejects.toThrow("general/a");
});
