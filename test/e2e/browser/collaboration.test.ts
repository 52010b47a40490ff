import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { gitRepo, read } from "../../support/files.ts";
import { mockModel, uses } from "../../support/model.ts";

const REVIEW = `Two compatibility risks:

| Risk | Where | Priority |
| --- | --- | --- |
| Empty text is accepted | \`src/api.js:2\` | High |
| No declared return type | \`src/api.js:1\` | Low |`;

const DETAIL = `Callers may rely on \`parse("")\` returning the empty string:

\`\`\`js
const settings = parse(text) || defaults;
\`\`\`

Rejecting it is a **breaking change**.`;

function answer({ isHost, last, afterTool, all }) {
  if (!isHost) {
    if (last.includes("Expand")) return DETAIL;
    return afterTool ? REVIEW : { reasoning: "The API is one file.", ...uses("read_file", { path: "src/api.js" }) };
  }
  if (last.includes("Incorporate")) return uses("read_file", { path: /\/\S+out\.md/.exec(last)[0] });
  if (all.includes("Incorporate"))
    return `## Final summary\n\n${last.includes("breaking change") ? "Rejecting empty text would break callers, so keep it for the next major version." : last}`;
  if (last.includes("Two compatibility risks"))
    return "The review found two risks. The higher is that `parse` accepts empty text.";
  if (afterTool) return "I have asked a reviewer, and will sum up when it reports back.";
  return uses("spawn", {
    subagent: "general",
    instance: "api",
    task_summary: "Review the public API",
    prompt_template: "Review the public API. Do not edit files.",
    permissions: "read-only",
  });
}

test("check the roster, delegate, inspect, follow up directly, and hand back to the host", async () => {
  const model = await mockModel(answer);
  const { page, ...s } = await panel(model.config, { workdir: gitRepo(), session: { title: "API review" } });
  const [main, agents] = [page.getByRole("main"), page.getByRole("complementary")];
  await main.getByRole("listitem").filter({ hasText: "host" }).getByTitle("ready").waitFor();

  const host = page.getByLabel("Message the host");
  await host.fill("Have an agent review the public API in this checkout, then summarize the findings.");
  await host.press("Enter");
  await sees(main, "The review found two risks");
  await sees(main, "Background work reported back");
  await sees(agents, "completed");
  await checkLooks(page, "conversation");

  await main.getByRole("link", { name: "general/api" }).click();
  await agents.getByRole("cell", { name: "Empty text is accepted" }).waitFor();
  expect(await agents.getByText("TODO: reject").count()).toBe(0);
  await agents.getByText("read_file").click();
  await sees(agents, "TODO: reject empty text");
  await agents.getByText("read_file").click();

  await sees(agents, "Enter sends a new turn");
  await page.getByLabel("Message general/api").fill("Expand the highest priority risk.");
  await page.keyboard.press("Enter");
  await sees(agents, "breaking change");
  expect(await main.getByText("breaking change").count()).toBe(0);
  await sees(main, "Handoff:");
  await checkLooks(page, "instance");
  await main.getByText("Handoff:").click();
  await sees(main, "out.md");
  await agents.getByRole("button", { name: "Records" }).click();
  expect(read(await agents.getByText("out.md").last().getAttribute("title"))).toContain("breaking change");

  await host.fill("Incorporate the follow-up into the final summary.");
  await host.press("Enter");
  await sees(main, "keep it for the next major version");
  await main.getByText("Handoff:").waitFor({ state: "detached" });

  await s.idle();
  const live = await main.getByRole("log").innerText();
  await page.reload();
  await sees(agents, "breaking change");
  await expect.poll(() => main.getByRole("log").innerText()).toBe(live);
});
