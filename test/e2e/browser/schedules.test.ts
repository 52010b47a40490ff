import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { fakeClock } from "../../support/clock.ts";
import { mockModel } from "../../support/model.ts";

test("schedules show their next and last firings, and can be fired, paused and deleted", async () => {
  const clock = fakeClock();
  const model = await mockModel(() => "Nothing new overnight.");
  const { page, call } = await panel(model.config, { clock });
  await page.getByRole("link", { name: "Schedules" }).click();
  await sees(page, "No schedules yet");

  const { next_at } = await call("tools.create_automation", { name: "Digest", prompt: "What is new?", every: "1d" });
  await call("tools.create_automation", { name: "Deploys", prompt: "Check it", webhook: true });
  await call("tools.create_loop", { prompt: "Is the build green?", every: "10m", max_iterations: 1 });
  const digest = page.getByRole("article", { name: "Digest" });
  const times = () => digest.locator("time").evaluateAll((all) => all.map((time) => Date.parse(time.dateTime)));
  await expect.poll(times).toEqual([next_at]);
  clock.set(next_at);
  await sees(digest, "completed");
  expect(await times()).toEqual([next_at + 86_400_000, next_at]);
  await sees(page, "It reached max_iterations (1).");

  const deploys = page.getByRole("article", { name: "Deploys" });
  await deploys.getByRole("button", { name: "Fire now" }).click();
  await deploys.getByText("1 firing").click();
  await sees(deploys, "/hooks/");
  await checkLooks(page, "schedules");

  await digest.getByRole("button", { name: "Pause" }).click();
  await sees(digest, "paused");
  await digest.getByRole("link", { name: "Open" }).click();
  await sees(page, "Nothing new overnight.");
  await deploys.getByRole("button", { name: "Delete" }).click();
  await page.getByRole("button", { name: "Delete it" }).click();
  await deploys.waitFor({ state: "detached" });
  expect((await call("schedule.list")).schedules.map(({ status }) => status)).toEqual(["paused", "ended"]);
});
