import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isSpentQuota, statedWaitMs } from "../../src/agents/rate-limits.ts";
import { echo, embedded } from "../support/hosts.ts";
import { mockModel, uses } from "../support/model.ts";

const SPENT = { status: 429, error: { message: "You've hit your usage limit.", code: "usage_limit_reached" } };

async function limited(row = {}) {
  const quota = { left: 2 };
  const model = await mockModel(({ first }) => (quota.left-- > 0 ? `did ${first}` : SPENT));
  const agents = [echo, { name: "paid", kind: "builtin", concurrency: 1, ...row }];
  const s = await embedded({ ...model.config, agents });
  const nodes = Array.from({ length: 50 }, (_, i) => ({
    id: `n${i}`,
    subagent: i < 40 ? "paid" : "echo",
    prompt_template: `job ${i}`,
  }));
  return { s, quota, model, nodes };
}

test("the third of 50 nodes hits a quota: that agent's work waits, others go on, and nothing is lost", async () => {
  const { s, quota, model, nodes } = await limited();
  const events = await s.events();
  const { run_id } = await s.dag(nodes, { background: true });
  await expect
    .poll(() => events.find(({ type }) => type === "notice")?.payload.text)
    .toContain('quota of "paid" is spent');
  expect(await s.call("workflow.detail", { run_id })).toMatchObject({ completed: 12, failed: 0 });
  expect((await s.say({ agent: "paid", handle: "direct" }, "hello")).status).toBe("failed");
  const doomed = await s.spawn("paid", "never");
  await s.call("subagent.interrupt", { subagent_id: doomed.task_id });
  expect(model.requests).toHaveLength(4);
  quota.left = 100;
  expect(await s.call("subagents.resume", { agent: "paid" })).toEqual({ resumed: true });
  expect(await s.call("workflow.wait", { run_id })).toMatchObject({ completed: 50 });
});

test("tasks that haven't started move to the fallback, and stay there after a restart", async () => {
  const { s, nodes } = await limited({ fallback: "echo" });
  const run = await s.dag(nodes);
  expect(run.terminal_outputs.slice(1, 4).map(({ text }) => text)).toEqual(["did job 1", "job 2", "job 3"]);
  expect(run.summary.completed).toBe(50);
  await s.restart();
  expect(await s.wait({ task_id: "n2" })).toMatchObject({ agent: "echo", output: "job 2" });
});

test("a read-only agent's task keeps its role and its limits on the fallback", async () => {
  const model = await mockModel(({ afterTool, last }) => {
    if (model.requests.length === 1) return SPENT;
    return afterTool ? last : uses("write_file", { path: "x.txt", content: "x" });
  });
  const agents = [
    { name: "critic", kind: "builtin", permissions: "read-only", systemPrompt: "You find faults.", fallback: "spare" },
    { name: "spare", kind: "builtin", fallback: "critc" },
  ];
  const s = await embedded({ ...model.config, agents }, { session: { permissions: "full" } });
  expect(await s.wait(await s.spawn("critic", "Look."))).toMatchObject({ agent: "spare", status: "completed" });
  expect(existsSync(join(s.workdir, "x.txt"))).toBe(false);
  expect(JSON.stringify(model.requests[1])).toContain("You find faults.");
  expect((await s.call("system.status")).notices).toEqual([expect.stringMatching(/"critc".*Did you mean "critic"/)]);
});

test.each([
  ["You've hit your usage limit. Try again in 4 days 2 hours 5 minutes.", true, 353_100_000],
  ["Your credit balance is too low to access the Anthropic API.", true, undefined],
  [
    "You exceeded your current quota, please check your plan and billing details. Please retry in 12.5s.",
    false,
    12_500,
  ],
  ["Rate limit reached for requests. Please try again in 250ms.", false, 250],
])("reads %s", (message, spent, waitMs) => {
  expect([isSpentQuota(message), statedWaitMs(message)]).toEqual([spent, waitMs]);
});
