// A real browser on a real host's panel. For test/e2e/browser/*.test.ts.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { afterAll, expect, inject, onTestFinished } from "vitest";
import { readServeFile } from "../../protocol/serve-file.ts";
import { ROOT } from "./files.ts";
import { embedded } from "./hosts.ts";

const WIDE = { width: 1440, height: 900 };
const NARROW = { width: 420, height: 820 };

let launching;
afterAll(async () => (await launching)?.close());

/** A tab on this address. An uncaught error, a breach of the page's policy or a request to elsewhere fails the test. */
export async function openTab(url, options = {}) {
  launching ??= chromium.launch({
    executablePath: inject("browser"),
    env: { HOME: process.env.HOME, PATH: "/usr/bin:/bin" },
    args: ["--disable-gpu", "--disable-quic"],
  });
  const context = await (await launching).newContext({ viewport: WIDE, reducedMotion: "reduce", ...options });
  context.setDefaultTimeout(20_000);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin === new URL(url).origin || faults.push(request.url()));
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail")
      await page.screenshot({ path: screenshotPath(`failed-${task.id}`) }).catch(() => {});
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return page;
}

/** The panel of a session from `embedded` (with `listen`) or `served`, signed in, at a route such as `/agents`. */
export async function openPanel(s, route = `/s/${s.id}`, options = {}) {
  const { nonce } = await s.call("panel.nonce");
  const { host } = new URL(readServeFile(s.home).url);
  return openTab(`http://${host}/#${route}${route.includes("?") ? "&" : "?"}nonce=${nonce}`, options);
}

/** `embedded`'s host and session, with `page` on that session. `go` moves to another route. */
export async function panel(config = {}, options = {}) {
  const s = await embedded(config, { listen: { port: 0 }, ...options });
  const page = await openPanel(s);
  return { ...s, page, go: (route) => page.evaluate((hash) => location.assign(hash), `#${route}`) };
}

/** Waits until this text is shown in a page or a part of one. */
export const sees = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();

function screenshotPath(name) {
  mkdirSync(join(ROOT, "dist", "screenshots"), { recursive: true });
  return join(ROOT, "dist", "screenshots", `${name}.png`);
}

/**
 * In both themes and at two widths: nothing serious for accessibility, and nothing wider than the window.
 * Leaves dist/screenshots/NAME-*.png to look at.
 */
export async function checkLooks(page, name) {
  await page.evaluate(axe.source);
  for (const [width, size] of Object.entries({ narrow: NARROW, wide: WIDE })) {
    await page.setViewportSize(size);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"] }));
      await page.screenshot({ path: screenshotPath(`${name}-${width}-${colorScheme}`) });
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      const found = serious.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
      );
      expect(found, `${name}, ${width}, ${colorScheme}`).toEqual([]);
    }
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(size.width);
  }
}
