import { expect, test } from "vitest";
import { checkLooks, openTab, sees } from "../support/browser.ts";
import { gitRepo, tempDir } from "../support/files.ts";
import { rookery, serve } from "../support/hosts.ts";

test("with nothing configured: a link signs in once, and one click surveys the project", async () => {
  const [home, cwd] = [tempDir(), gitRepo()];
  await serve(home);
  const link = (await rookery(["url"], { home, cwd })).stdout.trim();
  const page = await openTab(link);
  await sees(page, "Connect a model or an agent");
  expect(page.url()).not.toContain("nonce");
  await checkLooks(page, "first-run");

  await page.getByRole("button", { name: "Survey this project" }).click();
  await sees(page, "reject empty text");
  await page.reload();
  await sees(page, "4 of 4 completed");
  await sees(page, "reject empty text");
  await checkLooks(page, "survey");

  const stranger = await openTab(link);
  await sees(stranger, "Sign in from your terminal");
  await checkLooks(stranger, "signed-out");
  await stranger.goto((await rookery(["url"], { home, cwd })).stdout.trim());
  await sees(stranger, "Sub-agents");
});
