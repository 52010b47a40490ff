import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { echo, fn } from "../../support/hosts.ts";
import { needs, step, withSteps } from "../../support/steps.ts";

test("a node is done again with another prompt and agent, and a spent budget is raised", async () => {
  const { page, ...session } = await panel({ agents: [echo, fn("loud", ({ prompt }) => prompt.toUpperCase())] });
  const s = withSteps(session);
  const steps = [step("draft"), step("polish", `polished \${draft}`, needs("draft"))];
  const { id } = await s.run(steps, { name: "essay" }, { input: "about rooks", budget: { tasks: 3 } });
  const main = page.getByRole("main");
  const dialog = page.getByRole("dialog");
  await main.getByRole("link", { name: "Runs", exact: true }).click();
  await main.getByRole("link", { name: "about rooks" }).click();
  await main.getByRole("link", { name: "draft" }).click();
  await main.getByRole("button", { name: "Redo" }).click();
  expect(await dialog.getByLabel("Prompt").inputValue()).toContain("draft");
  await dialog.getByLabel("Prompt").fill("second draft");
  await dialog.getByLabel("Agent").selectOption("loud");
  await checkLooks(page, "redo");
  await dialog.getByRole("button", { name: "Redo" }).click();
  await sees(main.locator(".markdown"), "SECOND DRAFT");
  await sees(main, /budget is spent/);

  await main.getByRole("button", { name: "Raise the budget" }).click();
  await dialog.getByLabel("Tasks in all").fill("4");
  await dialog.getByRole("button", { name: "Raise and go on" }).click();
  await sees(main, "2 of 2 completed");
  expect((await s.waitFor(id)).result).toBe("polished SECOND DRAFT");
});

test("the result says how many outputs are left, and shows them", async () => {
  const { page, ...session } = await panel({ agents: [echo] });
  await withSteps(session).run(
    Array.from({ length: 52 }, (_, i) => step(`s${i}`)),
    { name: "wide" },
  );
  const main = page.getByRole("main");
  await main.getByRole("link", { name: "Runs", exact: true }).click();
  await main.getByRole("link", { name: "52 of 52" }).click();
  await main.getByRole("link", { name: "Result" }).click();
  await main.getByRole("button", { name: "Show more (2 left)" }).click();
  await expect.poll(() => main.getByRole("link", { name: "Open the node" }).count()).toBe(52);
});
