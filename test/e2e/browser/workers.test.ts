import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { hostConfig, startNats, startWorker } from "../cluster/support.ts";

test("see pools and workers, and steer an instance that runs on one", async () => {
  const nats = await startNats();
  const { page, go, ...s } = await panel(hostConfig(nats));
  const [main, agents] = [page.getByRole("main"), page.getByRole("complementary")];
  await page.getByRole("link", { name: "Workers" }).click();
  await sees(main, "No workers yet");
  const task = await s.spawn("agent", "hold", { instance: "far" });
  await s.spawn("agent", "train", { pool: "gpu" });
  await sees(main, `rookery worker --nats ${nats.url} --pool lab`);
  await startWorker(nats, undefined, { name: "rack-1" });
  await sees(main.getByRole("listitem").filter({ hasText: "rack-1" }), "1 of 4 slots");
  await checkLooks(page, "workers");

  await go(`/s/${s.id}`);
  await agents.getByRole("link", { name: "agent/far" }).click();
  await sees(agents, "On rack-1 in the pool lab");
  await sees(agents, "holding");
  await agents.getByRole("textbox").fill("turn left");
  await agents.getByRole("textbox").press("Enter");
  await sees(agents, "[steered: turn left]");
  await sees(agents, /delivered/i);
  expect((await s.wait(task)).output).toContain("[steered: turn left]");
  await checkLooks(page, "remote-instance");
});

test("a host without a cluster says how to get one", async () => {
  const { page, go } = await panel();
  await go("/workers");
  await sees(page, "This host works alone");
  await checkLooks(page, "no-cluster");
});
