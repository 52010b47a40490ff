import { execFile } from "node:child_process";
import { cpSync, existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { connect } from "../../protocol/connect.ts";
import { ROOT, tempDir } from "../support/files.ts";
import { sessionApi } from "../support/hosts.ts";

const SCRIPT = `export const meta = { name: "ask", description: "Asks the surveyor" };
return \`\${6 * 7} \${await agent("largest files", { agent: "surveyor" })}\`;`;

test("the source runs with no dist/: a background host, a script in QuickJS, the surveyor and a pattern", async () => {
  const checkout = tempDir();
  for (const path of ["package.json", "protocol", "records", "src", "workflows"])
    cpSync(join(ROOT, path), join(checkout, path), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(checkout, "node_modules"));
  const home = tempDir({
    "config.json": { agents: [{ name: "cat", kind: "cli", command: "cat", readOnly: true }] },
  });
  const cwd = tempDir({ "ask.js": SCRIPT, "big.txt": "word\n".repeat(1000) });
  const rookery = (...args) =>
    promisify(execFile)(process.execPath, [join(checkout, "src/cli/main.ts"), ...args], {
      cwd,
      env: { ...process.env, ROOKERY_HOME: home },
    });
  onTestFinished(() => rookery("stop"));

  expect((await rookery("workflow", "run", "ask.js")).stdout).toMatch(/42 .*big\.txt/s);

  const client = await connect({ home });
  onTestFinished(() => client.close());
  const s = sessionApi(client.call, (await client.call("session.create", { workdir: cwd })).session_id);
  const schema = { type: "object", properties: { word: { type: "string", pattern: "^(pl|fi)+um$" } } };
  expect(await s.spawn("cat", '{"word": "plum"}', { schema, wait: true })).toMatchObject({ status: "completed" });
  expect(existsSync(join(checkout, "dist"))).toBe(false);
});
