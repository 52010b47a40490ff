// A rewind of a turn that changed a hundredth of a project's files.
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inTempDir, median, ms, repeat, timed, withHost } from "./support.mjs";

async function measure(report, workdir, files) {
  for (let i = 0; i < files; i++) {
    mkdirSync(join(workdir, `p${i % 100}`), { recursive: true });
    writeFileSync(join(workdir, `p${i % 100}`, `${i}.js`), `export default ${i};\n`);
  }
  const commit = "git -c gc.auto=0 -c user.name=Bench -c user.email=bench@example.com commit -qm Start";
  execFileSync("sh", ["-ec", `git init -q; git add -A; ${commit}`], { cwd: workdir });
  const args = ["-c", 'for f in p0/*; do echo changed >>"$f"; done; echo ok'];
  await withHost(
    { agents: [{ name: "edits", kind: "cli", command: "sh", args, resumeArgs: args }] },
    async ({ call }) => {
      const { session_id } = await call("session.create", { workdir, permissions: "full" });
      const target = { agent: "edits", handle: "a" };
      const times = [];
      await repeat(3, async () => {
        const { task_id } = await call("turn.send", { session_id, target, content: "edit" });
        await call("task.wait", { task_id });
        times.push(await timed(() => call("subagents.instance.rewind", { session_id, ...target })));
      });
      report(`rewind ${files / 100} of ${files} files`, ms(median(times)));
    },
  );
}

export default async function (report) {
  for (const files of [200, 20_000]) await inTempDir((directory) => measure(report, directory, files));
}
