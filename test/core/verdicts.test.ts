import { expect, test } from "vitest";
import { fakeClock } from "../support/clock.ts";
import { writeFiles } from "../support/files.ts";
import { echo, fn, scripted } from "../support/hosts.ts";
import { mockModel, uses } from "../support/model.ts";
import { stepHost } from "../support/steps.ts";

const node = (id, prompt_template = id, more = {}) => ({ id, subagent: "echo", prompt_template, ...more });
const schema = { type: "object", required: ["n"], properties: { n: { type: "number" } } };
const decide = (s, { run_id }, node_id, decision, more) =>
  s.call("tools.resolve_dag_node", { run_id, node_id, decision, ...more });

/** Accepts a result that says "done", and fails on one that says "confusing". */
const judge = fn("judge", ({ prompt }) => {
  const result = prompt.split("<result>")[1];
  return result.includes("confusing") ? "" : { accomplished: result.includes("done"), missing: "It isn't done." };
});
const judged = { agents: [echo, judge], models: { judge: "judge" } };

test("`verify` asks a model about each node, and nothing is judged without it", async () => {
  const model = await mockModel(() => '{"accomplished": false, "missing": "No tests."}');
  const s = await stepHost({ ...model.config, agents: [echo] });
  expect([(await s.dag([node("plain")])).status, model.requests]).toEqual(["completed", []]);
  const run = await s.dag([node("a"), node("b", "b", { verify: false })], { verify: true });
  expect(run.unfinished).toMatchObject([{ node: "a", status: "exception", error: "No tests." }]);
  expect(model.requests).toHaveLength(1);
});

test("with `models.judge` every DAG node is judged, and a judge that fails gives unverified", async () => {
  const s = await stepHost(judged);
  const run = await s.dag([node("a", "done"), node("b", "confusing")]);
  expect(run).toMatchObject({ status: "completed", unverified: [{ node: "b" }] });
  expect((await s.nodes(run.run_id)).map(({ verdict }) => verdict)).toEqual(["accomplished", "unverified"]);
});

test("a reply that misses its schema is sent back twice, and is then an exception", async () => {
  const prompts = [];
  const slow = fn("slow", ({ prompt }) => (prompts.push(prompt) < 3 ? '{"n": "one"}' : 'Here: {"n": 1}'));
  const s = await stepHost({ agents: [slow, fn("echo", () => "prose")] });
  expect((await s.dag([node("a", "count", { subagent: "slow", schema })])).status).toBe("completed");
  expect(prompts[1]).toMatch(/^count[\s\S]*"one"[\s\S]*number/);
  expect((await s.dag([node("b", "count", { schema })])).unfinished).toMatchObject([{ status: "exception" }]);
});

test("a check is subject to the mode, and its output is what is missing", async () => {
  const s = await stepHost({ agents: [echo] });
  const check = "cat proof.txt";
  const readOnly = await s.dag([node("a", "x", { check, permissions: "read-only" })]);
  expect(readOnly).toMatchObject({ status: "completed", unverified: [{ node: "a" }] });

  const run = await s.dag([node("b", "x", { check })], { background: true });
  const allow = async () => {
    const [{ approval_id, command }] = await s.approvals();
    expect(command).toBe(check);
    await s.call("approval.respond", { approval_id, choice: "allow" });
  };
  await allow();
  await s.reaches(run.run_id, { b: "exception" });
  expect((await s.nodes(run.run_id))[0].error).toMatch(/proof.txt: No such file/);
  writeFiles(s.workdir, { "proof.txt": "x" });
  await decide(s, run, "b", "continue", { message: "Write the proof." });
  await allow();
  expect((await s.waitFor(run.run_id)).status).toBe("completed");
});

test("continue corrects the same instance, twice at most; abandon skips the dependents", async () => {
  const s = await stepHost({ ...judged, agents: [scripted("echo"), judge] });
  const run = await s.dag([node("a", "first"), node("b", "done", { depends_on: ["a"] })]);
  await expect(decide(s, run, "b", "abandon")).rejects.toThrow('"b" is pending');
  for (const message of ["second", "third"]) {
    await s.reaches(run.run_id, { a: "exception" });
    await decide(s, run, "a", "continue", { message });
  }
  await s.reaches(run.run_id, { a: "failed", b: "skipped" });
  const [{ instance: handle }] = await s.nodes(run.run_id);
  const told = (await s.history({ agent: "echo", handle })).filter(({ role }) => role === "user");
  expect(told).toMatchObject(["first", "second", "third"].map((text) => ({ content: expect.stringContaining(text) })));

  const other = await s.dag([node("c"), node("d", "done", { depends_on: ["c"] })]);
  await decide(s, other, "c", "abandon");
  await s.reaches(other.run_id, { c: "failed", d: "skipped" });
});

test("replan ends the run and starts one that cites its outputs; a bad plan ends nothing", async () => {
  const s = await stepHost(judged);
  const run = await s.dag([node("a", "done early"), node("b", "stuck", { depends_on: ["a"] })]);
  await expect(decide(s, run, "b", "replan", { nodes: [node("c", "{{ b.output }}")] })).rejects.toThrow('cites "b"');
  expect((await s.call("dag.node", { run_id: run.run_id, node: "b" })).node).toMatchObject({
    status: "exception",
    output: "stuck",
  });
  const nodes = [node("c", "{{ a.output }}, again", { depends_on: ["a"] })];
  const { status, replan_run_id } = await decide(s, run, "b", "replan", { nodes });
  expect([status, (await s.waitFor(replan_run_id)).result]).toEqual(["stopped", "done early, again"]);
});

test("a model that started the run is told of the exception, and has ten minutes to decide; a person has no limit", async () => {
  const model = await mockModel(({ last, afterTool, all }) => {
    if (/^(fix|ignore)$/.test(last.split("\n").at(-1))) {
      const id = last.split("\n").at(-1);
      return uses("run_subagent_dag", { task_summary: id, nodes: [node(id, "stuck")] });
    }
    if (afterTool || !last.includes("It isn't done.") || all.includes("ignore")) return "ok";
    const run_id = /"run_id":"([^"]+)"/.exec(all)[1];
    return uses("resolve_dag_node", { run_id, node_id: "fix", decision: "continue", message: "Say done." });
  });
  const clock = fakeClock();
  const models = { ...model.config.models, ...judged.models };
  const s = await stepHost({ ...model.config, ...judged, models }, { clock });
  const told = (pattern) => expect.poll(() => model.requests.some(({ last }) => pattern.test(last))).toBe(true);
  await s.say(undefined, "fix");
  await told(/completed, 1 of 1 node/);
  await s.idle();

  await s.say(undefined, "ignore");
  const [{ id }] = (await s.call("workflow.list")).runs;
  await s.reaches(id, { ignore: "exception" });
  const mine = await s.dag([node("mine", "stuck")]);
  clock.pass(601);
  await told(/Nobody decided within 10 minutes/);
  expect(await s.statuses(mine.run_id)).toEqual({ mine: "exception" });
});
