// The panel's review of 100 and of 10,000 changed lines, in the Chromium on PATH. Build first: npm run ready
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { findChromium } from "../test/e2e/browser/find-browser.mjs";
import { cleanEnv, ms, timed, withHost } from "./support.mjs";

const FILES = 10;

function write(directory: string, changedLines: number, value: string) {
  for (let file = 0; file < FILES; file++) {
    const lineAt = (_: unknown, line: number) => `export const f${file}_${line} = compute(${value}, ${line});\n`;
    writeFileSync(join(directory, `f${file}.ts`), Array.from({ length: changedLines / FILES / 2 }, lineAt).join(""));
  }
  return "Done.";
}

for (const lines of [100, 10_000]) {
  const run = ({ workdir }: { workdir: string }) => write(workdir, lines, "after");
  const config = { agents: [{ name: "writer", kind: "function", readOnly: false, run }] };
  await withHost(
    config,
    async (host, home) => {
      const workdir = join(home, "project");
      mkdirSync(workdir);
      write(workdir, lines, "before");
      const identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"];
      for (const args of [["init"], ["add", "."], [...identity, "commit", "-m", "Start"]])
        execFileSync("git", args, { cwd: workdir, env: cleanEnv(home), stdio: "ignore" });
      const { session_id } = await host.call("session.create", { workdir, permissions: "full" });
      const task = { subagent: "writer", prompt_template: "Rewrite", isolation: "worktree", wait: true };
      const { task_id } = await host.call("tools.spawn", { session_id, ...task });
      const report = async (what: string, work: () => Promise<unknown>) =>
        console.log(`${lines} lines, ${what}: ${ms(await timed(work))}`);
      await report("review.diff", () => host.call("review.diff", { task_id }));

      await using browser = await chromium.launch({
        executablePath: findChromium(),
        env: cleanEnv(home),
        args: ["--disable-gpu"],
      });
      const page = await browser.newPage();
      const { nonce } = await host.call("panel.nonce");
      await page.goto(`http://${new URL(host.server.url).host}/#/s/${session_id}/changes?nonce=${nonce}`);
      const link = page.locator("main a.work");
      await link.waitFor();
      const until = async (action: Promise<unknown>, selector: string) => {
        await action;
        await page.waitForFunction((each) => document.querySelector(each), selector);
      };
      await report("open", () => until(link.dispatchEvent("click"), ".hljs-keyword"));
      await report("side by side", () => until(page.getByText("Side by side").dispatchEvent("click"), ".cell + .cell"));
      await report("go to the last file", () =>
        until(page.locator(".diff-tools select").selectOption("f9.ts"), '[aria-label$="line 1 of f9.ts"]'),
      );
    },
    { listen: { port: 0 } },
  );
}
