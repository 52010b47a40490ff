import { expect, test } from "vitest";
import { checkLooks, openPanel, panel, sees } from "../../support/browser.ts";
import { read, tempDir } from "../../support/files.ts";
import { scripted, served } from "../../support/hosts.ts";

test("by keyboard alone: start a session, complete a slash command, and find another session", async () => {
  const { page, ...s } = await panel({ agents: [scripted()] }, { session: { title: "The first" } });
  const { keyboard } = page;
  const focused = () => page.evaluate(() => document.activeElement.getAttribute("aria-label"));
  await sees(page, "Survey this project");
  await keyboard.press("Alt+Shift+N");
  await page.getByLabel("Directory").fill("/no/such/place");
  await keyboard.press("Enter");
  await sees(page.getByRole("alert"), "/no/such/place");
  await checkLooks(page, "new-session");
  const workdir = tempDir();
  await page.getByLabel("Directory").fill(workdir);
  await page.getByRole("dialog").locator("select").selectOption("edit");
  await page.getByLabel("Title").fill("The second");
  await keyboard.press("Enter");
  await page.getByRole("heading", { name: "The second" }).waitFor();
  const [{ id }] = (await s.call("session.list", { workdir })).sessions;
  expect((await s.call("session.resume", { session_key: id })).info.permissions).toBe("edit");

  await expect.poll(focused).toBe("Message the host");
  await keyboard.type("/");
  await page.getByRole("option", { name: "/spawn" }).waitFor();
  await checkLooks(page, "completion");
  await keyboard.type("sp");
  await keyboard.press("Tab");
  await keyboard.type("ac");
  await page.getByRole("option", { name: "acp" }).waitFor();
  await keyboard.press("Tab");
  await keyboard.type("say hello");
  await keyboard.press("Enter");
  await sees(page.getByRole("complementary"), "completed");
  await keyboard.press("Alt+Shift+I");
  await page.locator(".instance:focus").waitFor();
  await keyboard.press("Enter");
  await expect.poll(focused).toMatch(/^Message acp\//);
  await keyboard.press("Escape");
  await page.getByRole("heading", { name: "Sub-agents" }).waitFor();

  await keyboard.press("Alt+Shift+K");
  await expect.poll(focused).toBe("Search sessions");
  await keyboard.type("first");
  await expect.poll(() => page.locator(".sessions .name").allInnerTexts()).toEqual(["The first"]);
  await keyboard.press("Tab");
  await keyboard.press("Enter");
  await page.getByRole("heading", { name: "The first" }).waitFor();
});

test("the roster says how to mend an agent, settings reach the config, and a dead link says so", async () => {
  const s = await served({ agents: [scripted(), scripted("absent", [], { command: "no-such-agent" })] });
  const page = await openPanel(s, "/agents");
  await sees(page, "no-such-agent");
  await page.getByRole("button", { name: "Check all" }).click();
  await sees(page.getByRole("listitem").filter({ has: page.locator("b", { hasText: /^acp$/ }) }), /^ready$/);
  await checkLooks(page, "roster");

  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByLabel("Default agent").selectOption("acp");
  await page.getByLabel("Judge model").fill("anthropic/some-model");
  await page.getByRole("button", { name: "Save" }).click();
  await sees(page, "ANTHROPIC_API_KEY");
  expect(JSON.parse(read(s.home, "config.json"))).toMatchObject({
    defaultAgent: "acp",
    models: { judge: "anthropic/some-model" },
  });
  await checkLooks(page, "settings");

  await page.goto(`${new URL(page.url()).origin}/#/s/gone`);
  await sees(page, "There is no such session");
  await checkLooks(page, "no-session");
});

test("a narrow window reaches the sessions and the sub-agents, and the chosen theme stays", async () => {
  const { page, ...s } = await panel({ agents: [scripted()] });
  await s.say({ agent: "acp", handle: "one" }, "hello there");
  await page.setViewportSize({ width: 420, height: 820 });
  await page.getByRole("button", { name: "Show the sub-agents" }).click();
  await page.getByRole("link", { name: "acp/one" }).click();
  await sees(page.getByRole("log"), "hello there");
  await page.getByRole("button", { name: "All sub-agents" }).click();
  await page.getByRole("button", { name: "Hide the sub-agents" }).click();
  await page.getByRole("button", { name: "Show the sessions" }).click();
  await page.getByRole("button", { name: "Switch to light" }).click();
  await page.getByRole("button", { name: "Switch to dark" }).click();
  await page.reload();
  await expect.poll(() => page.evaluate(() => getComputedStyle(document.body).colorScheme)).toBe("dark");
});
