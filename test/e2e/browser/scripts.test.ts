import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { gitRepo } from "../../support/files.ts";
import { latch } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";

const FINDING = {
  title: "parse accepts empty text",
  file: "src/api.js",
  line: 3,
  severity: "high",
  evidence: 'Calling `parse("")` returns the empty string. <img src=x>',
  fix: "Throw on empty text.",
};

async function auditing() {
  const judged = latch();
  const model = await mockModel(({ isHost, afterTool, first }) => {
    if (isHost) return afterTool ? "One fault was confirmed." : uses("workflow", { name: "audit" });
    if (first.startsWith("Try")) return judged.then(() => JSON.stringify({ refuted: false, reason: "It does." }));
    return first.includes("security") ? "" : JSON.stringify({ files_read: 1, findings: [FINDING] });
  });
  const { page } = await panel(model.config, { workdir: gitRepo() });
  const card = page.getByRole("region", { name: "Run audit" });
  async function say(text) {
    await page.getByLabel("Message the host").fill(text);
    await page.getByLabel("Message the host").press("Enter");
  }
  return { page, card, say, judged };
}

test("a slash command's card counts each phase's workers, then shows the report", async () => {
  const { page, card, say, judged } = await auditing();
  await say("/audit src depth=quick");
  await sees(card, "3 of 4, 1 failed");
  await sees(card, "0 of 1, 1 running");
  await checkLooks(page, "workflow-running");
  judged.open();
  await card.getByRole("heading", { name: FINDING.title }).waitFor();
  await sees(card, "1 of 5 workers failed.");
  expect(await card.locator("img").count()).toBe(0);
  await checkLooks(page, "workflow-ended");
  await page.reload();
  await card.getByRole("link", { name: "audit" }).click();
  await page.getByRole("navigation", { name: "Views of this run" }).waitFor();
  await sees(page, "Round 1: 1 new");
  await checkLooks(page, "workflow-run");
});

test("a run that the host waits for has its card while it runs", async () => {
  const { page, card, say, judged } = await auditing();
  await say("Audit this.");
  await sees(card, "0 of 2, 2 running");
  judged.open();
  await sees(page, "One fault was confirmed.");
  await card.getByText("Result").click();
  await sees(card, FINDING.title);
});
