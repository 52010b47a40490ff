import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { read, writeFiles } from "../../support/files.ts";
import { mockModel, uses } from "../../support/model.ts";

test("an approval names its grant, which is then listed and can be revoked", async () => {
  const model = await mockModel(({ afterTool }) =>
    afterTool ? "Done." : uses("write_file", { path: "a", content: "x" }),
  );
  const { page, ...s } = await panel(model.config);
  await s.send(undefined, "write");
  await sees(page, "covers all edits in the working directory");
  await page.getByRole("button", { name: "Allow for this session" }).click();
  await page.getByText("1 grant in this session").click();
  await sees(page, "Allows all edits in the working directory");
  await checkLooks(page, "grants");
  await page.getByRole("button", { name: "Revoke" }).click();
  await page.getByText("1 grant in this session").waitFor({ state: "detached" });
  expect((await s.call("grants.list")).grants).toEqual([]);
});

test("Settings leaves alone a field that was edited by hand while the page was open", async () => {
  const { page, go, home } = await panel({ models: { judge: "openai/old" } });
  await go("/settings");
  await page.getByLabel("Research model").fill("openai/typed");
  writeFiles(home, { "config.json": { models: { judge: "openai/by-hand" } } });
  await page.getByRole("button", { name: "Save" }).click();
  await expect.poll(() => page.getByLabel("Judge model").inputValue()).toBe("openai/by-hand");
  expect(JSON.parse(read(home, "config.json")).models).toEqual({ judge: "openai/by-hand", research: "openai/typed" });
});
