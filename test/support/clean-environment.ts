// No test sees the developer's keys, logins, agents or home.
import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { findProgram } from "../../src/agents/find-program.ts";

const TOOLS = [
  "git",
  "sh",
  "bash",
  "env",
  "sleep",
  "cat",
  "echo",
  "seq",
  "setsid",
  "touch",
  "tr",
  "ps",
  "ls",
  "mkdir",
  "rm",
  "mv",
  "head",
  "tail",
  "wc",
  "date",
  "kill",
  "nohup",
  "gzip",
  "grep",
  "awk",
  "printf",
];

const home = mkdtempSync(join(tmpdir(), "rookery-user-"));
const bin = mkdtempSync(join(home, "bin-"));
symlinkSync(process.execPath, join(bin, "node"));
for (const tool of TOOLS) {
  const path = findProgram(tool, process.env, "/");
  if (path) symlinkSync(path, join(bin, tool));
}
const original = { ...process.env };
for (const name of Object.keys(process.env))
  if (!/^(VITEST|SOAK_|NODE_ENV|FUZZ_|TMPDIR|CI$)/.test(name)) delete process.env[name];
// Each test has a new home, so without a shared cache every host and command would be compiled from nothing.
const NODE_COMPILE_CACHE = join(import.meta.dirname, "../../node_modules/.cache/node");
Object.assign(process.env, { HOME: home, PATH: bin, LANG: "C.UTF-8", NODE_COMPILE_CACHE });

afterAll(() => {
  Object.assign(process.env, original);
  rmSync(home, { recursive: true, force: true });
});
