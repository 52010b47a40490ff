// A worktree that can run the tests, against `git worktree add` and `cp -a`; and what checkpoints add to a turn.
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inTempDir, median, ms, repeat, timed, withHost } from "./support.mjs";

const ROUNDS = 3;

function fill(root, count, bytes) {
  for (let i = 0; i < count; i++) {
    const folder = join(root, `p${i % 300}`, `d${i % 7}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(
      join(folder, `${i}.js`),
      randomBytes(bytes / 16)
        .toString("hex")
        .repeat(8),
    );
  }
}

async function measure(report, directory, files) {
  const workdir = join(directory, "project");
  const sh = (script) => execFileSync("sh", ["-ec", script], { cwd: workdir });
  fill(join(workdir, "src"), files, 8000);
  fill(join(workdir, "node_modules"), files * 0.88, 22_400);
  sh(`echo node_modules >.gitignore; echo {} >package.json; git init -q; git add -A
    git -c gc.auto=0 -c user.name=Bench -c user.email=bench@example.com commit -qm Start; git gc -q; git status`);
  let startedAt = 0;
  const run = ({ workdir, prompt }) => {
    startedAt = performance.now();
    if (prompt === "write") writeFileSync(join(workdir, "out"), String(startedAt));
    return "ok";
  };
  const agents = [true, false].map((readOnly) => ({
    name: readOnly ? "reads" : "writes",
    kind: "function",
    readOnly,
    run,
  }));
  await withHost({ agents }, async ({ call }) => {
    const { session_id } = await call("session.create", { workdir });
    const spawn = (subagent, prompt_template, more) =>
      call("tools.spawn", { session_id, subagent, prompt_template, wait: true, ...more });
    const [plain, ours] = [[], []];
    for (let i = 0; i < ROUNDS; i++) {
      plain.push(await timed(() => sh("git worktree add -q --detach ../plain; cp -a node_modules ../plain")));
      sh("git worktree remove --force ../plain");
      const askedAt = performance.now();
      await spawn("reads", "nothing", { isolation: "worktree" });
      ours.push(startedAt - askedAt);
    }
    report(`A worktree of ${files} files`, `${ms(median(ours))}; the plain way ${ms(median(plain))}`);
    const turns = await repeat(9, () => spawn("writes", "write"));
    const status = await repeat(9, () => sh("git status"));
    report(`A checkpoint of ${files} files`, `${ms(median(turns) / 2)}; git status ${ms(median(status))}`);
  });
}

export default async (report) => {
  for (const files of [200, 20_000]) await inTempDir((directory) => measure(report, directory, files));
};
