import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { ROOT, read, tempDir, writeFiles } from "../../support/files.ts";
import { latch } from "../../support/hosts.ts";
import { mockModel } from "../../support/model.ts";

const EXAMPLES = join(ROOT, "examples", "workflows");
const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

test("from the library to a result: trust, the form, pause, and a decision", async () => {
  const scanned = latch();
  const model = await mockModel(({ first, last }) => {
    if (first.startsWith("List the files")) return scanned;
    if (!first.startsWith("Check each")) return "Nothing found.";
    return last.includes("JSON, please") ? '{"blocking": 0, "report": "All clear"}' : "Looks fine.";
  });
  const workdir = tempDir({
    ".rookery/workflows/review.yaml": read(EXAMPLES, "review.yaml"),
    ".rookery/workflows/fix.yaml": read(EXAMPLES, "fix.yaml"),
  });
  const { page, home, call } = await panel(model.config, { workdir });
  cpSync(join(EXAMPLES, "release-notes"), join(home, "playbooks", "release-notes"), { recursive: true });
  writeFiles(home, { "workflows/draft.json": { steps: [{ id: "a", agnet: "scout" }] } });
  await page.getByRole("link", { name: "Workflows" }).click();
  await sees(page, "broken");
  await checkLooks(page, "workflows");

  await page.getByRole("link", { name: /^review/ }).click();
  await sees(page, "execution_mode: streaming");
  await press(page, "Trust this file");
  await sees(page, "after bugs, tests");
  const { files } = await call("trust.list", { workdir });
  expect(files.filter(({ trusted }) => trusted)).toMatchObject([{ path: expect.stringContaining("review.yaml") }]);
  await page.getByLabel("base").fill("v1.2");
  await checkLooks(page, "workflow-form");
  await press(page, "Start");

  await expect.poll(() => model.requests[0]?.first).toContain("differ from v1.2");
  await press(page, "Pause");
  await page.getByRole("button", { name: "Resume" }).waitFor();
  scanned.open('{"files": ["a.js"]}');
  await sees(page, "1 of 4 completed");
  expect(model.requests).toHaveLength(1);
  await press(page, "Resume");

  await page.locator(".notice", { hasText: "Waiting for your decision" }).getByRole("link", { name: "report" }).click();
  const decision = page.getByRole("article", { name: "Decision" });
  await decision.getByRole("textbox").fill("JSON, please");
  await checkLooks(page, "workflow-decision");
  await press(decision, "Continue");
  await sees(page, "4 of 4 completed");
});

test("a playbook's form has its params and blanks, keeps them after a refusal, and leads to its confirmation", async () => {
  const model = await mockModel(({ first }) => first);
  const s = await panel(model.config);
  const text = read(EXAMPLES, "release-notes", "playbook.md").replace("    subagent: writer\n", "");
  writeFiles(s.home, { "playbooks/release-notes/playbook.md": text });
  await s.go(`/s/${s.id}/workflows/release-notes`);
  const { page } = s;
  await page.getByLabel("since").fill("<b>v2</b>");
  await page.getByLabel("audience").selectOption("developers");
  await page.getByLabel("subagent").fill("wrtier");
  await press(page, "Start");
  await sees(page, 'Did you mean "writer"?');
  await checkLooks(page, "playbook-form");
  await page.getByLabel("subagent").fill("writer");
  await press(page, "Start");
  await press(page, "Run it");
  await sees(page, "2 of 2 completed");
  expect(model.requests.at(-1).first).toMatch(/notes for developers[\s\S]*since <b>v2<\/b>/);
});

test("an exception is replanned from its node, and a wrong plan stays in the form", async () => {
  const model = await mockModel(({ first }) => first.split("\n")[0]);
  const s = await panel(model.config);
  const steps = [
    { id: "scan", agent: "scout", task: "three files" },
    { id: "report", agent: "writer", task: "prose", needs: ["scan"], schema: { type: "object" } },
  ];
  writeFiles(s.home, { "workflows/job.json": { steps } });
  await s.go(`/s/${s.id}/workflows/job`);
  const { page } = s;
  await press(page, "Start");
  await page.locator(".notice", { hasText: "Waiting for your decision" }).getByRole("link", { name: "report" }).click();
  await press(page, "Replan…");
  const plan = page.getByLabel("New nodes");
  const starter = await plan.inputValue();
  await plan.fill(`${starter}Sum up {{ sacn.output }}`);
  await press(page, "Stop the run and start these");
  await sees(page, 'Did you mean "scan"?');
  await checkLooks(page, "workflow-replan");
  await plan.fill(`${starter}Sum up {{ scan.output }}`);
  await press(page, "Stop the run and start these");
  await sees(page, "1 of 1 completed");
  expect(model.requests.at(-1).first.trim()).toBe("Sum up three files");
});
