// How long a merge takes, with and without a check: node bench/landing.ts
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createHost } from "../src/host.ts";

const writer = {
  name: "sh",
  kind: "cli" as const,
  command: "sh",
  args: ["-c", 'echo more >>"$0"; echo ok', "{prompt}"],
};

for (const files of [10, 5000]) {
  using scratch = mkdtempDisposableSync(join(tmpdir(), "rookery-bench-"));
  const workdir = join(scratch.path, "project");
  const env = { PATH: "/usr/bin:/bin", HOME: scratch.path };
  mkdirSync(workdir);
  for (let i = 0; i < files; i++) writeFileSync(join(workdir, `file${i}`), `${i}\n`);
  const git = "git init -q && git add -A && git -c user.name=Bench -c user.email=bench@example.com commit -qm Start";
  execFileSync("sh", ["-c", git], { cwd: workdir, env });
  const host = await createHost({ home: join(scratch.path, "home"), config: { agents: [writer] }, env });
  const { session_id } = await host.call("session.create", { workdir, permissions: "full" });
  for (const check of [false, "true"] as const) {
    const spawn = { session_id, subagent: "sh", prompt_template: "file1", isolation: "worktree", wait: true } as const;
    const { task_id } = await host.call("tools.spawn", spawn);
    const start = performance.now();
    const { results } = await host.call("worktree.merge", { task_ids: [task_id], check });
    if (!results[0]?.commit) throw new Error(JSON.stringify(results));
    console.log(
      `${files} files, ${check ? "an empty check" : "no check"}: ${Math.round(performance.now() - start)} ms`,
    );
  }
  await host.close();
}
