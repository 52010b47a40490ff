// A sandboxed `true`, in a small and a large directory, beside the library alone. It needs bubblewrap and socat.
import { execFile } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";
import { rgPath } from "@vscode/ripgrep";
import { profileFor } from "../src/features/sandbox/profile.ts";
import { Runtime } from "../src/features/sandbox/runtime.ts";
import { Processes } from "../src/lib/processes.ts";
import { cleanEnv, inTempDir, median, ms, repeat } from "./support.mjs";

const RUNS = 30;
const RULES = { readable: [], allowPaths: [], denyPaths: [], hosts: [], deniedHosts: [] };

async function measure(home, report) {
  const env = cleanEnv(home);
  const processes = new Processes(home, console);
  const runtime = new Runtime(processes, { bwrap: "/usr/bin/bwrap", socat: "/usr/bin/socat" }, env);
  const origin = process.cwd();
  try {
    await runtime.test();
    for (const folders of [1, 2000]) {
      const workdir = join(home, `project-${folders}`);
      for (let i = 0; i < folders; i++) mkdirSync(join(workdir, `${i % 40}`, `${i}`), { recursive: true });
      const ours = await repeat(RUNS, async () => {
        const profile = await profileFor({ ...RULES, workdir, write: true }, env, join(home, ".rookery"), []);
        const { child, blockedHosts } = await runtime.start(profile, "true", env);
        for (const pipe of [child.stdout, child.stderr]) pipe.resume();
        await blockedHosts;
        if (child.exitCode !== 0) throw new Error("The command failed.");
      });
      process.chdir(workdir);
      await SandboxManager.initialize({
        network: { allowedDomains: [], deniedDomains: [] },
        filesystem: { denyRead: [], allowWrite: [workdir], denyWrite: [] },
        ripgrep: { command: rgPath },
      });
      const alone = await repeat(RUNS, async () => {
        await promisify(execFile)("/bin/sh", ["-c", await SandboxManager.wrapWithSandbox("true")], { env });
        SandboxManager.cleanupAfterCommand();
      });
      await SandboxManager.reset();
      report(`A sandboxed \`true\`, ${folders} folders`, `${ms(median(ours))}; the library alone ${ms(median(alone))}`);
    }
  } finally {
    process.chdir(origin);
    await processes.endAll();
  }
}

export default (report) => inTempDir((home) => measure(home, report));
