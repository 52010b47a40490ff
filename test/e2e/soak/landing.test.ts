import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { git, gitRepo, read, writeFiles } from "../../support/files.ts";
import { CLI, rookery, served } from "../../support/hosts.ts";
import { isolating, stateOf } from "../../support/landing.ts";

test("on the command line: a conflict is resolved, lands on a branch, and a loser is discarded and brought back", async () => {
  const s = await isolating(gitRepo({ a: "a\n", ".gitignore": "out\n" }), { host: served });
  const run = (...args) => rookery([...args, "--session", s.id], { home: s.home, cwd: s.workdir });
  await s.work("echo one >a", { instance: "one" });
  const two = await s.workOnce("if grep -q '<<<' a; then echo both >a; else echo two >a; fi");
  const before = stateOf(s.workdir);
  expect(await run("merge", "sh/one", two.task_id, "--branch", "pr", "--resolve")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/on the branch pr.*conflicts in a/s),
  });
  expect((await run("merge", two.task_id, "--branch", "main")).stdout).toContain("main exists already");
  expect((await run("merge", two.task_id, "--branch", "pr", "-m", "Both", "--check", "grep both a")).code).toBe(0);
  expect([git(s.workdir, "log", "--format=%s", "pr").trim(), stateOf(s.workdir)]).toEqual([
    "Both\necho one >a\nStart",
    before,
  ]);

  const loser = await s.work("echo lost >b; echo built >out");
  writeFiles(loser.worktree.path, { late: "late\n" });
  await s
    .spawn("sh", `${process.execPath} ${CLI} merge ${loser.task_id} --diff | grep +late`, { wait: true })
    .then(({ status }) => expect(status).toBe("completed"));
  expect((await s.merge(loser)).detail).toContain("not those that were shown");
  const { stdout } = await run("discard", loser.task_id);
  expect([stdout, read(loser.worktree.path, "out")]).toEqual([expect.stringContaining("--force"), "built\n"]);
  expect((await run("discard", "--force", loser.task_id)).code).toBe(0);
  expect([existsSync(loser.worktree.path), git(s.workdir, "branch")]).toEqual([false, "* main\n  pr\n"]);
  await s.call("session.delete");
  git(s.workdir, "gc", "-q", "--prune=now");
  const command = /git (branch .*)/.exec(stdout)[1].split(" ");
  git(s.workdir, ...command);
  expect(git(s.workdir, "show", `${command[1]}:b`, `${command[1]}:late`)).toBe("lost\nlate\n");
});

const isolated = { agent: "sh", isolation: "worktree" };
const [FIRST, SECOND] = ["echo 1 >a", "cat a >b"];
const steps = [
  { id: "x", task: FIRST, permissions: "full", ...isolated },
  { id: "y", task: `${SECOND}; echo ok; exit`, needs: ["x"], permissions: "full", ...isolated },
];
const agents = [
  { name: "x", agent: "first", permissions: "full", isolation: "worktree" },
  { name: "y", agent: "second", permissions: "full", isolation: "worktree" },
];
const options = JSON.stringify({ ...isolated, allowedTools: ["Bash"] });

test.each([
  ["steps.json", { steps }],
  ["flow.json", { arium: { agents, workflow: { start: "x", edges: [{ from: "x", to: ["y"] }], end: ["y"] } } }],
  [
    "script.js",
    `export const meta = { name: "s", description: "Two steps" };
    await agent("${FIRST}", ${options}); return agent("${SECOND}", ${options});`,
  ],
])("changes flow through %s", async (file, content) => {
  const fixed = (name, script) => ({
    name,
    kind: "cli",
    command: "sh",
    args: ["-c", `${script}; echo ok`, "{prompt}"],
  });
  const s = await isolating(gitRepo({ [file]: content }), { agents: [fixed("first", FIRST), fixed("second", SECOND)] });
  const { run_id } = await s.call("workflow.run", { workflow: `./${file}` });
  await s.call("workflow.wait", { run_id });
  expect((await s.call("worktree.list")).worktrees).toMatchObject([{ run_id }, { run_id }]);
  expect((await s.merge({ task_id: run_id })).status).toBe("merged");
  expect([read(s.workdir, "a"), read(s.workdir, "b")]).toEqual(["1\n", "1\n"]);
});
