import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { git, gitRepo, read, writeFiles } from "../../support/files.ts";
import { commit, isolating, lines, stateOf } from "../../support/landing.ts";

const log = (s, format, ...more) => git(s.workdir, "log", `--format=${format}`, ...more).trim();

function hook(folder, name, script) {
  writeFiles(folder, { ".keep": "" });
  writeFileSync(join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}

test("a change lands as one commit of the user's, through the user's hooks and not the agent's", async () => {
  const repository = gitRepo();
  const hooks = join(repository, "hooks");
  hook(hooks, "pre-commit", "! git diff --cached | grep FIXME");
  hook(hooks, "commit-msg", 'printf "\\nReviewed: yes\\n" >>"$1"');
  hook(hooks, "post-commit", "git rev-parse HEAD >.git/told");
  git(repository, "add", "hooks");
  commit(repository, { a: "a\n" });
  for (const setting of [
    ["core.hooksPath", "hooks"],
    ["user.name", "The User"],
    ["user.email", "user@example.com"],
  ])
    git(repository, "config", ...setting);
  const s = await isolating(repository);
  const before = stateOf(repository);
  const bad = await s.work("echo FIXME >b; rm hooks/pre-commit");
  expect(await s.merge(bad)).toMatchObject({
    status: "check_failed",
    check: { output: expect.stringContaining("+FIXME") },
  });
  expect(stateOf(repository)).toEqual(before);

  const good = await s.work("echo 1 >b; git add b; git commit -qm Step; echo 2 >c", { task_summary: "Add b and c" });
  const { commit: id } = await s.merge(good);
  expect(log(s, "%H %P %an %s", "-1")).toBe(`${id} ${before.head} The User Add b and c`);
  expect([log(s, "%b", "-1"), read(repository, ".git/told")]).toEqual([
    expect.stringMatching(/^echo 1.*Reviewed: yes$/s),
    `${id}\n`,
  ]);

  hook(hooks, "pre-commit", "echo formatted >d; git add d");
  expect((await s.merge(await s.work("echo d >d"))).check.output).toContain("It changed d");
});

test("each change is checked on top of the last, and one that fails lands nothing until its agent mends it", async () => {
  const mergeCheck = "! cat a b 2>/dev/null | grep -c on | grep 2";
  const s = await isolating(gitRepo(), { config: { mergeCheck } });
  const mend = "if [ -e b ]; then echo off >b; else echo on >b; fi";
  const tasks = [await s.work("echo on >a"), await s.workOnce(mend), await s.work("echo 1 >c")];
  expect(await s.call("worktree.check", { task_id: tasks[1].task_id })).toMatchObject({ check: { ok: true } });
  const { results } = await s.call("worktree.merge", { task_ids: tasks.map(({ task_id }) => task_id), resolve: true });
  expect(results).toMatchObject([
    { status: "merged", check: { ok: true } },
    { status: "check_failed", check: { command: mergeCheck, output: "2\n\n[Exit code 1]" } },
  ]);
  expect([existsSync(join(s.workdir, "b")), read(tasks[1].worktree.path, "a")]).toEqual([false, "on\n"]);
  expect((await s.wait({ task_id: results[1].resolving })).worktree.files).toEqual(["b"]);
  expect(await s.merge(tasks[1], { message: "Turn b off" })).toMatchObject({ status: "merged" });
  expect([log(s, "%s", "-1"), read(s.workdir, "b")]).toEqual(["Turn b off", "off\n"]);

  const meddle = `git -C ${s.workdir} -c user.name=U -c user.email=u@example.com commit -qm Meanwhile --allow-empty`;
  expect((await s.merge(tasks[2], { check: meddle })).detail).toContain("Your branch moved");
  expect(readdirSync(join(s.home, "worktrees"))).toEqual([tasks[2].task_id]);
});

test("the user's edits, staged or not, stay theirs in a file that the task changed too", async () => {
  const s = await isolating(gitRepo({ a: lines() }));
  const task = await s.work(`printf '${lines({ 5: "agent" })}' >a`);
  git(writeFiles(s.workdir, { a: lines({ 1: "staged" }) }), "add", "a");
  writeFiles(s.workdir, { a: lines({ 1: "staged", 9: "edited" }) });
  expect((await s.merge(task)).status).toBe("merged");
  expect([git(s.workdir, "show", "HEAD:a"), git(s.workdir, "show", ":a"), read(s.workdir, "a")]).toEqual([
    lines({ 5: "agent" }),
    lines({ 1: "staged", 5: "agent" }),
    lines({ 1: "staged", 5: "agent", 9: "edited" }),
  ]);
});

test("what the user had not committed at the start is not committed, and a change that needs it says so", async () => {
  const s = await isolating(writeFiles(gitRepo({ a: lines() }), { a: lines({ 1: "mine" }), draft: "mine\n" }));
  expect((await s.merge(await s.work(`printf '${lines({ 1: "mine", 5: "agent" })}' >a`))).status).toBe("merged");
  expect([git(s.workdir, "show", "HEAD:a"), read(s.workdir, "a")]).toEqual([
    lines({ 5: "agent" }),
    lines({ 1: "mine", 5: "agent" }),
  ]);
  const task = await s.work("echo agent >>draft");
  expect((await s.merge(task)).detail).toContain("builds on what you have not committed in draft");
  commit(s.workdir, { draft: "mine\n" });
  expect([(await s.merge(task)).status, read(s.workdir, "draft")]).toEqual(["merged", "mine\nagent\n"]);
});

test("a check has the project's set-up, and the dependencies that the change added", async () => {
  const repository = gitRepo({ ".gitignore": "node_modules\n.env\nbuilt\n", "package.json": "{}" });
  writeFiles(repository, { "node_modules/old": "old\n", ".env": "env\n" });
  const s = await isolating(repository, { config: { worktreeSetup: "cat package.json >built" } });
  const task = await s.work("echo new >node_modules/new; echo 1 >package.json");
  const { check } = await s.merge(task, { check: "cat node_modules/* .env package.json built" });
  expect(check.output).toBe("new\nold\nenv\n1\n{}");
});

test("a repository that an agent began inside its worktree is named", async () => {
  const s = await isolating();
  const task = await s.work("git init -q sub; echo 1 >sub/a");
  expect(task.worktree.problem).toContain("sub/ is a repository of its own, with no commit");
  rmSync(join(task.worktree.path, "sub/.git"), { recursive: true });
  await s.diff(task);
  expect([(await s.merge(task)).status, read(s.workdir, "sub/a")]).toEqual(["merged", "1\n"]);
});
