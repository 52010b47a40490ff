import { utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fakeClock } from "../support/clock.ts";
import { lines, tempDir } from "../support/files.ts";
import { embedded, fn, scripted } from "../support/hosts.ts";
import { mockModel, never, uses } from "../support/model.ts";

const SPENT = { status: 429, error: { message: "You've hit your usage limit.", code: "usage_limit_reached" } };
const statusOf = async (s, { task_id }) => (await s.call("tasks.list", { id: task_id })).tasks[0];

/** An agent that takes one step, and then gets `next` until the test sets it to something else. */
async function oneStep(step, next, options = {}) {
  const script = { next };
  const model = await mockModel(({ messages }) => (messages.length === 1 ? step : script.next()));
  const s = await embedded(model.config, { session: { permissions: "full" }, ...options });
  return { s, model, script };
}
const write = () => uses("write_file", { path: "a.txt", content: "a" });

test("a task that only edited its workspace goes on from its last step after a restart", async () => {
  const { s, model, script } = await oneStep(write(), never);
  const task = await s.spawn("general", "write it");
  await expect.poll(() => model.requests).toHaveLength(2);
  await s.restart(() => Object.assign(script, { next: () => "done" }));
  expect(await s.wait(task)).toMatchObject({ status: "completed", output: "done" });
  expect(model.requests).toHaveLength(3);
  expect(model.requests[2].all).toMatch(/Created a\.txt.*cut off/s);
});

test.each([
  ["a command outside the sandbox", uses("shell", { command: "true" })],
  ["an edit of a guarded file", uses("write_file", { path: ".husky/pre-commit", content: "a" })],
])("after %s, it waits for a decision", async (_what, step) => {
  const { s, model } = await oneStep(step, never);
  const task = await s.spawn("general", "do it");
  await expect.poll(() => model.requests).toHaveLength(2);
  await s.restart();
  expect(await statusOf(s, task)).toMatchObject({ status: "interrupted" });
});

test("a spent quota holds across a restart, uses up no try, and ends by itself", async () => {
  const clock = fakeClock();
  const { s, model, script } = await oneStep(write(), () => SPENT, { clock });
  const task = await s.spawn("general", "write it");
  for (const requests of [2, 3, 4, 5]) {
    await expect.poll(() => model.requests).toHaveLength(requests);
    await expect.poll(async () => (await statusOf(s, task)).waiting?.reason).toBe("quota");
    const { waiting } = await statusOf(s, task);
    await s.restart();
    expect((await statusOf(s, task)).waiting).toEqual(waiting);
    if (requests === 5) script.next = () => "done";
    clock.pass(900);
  }
  expect(await s.wait(task)).toMatchObject({ status: "completed", output: "done" });
  expect(model.requests).toHaveLength(6);
});

test("after long downtime, only work with a budget goes on", async () => {
  const clock = fakeClock();
  let run = never;
  const s = await embedded({ agents: [fn("slow", () => run())] }, { clock });
  const capped = await s.spawn("slow", "a", { budget: { tokens: 1000 } });
  const uncapped = [await s.spawn("slow", "b"), await s.spawn("slow", "c", { budget: { tasks: 5 } })];
  await s.restart(() => {
    run = async () => "done";
    clock.pass(8 * 3600);
    utimesSync(join(s.home, "heartbeat"), 0, 0);
  });
  expect((await s.wait(capped)).status).toBe("completed");
  for (const task of uncapped) expect((await statusOf(s, task)).status).toBe("interrupted");
});

test("an agent that keeps crashing gets three tries, and one that may have changed something gets one", async () => {
  const logs = tempDir();
  const logged = (name, row) => scripted(name, ["--log", join(logs, name)], row);
  const agents = [logged("reader"), logged("writer", { readOnly: false })];
  const s = await embedded({ agents }, { session: { permissions: "full" } });
  const [reader, writer] = await Promise.all(agents.map(async ({ name }) => s.wait(await s.spawn(name, "crash"))));
  expect(reader).toMatchObject({ status: "failed", error: expect.stringMatching(/3 tries.*out of cheese/s) });
  expect(writer.status).toBe("failed");
  expect(agents.map(({ name }) => lines(logs, name).filter((line) => line === "crash").length)).toEqual([3, 1]);
});

test("a task that hangs is interrupted and told of its cut-off call, and at last fails with the reason", async () => {
  const clock = fakeClock();
  const state = tempDir();
  const s = await embedded({ agents: [scripted("acp", ["--state", state])] }, { clock });
  const events = await s.events();
  const task = await s.spawn("acp", "stall", { instance: "a" });
  await expect.poll(() => events.some(({ type }) => type === "tool.start")).toBe(true);
  clock.pass(1800);
  const report = await s.wait(task);
  expect(report.output).toMatch(/Search.*was cut off/);

  const hangs = fn("hangs", ({ signal }) => {
    clock.pass(1800);
    return new Promise((_, reject) => signal.addEventListener("abort", reject));
  });
  await s.restart(undefined, { agents: [hangs] });
  expect(await s.wait(await s.spawn("hangs", "x"))).toMatchObject({
    status: "failed",
    error: "Stopped after 3 tries. The agent hung: nothing for 1800 s (limits.hangSeconds).",
  });
});
