import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { checkLooks, openTab, panel, sees } from "../../support/browser.ts";
import { gitRepo, tempDir } from "../../support/files.ts";
import { rookery, serve } from "../../support/hosts.ts";

test("with nothing configured: a link signs in once, and one click surveys the project", async () => {
  const [home, cwd] = [tempDir(), gitRepo()];
  await serve(home);
  const link = (await rookery(["url"], { home, cwd })).stdout.trim();
  const page = await openTab(link);
  await sees(page, "Connect a model or an agent");
  expect(await page.getByRole("button", { name: "Install from npm" }).count()).toBe(0);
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

test("the first load is under 200 kB gzipped", async () => {
  const { page } = await panel();
  await sees(page, "Agents found");
  const addresses = await page.evaluate(async () => {
    await document.fonts.ready;
    const fetched = performance.getEntriesByType("resource").filter(({ initiatorType }) => initiatorType !== "fetch");
    return [location.origin, ...fetched.map(({ name }) => name)];
  });
  expect(addresses.filter((address) => address.endsWith(".js"))).not.toEqual([]);
  let bytes = 0;
  for (const address of new Set(addresses)) bytes += gzipSync(await (await fetch(address)).arrayBuffer()).length;
  expect(bytes).toBeLessThan(200_000);
});

test("an agent that lacks its adapter is found, with a button that installs it or says why it can't", async () => {
  const bin = tempDir();
  writeFileSync(join(bin, "claude"), "#!/bin/sh\n", { mode: 0o755 });
  const { page } = await panel({}, { env: { PATH: bin } });
  await sees(page, "rookery agents add claude");
  await checkLooks(page, "adapter");
  await page.getByRole("button", { name: "Install from npm" }).click();
  await sees(page, "Nothing was installed. npm failed");
});
