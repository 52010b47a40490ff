import { test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { scripted } from "../../support/hosts.ts";

test("steps that are queued, paused or retrying don't read as running", async () => {
  const { page, ...s } = await panel({ agents: [scripted()], limits: { concurrency: 2 } });
  const prompts = ["limited 429, try again in 100s", "hold", "hold", "hold"];
  const nodes = prompts.map((prompt_template, i) => ({ id: `n${i}`, subagent: "acp", prompt_template }));
  const { run_id } = await s.dag(nodes, { task_summary: "Four steps", background: true });
  const [main, side] = [page.getByRole("main"), page.getByRole("complementary")];
  await sees(side, "1 running");
  await sees(side, "2 queued");
  await main.getByRole("link", { name: "Runs", exact: true }).click();
  await main.getByRole("link", { name: "Four steps" }).click();
  await sees(main, "2 waiting for a free slot: limits.concurrency is 2");
  await main.getByRole("link", { name: "n0" }).click();
  await sees(main, "It is waiting for a retry until");
  await sees(main, "tried again 1 time");
  await s.call("workflow.pause", { run_id });
  await sees(side, "2 paused");
  await checkLooks(page, "waiting");
});
