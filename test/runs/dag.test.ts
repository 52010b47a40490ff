import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Topology } from "../../src/runs/drivers/graph/topology.ts";
import { read, tempDir } from "../support/files.ts";
import { echo, embedded, fn, latch, scripted } from "../support/hosts.ts";
import { calls, mockModel, never, uses } from "../support/model.ts";

const node = (id, prompt_template = "x", more = {}) => ({ id, subagent: "echo", prompt_template, ...more });
const after = (...depends_on) => ({ depends_on });

test("placeholders are filled once, and what fills them is never scanned", async () => {
  const workdir = tempDir({ "notes.md": "\ufeff{{ a.output }} $& from a file" });
  const s = await embedded({ agents: [echo] }, { workdir });
  await s.spawn("echo", "earlier", { node_id: "Old", wait: true });
  const inputs = { text: "{{ a.output }}", file: { file: "notes.md" }, up: { node: "a" }, forgotten: "kept" };
  const template =
    "{{a.output}}|{{ inputs.text }}|{{ inputs.file }}|{{ ref:notes.md }}|{{ inputs.up }}|{{ old.output }}|{{ user.name }}|${{ inputs.version }}";
  const run = await s.dag([
    node("a", "A"),
    node("b", "B", after("a")),
    node("c", template, { ...after("b"), inputs }),
    node("paths", "{{ a.output_path }}\n{{ ref_path:notes.md }}", after("a")),
  ]);
  const [filled, paths] = run.terminal_outputs.map(({ text }) => text);
  const file = "{{ a.output }} $& from a file";
  expect(filled).toBe(
    `A|{{ a.output }}|${file}|${file}|A|earlier|{{ user.name }}|\${{ inputs.version }}\n\nforgotten:\nkept`,
  );
  expect([read(paths.split("\n")[0]), paths.split("\n")[1]]).toEqual(["A", join(workdir, "notes.md")]);
});

test("a bad graph gets every problem at once, and nothing starts or is taken", async () => {
  const workdir = tempDir();
  symlinkSync(tempDir({ secret: "x" }), join(workdir, "link"));
  const s = await embedded({ agents: [echo, fn("off", never, { enabled: false })] }, { workdir });
  await s.spawn("echo", " x", { node_id: "Taken", wait: true });
  const error = await s
    .dag([
      node("a", "{{ b.output }}"),
      node("b", "{{ a.outptu }} {{ ghost.output }} {{ inputs.none }}", { subagent: "ecoh", ...after("nope") }),
      node("B", "{{ ref:link/secret }} {{ ref:absent.md }}", { subagent: "off" }),
      node("taken", "x", { instance: "h", permissions: "full" }),
    ])
    .catch((error) => error);
  expect(error.code).toBe(-32011);
  for (const part of [
    'cites "b", which is not among its ancestors',
    'Did you mean "output"?',
    'cites "ghost"',
    'no input "none"',
    'no agent "ecoh". Did you mean "echo"?',
    'depends on "nope"',
    "only in case",
    "outside the working directory",
    "no file absent.md",
    '"off" is disabled',
    "id is taken",
    "stateless",
    '"full" is wider than "ask"',
  ]) {
    expect(error.message).toContain(part);
  }
  await expect(
    s.dag([node("a", "x", after("c")), node("b", "x", after("a")), node("c", "x", after("b"))]),
  ).rejects.toThrow("a → c → b → a");
  await expect(s.dag([node("../up", "x", { dependson: [] })])).rejects.toThrow(
    /nodes\[0\]\.id: use 1 to[\s\S]*Did you mean "depends_on"/,
  );
  await expect(s.dag(Array.from({ length: 1001 }, (_, i) => node(`n${i}`)))).rejects.toThrow(
    "limits.tasksPerRun is 1000",
  );
  expect((await s.call("tasks.list")).tasks).toHaveLength(1);
  expect((await s.dag([node("a")])).status).toBe("completed");
});

test("JSON text for a list, camelCase and null are understood; a string stays a string", async () => {
  const s = await embedded({ agents: [echo] });
  const nodes = [
    { id: "a", subagent: "echo", promptTemplate: '["x"]', instance: null },
    { id: "b", subagent: "echo", promptTemplate: "{{ a.output }}", dependsOn: '["a"]', skills: ["s"] },
  ];
  expect(await s.dag(JSON.stringify(nodes))).toMatchObject({
    terminal_outputs: [{ text: '["x"]' }],
    notices: ["b: skills are not applied."],
  });
  await expect(s.dag("not a list")).rejects.toThrow(/nodes: .*expected array/);
});

test("ancestry agrees with a plain search on random graphs", async () => {
  const edges = fc.array(fc.array(fc.nat(), { maxLength: 12 }), { minLength: 2, maxLength: 60, size: "max" });
  await fc.assert(
    fc.property(edges, (given) => {
      const parents = given.map((list, i) => (i ? list.slice(0, i % 5 ? 1 : 12).map((n) => n % i) : []));
      const ancestors = [];
      for (const list of parents) ancestors.push(new Set(list.flatMap((parent) => [parent, ...ancestors[parent]])));
      const pairs = parents.flatMap((_, a) => parents.map((_, b) => [a, b]));
      const topology = new Topology(parents.map((list, i) => ({ id: `${i}`, dependsOn: list.map(String) })));
      expect(topology.withoutAncestry(pairs)).toEqual(pairs.filter(([a, b]) => !ancestors[a].has(b)));
    }),
    { seed: 3, numRuns: 40 },
  );
});

test("a node starts when its own dependencies end, and nodes that share an instance take turns", async () => {
  const s = await embedded({ agents: [echo, fn("slow", never), scripted()] });
  const shared = (id, prompt, more) => node(id, prompt, { subagent: "acp", instance: "one", ...more });
  const { run_id } = await s.dag(
    [
      node("slow", "x", { subagent: "slow" }),
      shared("a", "sleep 20"),
      shared("b", "second"),
      shared("c", "recall", after("a", "b")),
    ],
    { background: true },
  );
  await expect
    .poll(async () => (await s.call("dag.node", { run_id, node: "c" })).node.output)
    .toBe("sleep 20 | second | recall");
  expect((await s.call("dag.node", { run_id, node: "c", max_output_chars: 5 })).node).toMatchObject({
    output: "sleep",
    output_chars: 26,
    output_truncated: true,
  });
  expect((await s.call("tools.dag_status")).runs).toMatchObject([{ run_id, summary: { completed: 3 } }]);
  expect(await s.call("tools.cancel_dag", { run_id })).toMatchObject({
    status: "stopped",
    summary: { completed: 3, cancelled: 1 },
  });
});

test("when the second of ten calls fails, resume makes one new call, and restart makes a new run", async () => {
  const ran = [];
  const s = await embedded({ agents: [echo, fn("flaky", ({ prompt }) => (ran.push(prompt) === 2 ? "" : prompt))] });
  const ids = Array.from({ length: 10 }, (_, i) => `n${i}`);
  const { run_id, summary } = await s.dag([
    ...ids.map((id) => node(id, id, { subagent: "flaky" })),
    node("join", "{{ n1.output }}", after(...ids)),
  ]);
  expect(summary).toEqual({ total: 11, completed: 9, failed: 1, skipped: 1, cancelled: 0 });
  expect(read((await s.call("dag.get", { run_id })).run.dir, "result.md")).toMatch(
    /ended as failed[\s\S]*- n1: failed/,
  );
  await s.restart();
  await s.call("workflow.resume", { run_id });
  expect((await s.call("workflow.wait", { run_id })).run).toMatchObject({ status: "completed", result: "n1" });
  expect(ran).toEqual([...ids, "n1"]);
  const again = await s.call("workflow.restart", { run_id });
  expect((await s.call("workflow.wait", { run_id: again.run_id })).run).toMatchObject({
    status: "completed",
    attempt: 2,
  });
  expect(ran).toHaveLength(21);
});

test("pause admits nothing new and lets running work end", async () => {
  const first = latch();
  const s = await embedded({ agents: [echo, fn("first", () => first)] });
  const { run_id } = await s.dag([node("a", "x", { subagent: "first" }), node("b", "x", after("a"))], {
    background: true,
  });
  await s.call("workflow.pause", { run_id });
  first.open("done");
  await sleep(50);
  expect((await s.call("dag.get", { run_id })).run).toMatchObject({
    status: "paused",
    files: [{ status: "completed" }, { status: "pending" }],
  });
  await s.call("workflow.resume", { run_id });
  expect((await s.call("workflow.wait", { run_id })).run.status).toBe("completed");
});

test.each([
  ["Run it", "completed"],
  ["Not now", "stopped"],
])("confirm runs nothing until it is answered, across a restart: %s", async (answer, status) => {
  let runs = 0;
  const s = await embedded({ agents: [fn("echo", () => `${++runs}`)] });
  const { run_id } = await s.dag([node("a")], { confirm: true, background: true });
  await s.restart();
  const { questions } = await s.call("approval.pending");
  expect([questions, runs]).toMatchObject([[{ choices: ["Run it", "Not now"] }], 0]);
  await s.call("clarify.respond", { request_id: questions[0].request_id, answer });
  expect((await s.call("workflow.wait", { run_id })).run.status).toBe(status);
  expect(runs).toBe(status === "completed" ? 1 : 0);
});

test("the host model runs a DAG and is woken once; workers are leaves that read only what was passed to them", async () => {
  const model = await mockModel(({ isHost, last, afterTool, first }) => {
    if (isHost) return last === "go" ? uses("run_subagent_dag", { task_summary: "check", nodes }) : "ok";
    if (afterTool) return last;
    return calls(
      ...[first, join(first, "..", "..", "..", "journal.jsonl")].flatMap(
        (path) => uses("read_file", { path }).toolCalls,
      ),
    );
  });
  const nodes = [node("a", "UPSTREAM"), node("b", "{{ a.output_path }}", { subagent: "general", ...after("a") })];
  const s = await embedded({ ...model.config, agents: [echo] });
  const events = await s.events();
  await s.say(undefined, "go");
  await expect
    .poll(() => model.requests.at(-1).last)
    .toMatch(/completed, 2 of 2 nodes[\s\S]*UPSTREAM[\s\S]*outside the working directory/);
  await s.idle();
  expect(model.requests.find(({ isHost }) => !isHost).tools).not.toContain("spawn");
  const types = events.map(({ type }) => type).filter((type) => /^(dag\.run|turn|subagent)/.test(type));
  expect(types).toEqual(["dag.run_started", "dag.run_completed", "subagent.delivered", "turn.started"]);
});
