import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { campaigning, HELD } from "../../support/campaigns.ts";
import { read, writeFiles } from "../../support/files.ts";
import { isAlive } from "../../support/hosts.ts";

test("a sweep shows its trials against the baseline, a live log and its budget, and can be stopped", async () => {
  const s = campaigning(await panel());
  const { page } = s;
  await page.getByRole("link", { name: "Campaigns" }).click();
  await sees(page, "No campaigns yet");

  await s.call("oncall.machine.add", { id: "local", max_jobs: 1 });
  const last = `echo $$ >job; until [ -e go ] || [ ! -e hold ]; do sleep 0.1; done; printf '5%%\\r<b>later</b>\\n'; ${HELD}`;
  await s.run(`echo "width $W"; case $W in 64) exit 3;; 256) ${last};; esac`, {
    params: { W: [16, 32, 64, 128, 256, 512] },
    readings: [{ name: "loss", command: '[ $W = 256 ] && [ -e go ] && echo 0.3 || echo "0.$((90 - W / 3 % 50))"' }],
    goal: "min",
    check_seconds: 1,
  });
  await page.getByRole("link", { name: /job.*4 of 6 trials ended/ }).click();
  await sees(page, "t4 W=128 · 43.5% better than the baseline");
  await sees(page, /of 1h \(wall-clock\)/);
  await sees(page.getByRole("row", { name: /t3/ }), "exit code 3");

  const chart = page.getByRole("img", { name: "loss by trial, lower is better" });
  await expect
    .poll(() => chart.locator("title").allTextContents())
    .toEqual(["t1: 0.85", "t2: 0.8", "t4: 0.48", "t5: 0.55"]);
  const height = async (selector, name) => Number(await chart.locator(selector).first().getAttribute(name));
  expect(await height(".baseline", "y1")).toBe(await height(".result", "cy"));
  expect(await height(".best", "cy")).toBeGreaterThan(await height(".baseline", "y1"));

  const log = page.getByRole("log", { name: "Log of t5" });
  await sees(log, "width 256");
  writeFiles(s.workdir, { go: "" });
  await expect.poll(() => log.textContent()).toBe("width 256\n<b>later</b>\n");
  await page.getByRole("img", { name: "loss over time" }).waitFor();
  await checkLooks(page, "campaign");
  await page.getByText("The report so far").scrollIntoViewIfNeeded();
  await checkLooks(page, "campaign-log");
  await page.getByRole("link", { name: "t1", exact: true }).click();
  await sees(page.getByRole("log", { name: "Log of t1" }), "width 16");

  await page.getByRole("link", { name: "Conversation" }).click();
  await page.getByRole("link", { name: /job.*best loss 0.48/ }).click();
  await page.getByRole("button", { name: "Stop", exact: true }).click();
  await page.getByRole("button", { name: "Stop it" }).click();
  await sees(page, "Stopped: t5, t6.");
  expect(isAlive(read(s.workdir, "job"))).toBe(false);
  await page.getByText("The report", { exact: true }).click();
  await sees(page, "# Campaign job: stopped");
});
