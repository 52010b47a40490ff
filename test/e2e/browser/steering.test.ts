import { expect, test } from "vitest";
import { checkLooks, panel, sees } from "../../support/browser.ts";
import { latch, scripted } from "../../support/hosts.ts";
import { mockModel, never } from "../../support/model.ts";

const said = async (s, target) =>
  (await s.history(target)).filter(({ role }) => role === "user").map(({ content, steer }) => [content, steer]);

/** Starts a turn, opens its instance, and returns the composer once that offers to steer. */
async function busy(s, target, prompt) {
  const turn = await s.send(target, prompt);
  await s.go(`/s/${s.id}?instance=${target.agent}/${target.handle}`);
  await sees(s.page.getByRole("complementary"), "Enter steers the running turn");
  return { turn, composer: s.page.getByLabel(`Message ${target.agent}/${target.handle}`) };
}

test("injected: a steer shows its receipt, which changes once the model has read it", async () => {
  const [asked, held] = [latch(), latch()];
  const model = await mockModel(async ({ last }) => {
    asked.open();
    await held;
    return last.includes("helpers") ? "Left the helpers out." : "Reviewed everything.";
  });
  const s = await panel(model.config);
  const { composer } = await busy(s, { agent: "general", handle: "api" }, "Review the API");
  await asked;
  await composer.fill("Leave internal helpers out");
  await composer.press("Enter");
  await sees(s.page, "accepted, not read yet");
  await expect.poll(() => composer.inputValue()).toBe("");
  await checkLooks(s.page, "steering");
  held.open();
  await sees(s.page, "read by the model");
  await sees(s.page, "Left the helpers out.");
  await sees(s.page.getByRole("complementary"), "Enter sends a new turn");
});

test("no_turn: the turn ends while the steer is on its way, the text is kept, and Enter sends it", async () => {
  const s = await panel({ agents: [scripted()] });
  const target = { agent: "acp", handle: "late" };
  const { composer } = await busy(s, target, "hold");
  // A slow network, for this one frame.
  await s.page.evaluate(() => {
    const { send } = WebSocket.prototype;
    WebSocket.prototype.send = function (frame) {
      if (frame.includes("instance.steer")) window.release = () => send.call(this, frame);
      else send.call(this, frame);
    };
  });
  await composer.fill("go left");
  await composer.press("Enter");
  await expect.poll(() => s.page.evaluate(() => "release" in window)).toBe(true);
  await s.call("turn.cancel", { target });
  await s.page.evaluate(() => window.release());
  await sees(s.page, /No turn was running.*Enter sends a new turn/);
  expect([await composer.inputValue(), await said(s, target)]).toEqual(["go left", [["hold", undefined]]]);
  await composer.press("Enter");
  await expect
    .poll(() => said(s, target))
    .toEqual([
      ["hold", undefined],
      ["go left", undefined],
    ]);
  await expect.poll(() => composer.inputValue()).toBe("");
});

test("a steer whose answer was lost is sent once, and Stop lets queued messages run", async () => {
  const model = await mockModel(({ last }) => (last.includes("next") ? "Did the next." : never()));
  const s = await panel(model.config);
  const target = { agent: "general", handle: "drop" };
  const { composer } = await busy(s, target, "hold");
  await s.page.evaluate(() => {
    const { send } = WebSocket.prototype;
    WebSocket.prototype.send = function (frame) {
      send.call(this, frame);
      if (!frame.includes("instance.steer")) return;
      WebSocket.prototype.send = send;
      this.close();
    };
  });
  await composer.fill("go left");
  await composer.press("Enter");
  await s.page.locator(".composer-problem").waitFor();
  await sees(s.page, "accepted, not read yet");
  await composer.press("Enter");
  await expect.poll(() => composer.inputValue()).toBe("");
  expect((await said(s, target)).map(([text]) => text)).toEqual(["hold", "go left"]);

  await composer.fill("next");
  await composer.press("Alt+Enter");
  await s.page.locator(".queued").waitFor();
  await s.page.getByRole("complementary").getByRole("button", { name: "Stop this turn" }).click();
  await sees(s.page, "Did the next.");
});

test("unsupported: the text is kept, Enter queues it, and the running turn goes on", async () => {
  const s = await panel({ agents: [scripted("plain", ["--steering", "none"])] });
  const target = { agent: "plain", handle: "one" };
  const { turn, composer } = await busy(s, target, "hold");
  await composer.fill("go left");
  await composer.press("Enter");
  await sees(s.page, /can't be steered.*Enter queues it/);
  expect(await composer.inputValue()).toBe("go left");
  await checkLooks(s.page, "unsupported");
  await composer.press("Enter");
  await sees(s.page, /^Queued$/);
  await s.page.reload();
  await sees(s.page, /^Queued$/);
  expect((await s.call("tasks.list", { id: turn.task_id })).tasks[0].status).toBe("running");
  await s.call("subagent.interrupt", { subagent_id: turn.task_id });
  await expect
    .poll(() => said(s, target))
    .toEqual([
      ["hold", undefined],
      ["go left", undefined],
    ]);
  await s.page.getByText(/^Queued$/).waitFor({ state: "detached" });
});

test("an instance is created, given the agent's own mode and model, cancelled and forgotten", async () => {
  const { page, ...s } = await panel({ agents: [scripted()] });
  await page.getByRole("button", { name: "New instance" }).click();
  await page.getByRole("dialog").getByRole("combobox").first().selectOption("acp");
  await page.getByLabel("Handle").fill("mine");
  await checkLooks(page, "new-instance");
  await page.getByLabel("Handle").press("Enter");
  await page.getByRole("button", { name: "Mode and model" }).click();
  const target = { agent: "acp", handle: "mine" };
  await page.getByRole("combobox", { name: /^Mode\b/ }).selectOption("high");
  await page.getByRole("combobox", { name: /^Model/ }).selectOption("large");
  await expect.poll(async () => (await s.call("subagents.instance.set_model", target)).model).toBe("large");
  await page.getByLabel("Message acp/mine").fill("settings");
  await page.getByLabel("Message acp/mine").press("Enter");
  await sees(page, "high large");
  await checkLooks(page, "menus");

  const turn = await s.send(target, "hold");
  await sees(page, "holding");
  await page.getByRole("button", { name: "Cancel all its work" }).click();
  expect((await s.wait(turn)).status).toBe("cancelled");
  await page.getByRole("button", { name: "Forget this instance" }).click();
  await page.getByRole("button", { name: "Forget", exact: true }).click();
  await sees(page, "No sub-agents yet");
});
