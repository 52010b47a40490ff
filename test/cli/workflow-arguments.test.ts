import { expect, test } from "vitest";
import { writeFiles } from "../support/files.ts";
import { echo, rookery } from "../support/hosts.ts";
import { stepHost } from "../support/steps.ts";

test("a value with spaces is one argument, though the shell has taken its quotes off", async () => {
  const s = await stepHost({ agents: [echo] }, { listen: { port: 0 } });
  const text = { type: "string" };
  const meta = { name: "job", description: "x", args: { task: text, agents: text, check: text } };
  writeFiles(s.home, { "workflows/job.js": `export const meta = ${JSON.stringify(meta)};\nreturn args;` });
  const words = ["DEBUG=1 breaks it", "agents=a,b", "check=npm test"];
  const { stdout } = await rookery(["workflow", "run", "job", ...words], { home: s.home, cwd: s.workdir });
  expect(JSON.parse(stdout)).toEqual({ task: "DEBUG=1 breaks it", agents: "a,b", check: "npm test" });
});
