import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { fn, latch, scripted } from "../../support/hosts.ts";

const node = (id, subagent, node_summary, depends_on = []) => ({
  id,
  subagent,
  node_summary,
  prompt_template: node_summary,
  depends_on,
});

test("a run's graph and timeline are live, a fan-out folds, a node opens, and the run can be paused and stopped", async () => {
  const gate = latch();
  const checker = fn("checker", async ({ prompt }) => {
    await gate;
    await sleep(prompt.length * 10);
    return `${prompt}: no findings`;
  });
  const { page, ...s } = await panel({ agents: [scripted(), checker] });
  const fetched = [];
  page.on("request", (request) => fetched.push(request.url()));
  const checks = Array.from({ length: 12 }, (_, i) => node(`check-${i}`, "checker", `Check module ${i}`, ["plan"]));
  const nodes = [
    node("plan", "acp", "Plan the audit"),
    ...checks,
    node("docs", "acp", "Read the docs", ["plan"]),
    { ...node("report", "acp", "Write the report", ["docs", ...checks.map(({ id }) => id)]), prompt_template: "hold" },
  ];
  const { run_id } = await s.dag(nodes, { task_summary: "Audit the modules", background: true });
  await s.spawn("acp", "A single task", { wait: true });
  const main = page.getByRole("main");
  await main.getByRole("link", { name: "Runs", exact: true }).click();
  await sees(main, "2 of 15 completed");
  await checkLooks(page, "runs");
  expect(fetched.filter((url) => url.includes("Graph"))).toEqual([]);

  await main.getByRole("link", { name: "Audit the modules" }).click();
  await main.getByRole("link", { name: "12 × checker" }).waitFor();
  expect(fetched.filter((url) => url.includes("Graph"))).not.toEqual([]);
  await main.getByRole("link", { name: "Plan the audit" }).click();
  await main.getByRole("link", { name: "acp/plan" }).waitFor();
  await sees(main.locator(".markdown"), "Plan the audit");
  await checkLooks(page, "graph");

  await main.getByRole("button", { name: "Pause" }).click();
  await sees(main, /^paused$/);
  gate.open();
  await sees(main, "12/12");
  await main.getByRole("link", { name: "12 × checker" }).click();
  await main.getByRole("link", { name: "Check module 3" }).click();
  await page.reload();
  await sees(main, "Check module 3: no findings");
  await main.getByRole("button", { name: "Resume" }).click();
  await sees(main, "1 running");

  await main.getByRole("link", { name: "Timeline" }).click();
  await sees(main, "after Plan the audit");
  await checkLooks(page, "timeline");
  await main.getByRole("button", { name: "Stop" }).click();
  await sees(main, /^stopped$/);
  expect((await s.call("workflow.detail", { run_id })).run.status).toBe("stopped");
});

test("a script's workers stand in a column for each phase, and fold within it", async () => {
  const { page, go, ...s } = await panel({ agents: [scripted()], defaultAgent: "acp" });
  const script = `export const meta = { name: "two", description: "Two phases" };
    phase("Find");
    await parallel([..."abcdefghij"].map((name) => () => agent(name)));
    phase("Judge");
    return agent("weigh them", { label: "Weigh" });`;
  const { run_id } = await s.call("tools.workflow", { script, wait: true });
  await go(`/s/${s.id}/runs/${run_id}`);
  const [found, judged] = ["10 × Find", "Weigh"].map((hasText) => page.locator(".box", { hasText }));
  await expect.poll(async () => (await judged.boundingBox()).x - (await found.boundingBox()).x).toBeGreaterThan(100);
  await checkLooks(page, "phases");
});
