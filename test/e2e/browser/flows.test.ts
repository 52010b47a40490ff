import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { claimProject, withFlows } from "../../support/flows.ts";
import { latch } from "../../support/hosts.ts";
import { mockModel } from "../../support/model.ts";

test("a sub-workflow is one node that opens into its own graph, live, with a way back", async () => {
  const looked = latch();
  const model = await mockModel(async ({ system }) => {
    await looked;
    return system.includes("letter") ? "Dear holder" : JSON.stringify({ supports_claim: true, reason: "It all fits." });
  });
  const { page, ...s } = withFlows(await panel(model.config, { workdir: claimProject() }));
  await s.trust();
  const runId = await s.start("full-review", { args: { claim: "claims/1042/claim.json", language: "Welsh" } });
  await s.go(`/s/${s.id}/runs/${runId}`);
  const names = async () => (await page.locator(".box b").allTextContents()).sort();
  const outer = ["decide", "estimate-review", "letter", "load_claim", "photo-review", "referred"];
  await expect.poll(names).toEqual(outer);

  await page.getByRole("link", { name: "photo-review opens its own graph" }).click();
  await expect.poll(names).toEqual(["brief", "files", "inspector"]);
  await sees(page, "2 of 3 completed · 1 running");
  looked.open();
  await page.locator(".box", { hasText: "inspector" }).click();
  await sees(page.getByRole("region", { name: "inspector" }), "It all fits.");
  await checkLooks(page, "sub-workflow");

  await page.getByRole("navigation", { name: "The runs that this is part of" }).getByText("full-review").click();
  await expect.poll(names).toEqual(outer);
  await sees(page, "5 of 6 completed · 1 skipped");
  await checkLooks(page, "flow");
});
