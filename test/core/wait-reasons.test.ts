import { join } from "node:path";
import { json } from "node:stream/consumers";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { shownStatus } from "../../protocol/waiting.ts";
import { quotaError, statedWaitMs } from "../../src/agents/rate-limits.ts";
import { fakeClock } from "../support/clock.ts";
import { editor } from "../support/editor.ts";
import { writeFiles } from "../support/files.ts";
import { CLI, echo, embedded, fn, latch, rookery, scripted, served } from "../support/hosts.ts";
import { listen, mockModel, uses } from "../support/model.ts";

const NO_CREDIT = { status: 429, error: { message: "You exceeded your current quota.", code: "insufficient_quota" } };
const LIMIT = { status: 429, error: { message: "You've hit your usage limit. Try again in 2 hours." } };
const step = (id, subagent, more = {}) => ({ id, subagent, prompt_template: id, ...more });
const SCRIPT = `export const meta = { name: "one", description: "One worker." };\nconst reply = await agent("go");\nif (!reply) throw new Error("No reply.");\nreturn reply;`;

/** Gives the command's progress once it holds this text. */
async function progressWith(command, text) {
  let stderr = "";
  command.child.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  await expect.poll(() => stderr, { timeout: 20_000 }).toMatch(text);
  return stderr;
}

async function commandLine(respond) {
  const model = await mockModel(respond);
  const s = await served(model.config);
  writeFiles(s.workdir, { "one.js": SCRIPT });
  const run = (...args) => rookery(args, { home: s.home, cwd: s.workdir });
  return { s, model, run, script: join(s.workdir, "one.js") };
}

test("with no credit a task fails at once, and each command names the cause", async () => {
  let paid = false;
  const { s, model, run, script } = await commandLine(() => (paid ? "done" : NO_CREDIT));
  const cause = /has no credit.*exceeded your current quota/;
  for (const args of [
    ["spawn", "general", "hi"],
    ["workflow", "run", script],
    ["workflow", "run", script, "--ci"],
  ])
    expect(await run(...args)).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
  expect(model.requests).toHaveLength(3);
  for (const { stdout } of await Promise.all([run("ps"), run("agents"), run("doctor")])) expect(stdout).toMatch(cause);
  paid = true;
  await s.spawn("general", "hi", { wait: true });
  expect(JSON.stringify(await s.call("subagents.list"))).not.toMatch(cause);
}, 60_000);

test("a quota that resets says when, to commands that start before and after it is spent", async () => {
  let spent = true;
  const { run, script } = await commandLine(() => (spent ? LIMIT : "done"));
  const first = run("spawn", "general", "hi");
  await progressWith(first, /quota of "general" is spent.*resets at [\d -]*\d\d:\d\d/);
  const reason = /waiting for a quota until [\d -]*\d\d:\d\d.*usage limit/;
  const later = run("workflow", "run", script);
  const ci = run("workflow", "run", script, "--ci");
  onTestFinished(() => void ci.child.kill());
  await Promise.all([progressWith(later, reason), progressWith(ci, /resets at/)]);
  ci.child.kill("SIGTERM");
  for (const { stdout } of await Promise.all([run("ps"), run("agents")])) expect(stdout).toMatch(reason);
  spent = false;
  await run("agents", "resume", "general");
  expect((await Promise.all([first, later, ci])).map(({ code }) => code)).toEqual([0, 0, 130]);
}, 60_000);

test("a task with no credit goes to its fallback, and a ring of those ends", async () => {
  const s = await embedded({
    agents: [
      echo,
      ...[
        ["a", "echo"],
        ["b", "c"],
        ["c", "b"],
      ].map(([name, fallback]) => ({ name, kind: "builtin", fallback })),
    ],
    ...(await mockModel(() => NO_CREDIT)).config,
  });
  expect(await s.spawn("a", "job", { wait: true })).toMatchObject({ agent: "echo", output: "job" });
  expect(await s.spawn("b", "job", { wait: true })).toMatchObject({
    status: "failed",
    error: expect.stringContaining("no credit"),
  });
});

test("each step that isn't running has its own reason, through a pause too", async () => {
  const go = latch();
  const slow = fn("slow", async () => (await go) ?? "done");
  const s = await embedded({ agents: [slow], limits: { concurrency: 2 } });
  const nodes = [..."abcde"].map((id) => step(id, "slow"));
  const { run_id } = await s.dag([...nodes, step("last", "slow", { depends_on: ["a", "e"] })], { background: true });
  const files = async () => (await s.call("dag.get", { run_id, brief: true })).run.files;
  const shown = async () => (await files()).map(shownStatus);
  await expect.poll(shown).toEqual(["running", "running", "queued", "queued", "queued", "pending"]);
  const waits = [
    { reason: "dependency", detail: "a, e", count: 1 },
    { reason: "slot", detail: "limits.concurrency is 2", count: 3 },
  ];
  expect(await s.call("tasks.waiting", { id: run_id })).toEqual({ running: 2, waits });
  expect(await s.call("tools.dag_status", { run_id })).toMatchObject({ waits });
  await s.call("workflow.pause", { run_id });
  expect(await shown()).toEqual(["running", "running", "paused", "paused", "paused", "pending"]);
  go.open();
  await expect.poll(shown).toEqual(["completed", "completed", "paused", "paused", "paused", "pending"]);
  await s.call("workflow.resume", { run_id });
  await s.call("workflow.wait", { run_id });
  expect(await s.call("tasks.waiting")).toEqual({ running: 0, waits: [] });
});

test("instances tell a slot from a lane, an approval and children", async () => {
  const go = latch();
  const model = await mockModel(async ({ first, afterTool }) => {
    if (afterTool) return "done";
    if (first.includes("write")) return uses("write_file", { path: "x.txt", content: "x" });
    if (first.includes("delegate"))
      return uses("spawn", { subagent: "general", prompt_template: "hang", instance: "child", wait: true });
    return (await go) ?? "done";
  });
  const s = await embedded({ ...model.config, limits: { concurrency: 1 } }, { session: { permissions: "ask" } });
  const reasons = async () =>
    Object.fromEntries(
      (await s.call("subagents.instances")).instances.map(({ handle, waiting }) => [handle, waiting?.reason ?? "none"]),
    );
  await s.spawn("builder", "write", { instance: "asks" });
  await s.approvals();
  await s.spawn("general", "delegate", { instance: "parent" });
  await expect.poll(reasons).toEqual({ asks: "user", parent: "children", child: "none" });
  await s.spawn("general", "hang", { instance: "late" });
  const { task_id } = await s.spawn("builder", "again", { instance: "asks" });
  await expect.poll(reasons).toMatchObject({ late: "slot" });
  expect((await s.call("tasks.list", { id: task_id })).tasks[0].waiting).toEqual({ reason: "lane" });
  go.open();
});

test("a node says that it waits to retry, and how often it has", async () => {
  const s = await embedded({ agents: [scripted()] });
  const prompts = { soon: "limited 429, try again in 10ms", late: "limited 429, try again in 100s" };
  const node = async (run_id) => (await s.call("dag.get", { run_id, brief: true })).run.files[0];
  const done = await s.dag([step("soon", "acp", { prompt_template: prompts.soon })]);
  expect(await node(done.run_id)).toMatchObject({ status: "completed", retries: 1 });
  await s.restart();
  expect((await node(done.run_id)).retries).toBe(1);
  const { run_id } = await s.dag([step("late", "acp", { prompt_template: prompts.late })], { background: true });
  await expect
    .poll(async () => (await node(run_id)).waiting)
    .toEqual({ reason: "retry", detail: expect.stringContaining("429"), until: expect.any(Number) });
});

test("the user is told once of a firing that hangs, and its schedule says why it has stopped", async () => {
  const calls = [];
  const url = await listen(async (request, response) => {
    calls.push(await json(request));
    response.end();
  });
  const clock = fakeClock();
  const go = latch();
  const hangs = fn("hangs", async () => (await go) ?? "done");
  const s = await embedded({ agents: [hangs], notify: { url } }, { clock });
  await s.call("tools.create_automation", { name: "often", every: "1m", prompt: "go", agent: "hangs" });
  const schedule = async () => (await s.call("schedule.list")).schedules[0];
  const heldUp = () => calls.filter(({ text }) => text.includes("is held up"));
  clock.pass(60);
  await expect.poll(async () => (await schedule()).firings).toHaveLength(1);
  clock.pass(120);
  expect((await schedule()).reason).toBeUndefined();
  clock.pass(600);
  await expect.poll(heldUp).toMatchObject([{ event: "needs_user", text: expect.stringContaining("rookery cancel") }]);
  expect((await schedule()).reason).toContain("until its last firing ends");
  go.open();
  await expect.poll(async () => (await schedule()).reason).toBeUndefined();
  expect(heldUp()).toHaveLength(1);
});

test("a run whose tasks all stall is one alert", async () => {
  const calls = [];
  const url = await listen(async (request, response) => {
    calls.push(await json(request));
    response.end();
  });
  const go = latch();
  const hangs = fn("hangs", async () => (await go) ?? "done");
  const s = await embedded({ agents: [hangs], notify: { url }, limits: { stallSeconds: 1 } });
  const events = await s.events();
  await s.dag([step("a", "hangs"), step("b", "hangs")], { background: true });
  await expect.poll(() => events.filter(({ type }) => type === "dag.node_stalled")).toHaveLength(2);
  go.open();
  await expect.poll(() => calls.map(({ event }) => event)).toEqual(["needs_user", "run_ended"]);
  expect(calls[0].text).toContain("Stalled");
});

test.each([
  ["Your credit balance is too low to access the Anthropic API.", true],
  ['{"error":{"code":"credit_balance_exhausted"}}', true],
  ['{"error":{"code":"project_spend_limit_exceeded"}}', true],
  ['{"error":{"code":"organization_usage_limit_exceeded"}}', false],
  ["You have reached your API usage limits. You will regain access on 2099-09-01 at 00:00 UTC.", false],
  ["Quota exceeded. Check your plan and billing details.", true],
  ["Insufficient Balance", true],
  ["You've hit your usage limit. Upgrade, purchase more credits or try again at 3:05 PM.", false],
  ["You're out of extra usage · resets 3pm (Europe/Berlin)", false],
  ["You exceeded your current quota. Please retry in 12.5s.", undefined],
])("%s: no credit is %s", (message, noCredit) => {
  expect(quotaError(message)?.noCredit).toBe(noCredit);
});

test.each([
  ["You will regain access on 2027-03-02 at 00:00 UTC.", "2027-03-02T00:00Z"],
  ["You've hit your limit · resets 3pm (Europe/Berlin)", "2027-03-01T14:01Z"],
  ["You've hit your limit · resets 12:30am (UTC)", "2027-03-02T00:31Z"],
])("reads the time in %s", (message, reset) => {
  const now = Date.parse("2027-03-01T12:00Z");
  expect(statedWaitMs(message, now)).toBe(Date.parse(reset) - now);
});

test("an editor's card and an MCP client's wait say what the work waits for", async () => {
  const model = await mockModel(({ afterTool }) =>
    afterTool
      ? "Started."
      : uses("spawn", { subagent: "acp", prompt_template: "limited You've hit your usage limit." }),
  );
  const { home, workdir } = await embedded({ ...model.config, agents: [scripted()] }, { listen: { port: 0 } });
  const chat = await (await editor(home)).open(workdir);
  const prompted = chat.prompt("Delegate.");
  await expect.poll(() => JSON.stringify(chat.cards())).toMatch(/waiting for a quota until/);
  await chat.cancel();
  await prompted;

  const client = new Client({ name: "test", version: "1.0.0" });
  const server = {
    command: process.execPath,
    args: [CLI, "mcp", "--patience", "0.2"],
    cwd: workdir,
    env: { ROOKERY_HOME: home },
  };
  await client.connect(new StdioClientTransport(server));
  onTestFinished(() => client.close());
  const call = async (name, input, options) =>
    JSON.parse((await client.callTool({ name, arguments: input }, options)).content[0].text);
  const { task_id } = await call("spawn", { subagent: "acp", prompt_template: "limited You've hit your usage limit." });
  const progress = [];
  const waiting = call("wait", { ids: [task_id] }, { onprogress: ({ message }) => progress.push(message) });
  waiting.catch(() => {});
  await expect.poll(() => progress.join()).toMatch(/waiting for a quota until/);
  expect(await call("wait", { ids: [task_id], timeout_seconds: 0 })).toMatchObject({
    waits: [{ reason: "quota", count: 1 }],
  });
}, 60_000);
