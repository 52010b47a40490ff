import { expect, test } from "vitest";
import { writeFiles } from "../support/files.ts";
import { echo, fn, latch, scripted } from "../support/hosts.ts";
import { call, calls, mockModel, never, uses } from "../support/model.ts";
import { needs, step, stepHost } from "../support/steps.ts";

const streaming = { execution_mode: "streaming" };
const broken = fn("broken", () => "");
const spawning = (...spawn_steps) => JSON.stringify({ spawn_steps, rationale: "test" });

test("tokens are filled once, `input` keeps types, and shell variables stay as typed", async () => {
  const s = await stepHost({
    agents: [echo, fn("scan", () => 'Found:\n```json\n{"files": ["${input}"], "n": 1}\n```')],
  });
  const input = { files: "${scan.files}", n: "${scan.n}", text: "n=${scan.n}", deep: [{ who: "${args.who}" }] };
  const { result } = await s.run(
    [
      step("scan", "x", { agent: "scan" }),
      step("prose", "plain $& text", needs("scan")),
      step("use", "${input}|${scan.files.0}|${prose.raw}|${HOME} ${PORT:-80}", { ...needs("prose"), input }),
    ],
    {},
    { input: "${prose}", args: { who: "me" } },
  );
  const [prompt, json] = result.split("\n\nInput:\n");
  expect(prompt).toBe("${prose}|${input}|plain $& text|${HOME} ${PORT:-80}");
  expect(JSON.parse(json)).toEqual({ files: ["${input}"], n: 1, text: "n=1", deep: [{ who: "me" }] });
});

test("an input that no step mentions goes to the first steps", async () => {
  const s = await stepHost({ agents: [echo] });
  const { result } = await s.run([step("a"), step("b", "<${a}>", needs("a"))], {}, { input: "focus on auth" });
  expect(result).toBe("<a\n\nfocus on auth>");
  await expect(s.run([step("a", "${args.base}")])).rejects.toThrow('needs the argument "base"');
});

test("an argument that no step mentions isn't dropped, and one that says false is false", async () => {
  const s = await stepHost({ agents: [echo] });
  const steps = [step("a", "${args.base}"), step("b", "deployed", { when: { var: ["args.deploy", false] } })];
  const resultWith = async (args) => (await s.run(steps, {}, { args: { base: "main", ...args } })).result;
  for (const deploy of ["false", "False", "0"]) expect(await resultWith({ deploy })).toBe("main");
  expect(await resultWith({ deploy: "true" })).toContain("deployed");
  expect(await resultWith({ focus: "auth" })).toBe('main\n\n{"focus":"auth"}');
  const { notices } = await s.check(steps, {}, { args: { deplyo: "true" } });
  expect(notices).toEqual([expect.stringContaining('Did you mean "deploy"?')]);
});

test("bsp waits for the whole level, and streaming doesn't", async () => {
  const slow = latch();
  const s = await stepHost({ agents: [echo, fn("slow", () => slow)] });
  const steps = [step("slow", "x", { agent: "slow" }), step("a"), step("b", "b", needs("a"))];
  const levels = await s.startSteps(steps);
  await s.reaches(await s.startSteps(steps, streaming), { slow: "running", b: "completed" });
  expect(await s.statuses(levels)).toEqual({ slow: "running", a: "completed", b: "pending" });
  slow.open("done");
  expect((await s.waitFor(levels)).status).toBe("completed");
});

test("fail_fast cancels what is running", async () => {
  const s = await stepHost({ agents: [broken, fn("echo", never)] });
  const run = await s.run([step("slow"), step("bad", "x", { agent: "broken", fail_fast: true })], streaming);
  expect([run.status, await s.statuses(run.id)]).toEqual(["failed", { slow: "cancelled", bad: "failed" }]);
});

test("a false `when` skips, and one that reads a missing field fails", async () => {
  const s = await stepHost({ agents: [echo] });
  const when = (id, logic) => step(id, id, { ...needs("scan"), when: logic });
  const run = await s.run(
    [
      step("scan", '{"count": 0}'),
      when("some", { ">": [{ var: "scan.count" }, 0] }),
      when("none", { not: { var: "scan.count" } }),
      when("typo", { var: "scan.cuont" }),
      when("fallback", { var: ["scan.absent", true] }),
      step("after", "x", needs("some")),
    ],
    streaming,
  );
  expect(await s.nodes(run.id)).toMatchObject([
    { status: "completed" },
    { status: "skipped" },
    { status: "completed" },
    { status: "failed", error: expect.stringContaining('Did you mean "count"?') },
    { status: "completed" },
    { status: "skipped" },
  ]);
  expect(run.status).toBe("failed");
});

test("a generator adds steps; a bad batch is refused whole, and so is a sixth generation", async () => {
  let depth = 0;
  const again = fn("again", () => spawning({ id: `g${++depth}`, agent: "again", task: "x", kind: "generator" }));
  const replies = {
    good: spawning(step("one", "1 ${first}", needs("first")), step("two", "${one} 2", needs("one"))),
    bad: spawning(step("fine"), step("first"), step("lost", "x", { agent: "nobody" })),
  };
  const s = await stepHost({ agents: [echo, again, fn("plan", ({ prompt }) => replies[prompt])] });
  const generate = (task, agent = "plan") => s.run([step("first"), step("gen", task, { agent, kind: "generator" })]);
  expect(await generate("good")).toMatchObject({ status: "completed", result: "1 first 2" });

  const bad = await generate("bad");
  const refused = expect.stringMatching(/used twice[\s\S]*no agent "nobody"/);
  expect(await s.nodes(bad.id)).toMatchObject([{ node: "first" }, { status: "failed", error: refused }]);
  replies.bad = replies.good;
  await s.call("workflow.resume", { run_id: bad.id });
  expect(await s.waitFor(bad.id)).toMatchObject({ status: "completed", result: "1 first 2" });

  const endless = await s.nodes((await generate("x", "again")).id);
  expect(endless.at(-1)).toMatchObject({ node: "g5", status: "failed", error: expect.stringContaining("5 deep") });
});

test("a generator is shown what it needs, is no part of the result, and can't hide the run's arguments", async () => {
  const asked = [];
  const plan = fn("plan", ({ prompt }) => (asked.push(prompt) > 1 ? spawning(step("args")) : spawning()));
  const s = await stepHost({ agents: [echo, plan] });
  const generator = { agent: "plan", kind: "generator" };
  const steps = [step("scan", "3 files"), step("gen", "Split", { ...generator, ...needs("scan") })];
  const { result } = await s.run([...steps, step("report", "report", needs("scan"))]);
  expect([asked, result]).toEqual([["Split\n\nscan:\n3 files"], "report"]);
  expect((await s.check(steps)).notices).toEqual(["gen adds steps, which may have up to the run's mode (ask)."]);
  expect((await s.run([step("gen", "hide", generator)])).error).toContain("would hide the run's own args");
});

test("a step may read what another publishes while both work, and is told what it missed", async () => {
  const published = latch();
  const model = await mockModel(async ({ first, afterTool, last }) => {
    if (first === "speak" && afterTool) published.open();
    if (afterTool) return last;
    if (first === "speak")
      return calls(
        ...Array.from({ length: 502 }, (_, n) => call("swarm_publish", { channel: "notes", payload: { n } })),
      );
    await published;
    return uses("swarm_receive");
  });
  const s = await stepHost(model.config);
  const run = await s.run([
    step("speak", "speak", { agent: "scout" }),
    step("listen", "listen", { agent: "scout", consumes_channel: ["notes"] }),
  ]);
  const { node } = await s.call("dag.node", { run_id: run.id, node: "listen", max_output_chars: 50_000 });
  const { missed, messages } = JSON.parse(node.output);
  expect([missed, messages.length, messages[0]]).toEqual([
    2,
    500,
    { channel: "notes", from: "speak", payload: { n: 2 } },
  ]);
  expect(model.requests.find(({ first }) => first === "speak").tools).not.toContain("swarm_receive");
});

test("once the token budget is spent no more steps start, and the run fails", async () => {
  const model = await mockModel(() => ({ content: "ok", usage: { prompt_tokens: 80, completion_tokens: 40 } }));
  const s = await stepHost(model.config);
  const steps = [step("a", "a", { agent: "scout" }), step("b", "b", { agent: "scout", ...needs("a") })];
  const run = await s.run(steps, { token_budget: 100 });
  expect([run.status, model.requests.length]).toEqual(["failed", 1]);
  expect(model.requests[0].tools, "nobody could listen").not.toContain("swarm_publish");
  expect((await s.nodes(run.id))[1].error).toMatch(/budget/);
});

test("steps are read-only unless they ask, and never get more than the session, but for a checkpoint's grant", async () => {
  const told = {
    "read-only": "change nothing",
    ask: "wait for the user's approval",
    edit: "edit files in the working",
  };
  const model = await mockModel(
    ({ system }) => Object.keys(told).find((mode) => system.includes(told[mode])) ?? "full",
  );
  const s = await stepHost(model.config);
  const modeOf = async (more, answer) => {
    const id = await s.startSteps([step("a", "x", { agent: "general", ...more })]);
    if (answer) await (await s.question()).answer(answer);
    const { status, result } = await s.waitFor(id);
    return status === "completed" ? result : status;
  };
  expect(await modeOf({})).toBe("read-only");
  expect(await modeOf({ permissions: "full" })).toBe("ask");
  const checkpoint = { permissions: "edit", confirm: true };
  expect(await modeOf(checkpoint, "Run it")).toBe("edit");
  expect(await modeOf(checkpoint, "Run it in ask mode")).toBe("ask");
  expect(await modeOf(checkpoint, "Not now")).toBe("failed");
});

test("a checkpoint shows the finished prompt, asks again on resume, and offers nothing above a named mode", async () => {
  const s = await stepHost({
    agents: [fn("echo", ({ prompt }) => prompt, { readOnly: false }), fn("plan", () => "THE PLAN")],
  });
  const gated = step("b", "Do ${a}", { ...needs("a"), confirm: "Go?", permissions: "full" });
  const run_id = await s.startSteps([step("a", "x", { agent: "plan" }), gated], {}, { permissions: "ask" });
  const asked = await s.question();
  expect(asked).toMatchObject({
    question: expect.stringMatching(/^Go\?\n.*\n> Do THE PLAN$/),
    choices: ["Run it", "Not now"],
  });
  await asked.answer("Not now");
  expect((await s.waitFor(run_id)).status).toBe("failed");
  await s.call("workflow.resume", { run_id });
  await (await s.question()).answer("yes");
  expect((await s.waitFor(run_id)).result).toBe("Do THE PLAN");
});

test("a step or a DAG node can be a workflow of any format, and a cycle is refused", async () => {
  const s = await stepHost({ agents: [echo] });
  writeFiles(s.home, {
    "workflows/shout.js": 'export const meta = { name: "shout", description: "x" };\nreturn args.text.toUpperCase();',
    "workflows/wrap.json": { steps: [step("inner", "[${input}]")] },
    "workflows/ping.json": { steps: [{ id: "a", workflow: "pong" }] },
    "workflows/pong.json": { steps: [{ id: "a", workflow: "ping" }] },
  });
  const run = await s.run([
    step("a", "hello"),
    { id: "b", workflow: "shout", input: { text: "${a}" }, ...needs("a") },
    { id: "c", workflow: "wrap", task: "${b}", ...needs("b") },
  ]);
  expect(run).toMatchObject({ status: "completed", result: "[HELLO]" });
  const dag = await s.dag([
    { id: "a", workflow: "wrap", prompt_template: "x" },
    { id: "b", workflow: "shout", args: { text: "{{ a.output }}" }, depends_on: ["a"] },
  ]);
  expect(dag.terminal_outputs).toMatchObject([{ text: "[X]" }]);
  expect((await s.call("tools.workflow", { workflow: "wrap", task: "y" })).terminal_outputs).toMatchObject([
    { text: "[y]" },
  ]);
  await expect(s.start("ping")).rejects.toThrow(/cycle: .*ping.json → .*pong.json → .*ping.json/);
});

test("a second run doesn't inherit the first one's conversations", async () => {
  const s = await stepHost({ agents: [scripted("echo")] });
  const steps = [step("a", "one", { instance: "h" }), step("b", "recall", { instance: "h", ...needs("a") })];
  expect([(await s.run(steps)).result, (await s.run(steps)).result]).toEqual(["one | recall", "one | recall"]);
});
