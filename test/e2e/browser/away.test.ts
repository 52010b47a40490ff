import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { gitRepo } from "../../support/files.ts";

test("a session leads with what finished while the user was away, once", async () => {
  const agents = [{ name: "sh", kind: "cli", command: "sh", args: ["-c", "{prompt}"] }];
  const { page, go, ...s } = await panel({ agents }, { workdir: gitRepo(), session: { permissions: "full" } });
  await go("/settings");
  await page.getByLabel("Research model").waitFor();
  await s.spawn("sh", "echo a > new.txt; echo ok", { isolation: "worktree", wait: true });
  await s.spawn("sh", "exit 7", { wait: true });
  await go(`/s/${s.id}`);
  await page.getByText("While you were away: 2 finished, 1 of them failed").click();
  await sees(page.locator(".news"), "exited with code 7");
  await checkLooks(page, "away");
  await page.getByRole("link", { name: "1 to review" }).click();
  await page.getByRole("button", { name: "Dismiss the summary" }).click();
  expect(await page.getByText("While you were away").count()).toBe(0);
  await go("/settings");
  await page.getByLabel("Research model").waitFor();
  await s.spawn("sh", "echo ok", { wait: true });
  await go(`/s/${s.id}`);
  await sees(page, /While you were away: 1 finished$/);
});
