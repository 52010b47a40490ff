import { expect, onTestFinished, test, vi } from "vitest";
import { readServeFile } from "../../../protocol/serve-file.ts";
import { checkLooks, openPanel, panel, sees } from "../../support/browser.ts";
import { tempDir } from "../../support/files.ts";
import { embedded, fn, isAlive, rookery, scripted, served } from "../../support/hosts.ts";

const target = { agent: "acp", handle: "one" };
const replies = (page) => page.getByRole("complementary").locator('[data-kind="reply"]');

test("a reload or a dropped connection in mid-stream leaves no gap and no double, and keeps the draft", async () => {
  const { page, ...s } = await panel({ agents: [scripted()] });
  await page.addInitScript(() => {
    const { send } = WebSocket.prototype;
    WebSocket.prototype.send = function (frame) {
      window.socket = this;
      send.call(this, frame);
    };
  });
  await s.call("subagents.instance.create", target);
  await s.go(`/s/${s.id}?instance=acp/one`);
  await page.getByLabel("Message acp/one").fill("a draft");
  await s.send(target, "count 10000000");

  // Of a long reply only the end is shown, so the first number may be cut.
  const shown = async () =>
    (await replies(page).locator("p").last().innerText()).trim().split(" ").slice(1).map(Number);
  async function goesOnUnbroken() {
    const from = (await shown()).at(-1) ?? 0;
    await expect.poll(async () => (await shown()).at(-1)).toBeGreaterThan(from + 50);
    const numbers = await shown();
    expect(numbers).toEqual(numbers.map((_, i) => numbers[0] + i));
  }
  await goesOnUnbroken();
  await page.reload();
  await goesOnUnbroken();
  await page.evaluate(() => window.socket.close());
  await goesOnUnbroken();
  expect([await replies(page).count(), await page.getByLabel("Message acp/one").inputValue()]).toEqual([1, "a draft"]);
});

test("the page is sent the text of the instance that it shows, and of no other", async () => {
  const s = await embedded({ agents: [scripted()] }, { listen: { port: 0 } });
  const page = await openPanel(s, "/waiting");
  await sees(page, "Nothing waits for you");
  const heard = new Set();
  page.on("websocket", (socket) =>
    socket.on("framereceived", ({ payload }) => {
      const event = JSON.parse(payload).params?.event;
      if (event?.type === "token.delta") heard.add(event.payload.target.handle);
    }),
  );
  await page.reload();
  await s.say(target, "first");
  await page.evaluate((hash) => location.assign(hash), `#/s/${s.id}?instance=acp/one`);
  await sees(replies(page), "first");
  await s.say({ agent: "acp", handle: "other" }, "count 100");
  await s.say(target, "second");
  await sees(replies(page), "second");
  expect([...heard]).toEqual(["one"]);
});

test("the page outlives a killed host: it says so, signs in again, and offers to decide on the cut-off work", async () => {
  const s = await served({ agents: [scripted("acp", ["--state", tempDir()], { readOnly: false })] });
  const { home } = s;
  const { port } = new URL(readServeFile(home).url);
  const page = await openPanel(s, `/s/${s.id}?instance=acp/one`);
  await s.say(target, "before the crash");
  await s.send(target, "hold");
  await sees(page, "holding");
  await page.getByLabel("Message the host").fill("a draft");

  process.kill(s.pid(), "SIGKILL");
  await sees(page, "The host is away");
  await sees(page, "holding");
  await checkLooks(page, "host-away");
  await expect.poll(() => isAlive(s.pid())).toBe(false);
  onTestFinished(() => rookery(["stop"], { home }));
  expect((await rookery(["serve", "--detach", "--no-open", "--port", port], { home })).code).toBe(0);

  await sees(page.getByLabel("Decision"), "interrupted");
  expect(await page.getByText("The host is away").count()).toBe(0);
  expect(await replies(page).filter({ hasText: "before the crash" }).count()).toBe(1);
  expect(await page.getByLabel("Message the host").inputValue()).toBe("a draft");
  await checkLooks(page, "decision");
  expect(await page.title()).toContain("(1) Waiting");
  await page.getByRole("link", { name: "Waiting for you" }).click();
  await sees(page.getByRole("heading", { level: 1 }), "Waiting for you");
  await checkLooks(page, "waiting-decision");
  await page.getByRole("button", { name: "Give up" }).click();
  await sees(page, "Nothing waits for you");
  await page.goBack();
  await sees(page.getByRole("complementary"), "Enter sends a new turn");
  await page.getByLabel("Message acp/one").fill("after the crash");
  await page.getByLabel("Message acp/one").press("Enter");
  await sees(replies(page), "after the crash");
});

test("a run that is held after a long absence waits with its reason, and one click resumes it", async () => {
  const s = await embedded({ agents: [fn("work", () => new Promise(() => {}))] }, { listen: { port: 0 } });
  const { run_id } = await s.dag([{ id: "a", subagent: "work", prompt_template: "x" }], { background: true });
  onTestFinished(() => vi.useRealTimers());
  await s.restart(() => vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 3_600_000, shouldAdvanceTime: true }), {
    agents: [fn("work", () => "done")],
  });
  const page = await openPanel(s, "/waiting");
  await sees(page.getByLabel("Decision"), "The host was down for over 15 minutes");
  await page.getByRole("button", { name: "Resume" }).click();
  await sees(page, "Nothing waits for you");
  expect((await s.call("workflow.wait", { run_id })).run.result).toBe("done");
});

test("a long history opens at its end, and scrolls back to its start with nothing missing", async () => {
  const s = await embedded({ agents: [scripted()] }, { listen: { port: 0 } });
  const turns = await Promise.all(Array.from({ length: 200 }, (_, i) => s.send(target, `m${i}`, { busy: "queue" })));
  await Promise.all(turns.map(s.wait));
  const page = await openPanel(s, `/s/${s.id}?instance=acp/one`);
  const log = page.getByRole("complementary").getByRole("log");
  await sees(log, "m199");
  expect(await replies(page).count()).toBeLessThan(50);
  const seen = new Set();
  await log.hover();
  while (!seen.has("m0")) {
    const texts = await replies(page).allTextContents();
    const numbers = texts.map((text) => Number(text.slice(1)));
    expect(numbers).toEqual(numbers.map((_, i) => numbers[0] + i));
    for (const text of texts) seen.add(text);
    await page.mouse.wheel(0, -1000);
    await page.evaluate(() => new Promise(requestAnimationFrame));
  }
  await page.getByRole("button", { name: "Latest" }).click();
  await sees(log, "m199");
});
