import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { mockModel, uses } from "../../support/model.ts";

test("an agent's plan is a checklist, also after a reload", async () => {
  const plan = [
    { step: "Find the parser", status: "completed" },
    { step: "Reject <b>empty</b> text", status: "in_progress" },
    { step: "Run the tests", status: "pending" },
  ];
  const model = await mockModel(({ afterTool }) => (afterTool ? "Planned." : uses("update_plan", { plan })));
  const { page, say } = await panel(model.config);
  await say(undefined, "Fix the parser");
  const steps = page.getByRole("list", { name: "Plan" }).getByRole("listitem");
  for (const reload of [false, true]) {
    if (reload) await page.reload();
    await sees(page, "Planned.");
    expect(await steps.allInnerTexts()).toEqual(plan.map(({ step }) => step));
    expect(await steps.nth(1).getByRole("img").getAttribute("aria-label")).toBe("in progress");
  }
  await checkLooks(page, "plan");
});
