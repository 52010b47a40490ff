import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { gitRepo, read } from "../../support/files.ts";
import { mockModel } from "../../support/model.ts";
import { obedient } from "../../support/rewind.ts";

const SPENT = { status: 429, error: { message: "You've hit your usage limit.", code: "usage_limit_reached" } };
const agents = [
  { name: "dev", kind: "builtin" },
  { name: "spare", kind: "builtin", model: "mock/spare" },
];
const options = () => ({ workdir: gitRepo({ "a.txt": "a0" }), session: { permissions: "full" } });

test("a message is rewound to, and forked from", async () => {
  const model = await mockModel(obedient);
  const { page, ...s } = await panel({ ...model.config, agents }, options());
  await s.say(undefined, "write a.txt a1");
  await s.say(undefined, "write a.txt wrong");
  const prompt = page.locator('[data-kind="prompt"]', { hasText: "wrong" });
  await prompt.getByRole("button", { name: "Rewind to here" }).click();
  await sees(page, "Restore a.txt");
  await checkLooks(page, "rewind");
  await page.getByRole("button", { name: "Rewind", exact: true }).click();
  await prompt.getByText("Undone").waitFor();
  await expect.poll(() => read(s.workdir, "a.txt")).toBe("a1");

  await prompt.getByRole("button", { name: "Fork from here" }).click();
  await page.getByRole("dialog").getByLabel("Agent").selectOption("spare");
  await page.getByLabel("Handle").fill("again");
  await page.getByRole("button", { name: "Fork", exact: true }).click();
  await page.getByRole("log", { name: "History of spare/again" }).getByText("write a.txt a1").waitFor();
});

test("a task that a quota stopped is handed over", async () => {
  const model = await mockModel((request) =>
    request.afterTool && request.model !== "spare" ? SPENT : obedient(request),
  );
  const { page, go, ...s } = await panel({ ...model.config, agents }, options());
  const task = await s.spawn("dev", "sh true", { instance: "a" });
  await s.wait(task);
  await go(`/s/${s.id}?instance=dev/a`);
  await page.getByRole("button", { name: "Hand over to another agent" }).click();
  await page.getByRole("dialog").getByLabel("Agent").selectOption("spare");
  await page.getByRole("button", { name: "Hand over", exact: true }).click();
  await page.getByRole("log", { name: "History of spare/a" }).getByText('from "dev" to "spare"').waitFor();
  expect(await s.wait(task)).toMatchObject({ status: "completed", agent: "spare" });
});
