import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { CLI, embedded } from "../support/hosts.ts";
import { shellAgent } from "../support/shell-agent.ts";

test("bash completes commands, an option's values and live names", async () => {
  const s = await embedded({ agents: [shellAgent("echo", "echo ok")] }, { listen: { port: 0 } });
  await s.spawn("echo", "hi", { instance: "alpha", wait: true });
  const script = `
    rookery() { "$NODE" "$CLI" "$@"; }
    eval "$(rookery completion bash)"
    tab() { COMP_WORDS=(rookery "$@"); COMP_CWORD=$#; _rookery; echo "\${COMPREPLY[*]}"; }
    tab workflow va; tab usage --by ""; tab wait --json ec; tab spawn ec`;
  const env = { ...process.env, ROOKERY_HOME: s.home, NODE: process.execPath, CLI };
  const { stdout } = await promisify(execFile)("bash", ["-c", script], { env, cwd: s.workdir });
  expect(stdout).toBe("validate\nagent model day session\necho/alpha\necho\n");
});
