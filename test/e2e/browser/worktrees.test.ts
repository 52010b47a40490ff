import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { git, gitRepo, read, writeFiles } from "../../support/files.ts";
import { fn } from "../../support/hosts.ts";

const FILES = {
  "src/api.js": "export function parse(text) {\n  // TODO: reject empty text\n  return text;\n}\n",
  "schema.sql": "-- a/old\nselect 1;\n",
  "old name.md": "# Notes\n",
};

function change({ prompt, workdir }) {
  writeFiles(workdir, { "src/api.js": FILES["src/api.js"].replace(/\/\/.*/, prompt) });
  if (!prompt.includes("throw")) return "Changed.";
  rmSync(join(workdir, "old name.md"));
  writeFiles(workdir, {
    "schema.sql": "++ b/new\nselect 1; -- \u202e\n",
    "new name.md": "# Notes\n",
    "logo b/é.png": Buffer.from([0, 1, 2]),
  });
  return "Changed.";
}

test("a worktree's diff is shown file by file, one button merges it, and a conflict changes nothing", async () => {
  const agents = [fn("writer", change, { readOnly: false })];
  const { page, ...s } = await panel({ agents }, { workdir: gitRepo(FILES) });
  const tab = page.getByRole("link", { name: "Changes", exact: true });
  const merge = async () => {
    await page.getByRole("button", { name: "Merge" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Merge" }).click();
  };
  await tab.click();
  await sees(page, "No changes to review");
  const work = { "Reject empty text": 'if (!text) throw new Error("empty");', "Trim the text": "text = text.trim();" };
  for (const [task_summary, line] of Object.entries(work))
    await s.spawn("writer", line, { task_summary, isolation: "worktree", wait: true });
  await sees(page.getByRole("main"), "Trim the text");
  await checkLooks(page, "worktrees");

  await page.getByRole("main").getByRole("link", { name: "Reject empty text" }).click();
  await sees(page, "select 1; -- \\u{202e}");
  const summaries = await page.locator(".file-heading").allInnerTexts();
  expect(summaries.map((text) => text.replace(/\s+/g, " ").trim())).toEqual([
    "logo b/é.png new file, binary file",
    "new name.md rename from old name.md",
    "schema.sql +2 −2",
    "src/api.js +1 −1",
  ]);
  await checkLooks(page, "diff");
  await merge();
  await page.getByRole("button", { name: "Done" }).click();
  await sees(page, /^merged$/);
  expect(read(s.workdir, "src/api.js")).toContain("throw new Error");

  await tab.click();
  await page.getByRole("link", { name: "Trim the text" }).click();
  await merge();
  await sees(page, "It conflicts in src/api.js");
  expect([git(s.workdir, "status", "--porcelain"), read(s.workdir, "src/api.js").includes("trim")]).toEqual([
    "",
    false,
  ]);
});

test("a notice that belongs to no turn is shown until it is dismissed, across reloads", async () => {
  const workdir = writeFiles(gitRepo(FILES), { "dump.bin": Buffer.alloc(21 * 2 ** 20) });
  const { page, ...s } = await panel({ agents: [fn("writer", change, { readOnly: false })] }, { workdir });
  await sees(page, "Agents found");
  await s.spawn("writer", "a change", { isolation: "worktree", wait: true });
  await sees(page, "over 20 MB");
  await page.reload();
  await sees(page, "over 20 MB");
  await checkLooks(page, "notice");
  await page.getByRole("button", { name: "Dismiss" }).click();
  await page.getByText("over 20 MB").waitFor({ state: "detached" });
  const { task_id } = await s.spawn("writer", "another", { isolation: "worktree", wait: true });
  await page.reload();
  await sees(page.locator(".news"), task_id);
  expect(await page.locator(".news .notice").count()).toBe(1);
});
