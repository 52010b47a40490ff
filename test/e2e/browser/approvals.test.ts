import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { gitRepo, lines, read } from "../../support/files.ts";
import { scripted } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";

const COMMAND = "echo ran >> ran.txt";
const EDIT = {
  path: "src/api.js",
  old_text: "  // TODO: reject empty text",
  new_text: "  if (!text) throw new Error();",
};

function answer({ afterTool, first, last }) {
  if (afterTool) return `Outcome: ${last}`;
  if (first === "run") return uses("shell", { command: COMMAND });
  if (first === "edit") return uses("edit_file", EDIT);
  return uses("spawn", { subagent: "general", instance: "grandchild", prompt_template: "run", wait: true });
}

test("approvals from any depth come to one place, survive a reload, and answer only their own asker", async () => {
  const model = await mockModel(answer);
  const { page, ...s } = await panel(model.config, { workdir: gitRepo() });
  // Headless Chromium has no desktop to show a notification on, and its tab always has the focus.
  await page.evaluate(() => {
    window.notified = [];
    document.hasFocus = () => false;
    window.Notification = class extends EventTarget {
      static permission = "granted";
      constructor(title, { body }) {
        super();
        window.notified.push(`${title}: ${body}`);
      }
      close() {}
    };
  });
  const parent = await s.spawn("general", "delegate");
  await expect.poll(() => page.title()).toMatch(/^\(1\) Waiting/);
  await expect
    .poll(() => page.evaluate(() => window.notified))
    .toEqual([`general/grandchild asks for approval: ${COMMAND}`]);
  const editor = await s.spawn("general", "edit", { instance: "editor" });
  await expect.poll(() => page.title()).toMatch(/^\(2\) Waiting/);
  await checkLooks(page, "approvals");

  await page.keyboard.press("Alt+Shift+W");
  await page.reload();
  const [command, edit] = ["grandchild", "editor"].map((handle) => page.getByLabel(`Approval for general/${handle}`));
  await sees(command, COMMAND);
  expect(await edit.locator(".added").getAttribute("data-line")).toBe("2");
  await checkLooks(page, "waiting");

  await command.getByRole("button", { name: "Allow", exact: true }).click();
  await s.wait(parent);
  expect(lines(s.workdir, "ran.txt")).toEqual(["ran"]);
  await command.waitFor({ state: "detached" });
  // The other card has moved up, where the second half of a double click would find it.
  await edit.getByRole("button", { name: "Allow", exact: true }).dispatchEvent("click", { detail: 2 });
  await edit.getByLabel("Reason for denying").fill("Keep it compatible");
  await edit.getByRole("button", { name: "Deny", exact: true }).click();
  expect((await s.wait(editor)).output).toContain("Keep it compatible");
  expect(read(s.workdir, "src/api.js")).toContain("TODO");
  await sees(page, "Nothing waits for you");
  expect(await page.title()).not.toMatch(/^\(/);
});

test("a run's question is answered from the run, and a node that fails its check shows the verdict and a decision", async () => {
  const { page, go, ...s } = await panel({ agents: [scripted()] }, { session: { permissions: "full" } });
  const node = { id: "fix", subagent: "acp", prompt_template: "Fixed it.", check: "echo 2 tests fail; exit 1" };
  const { run_id } = await s.dag([node], { confirm: true, background: true, permissions: "full" });
  await go(`/s/${s.id}/runs/${run_id}/graph/fix`);
  await page.getByLabel("Question").getByRole("button", { name: "Run it" }).waitFor();
  await checkLooks(page, "question");
  await page.getByRole("button", { name: "Run it" }).click();
  await sees(page, "Verdict: not accomplished");
  await sees(page.getByLabel("Decision"), "2 tests fail");
  await checkLooks(page, "verdict");
  await page.getByRole("button", { name: "Give up" }).click();
  await sees(page, "1 failed");
});
