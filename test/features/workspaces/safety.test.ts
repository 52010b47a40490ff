import { chmodSync, existsSync, readdirSync, readlinkSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { git, gitRepo, read, tempDir, writeFiles } from "../../support/files.ts";
import { embedded } from "../../support/hosts.ts";

const shell = { name: "sh", kind: "cli", command: "sh", args: ["-ec", "{prompt}"] };

async function start() {
  const workdir = gitRepo({ "data/a": "mine\n" });
  const s = await embedded({ agents: [shell] }, { workdir, session: { permissions: "full" } });
  const run = (script, more = {}) =>
    s.spawn("sh", `${script}\necho ok`, { isolation: "worktree", wait: true, ...more });
  const merge = async ({ task_id }, more = {}) =>
    (await s.call("worktree.merge", { task_ids: [task_id], ...more })).results[0];
  return { ...s, run, merge };
}

test.each([undefined, "HEAD"])(
  "a tracked link to the user's checkout leads into the worktree (from %s)",
  async (from) => {
    const s = await start();
    symlinkSync(join(s.workdir, "data"), join(s.workdir, "link"));
    symlinkSync("data/a", join(s.workdir, "near"));
    git(s.workdir, "add", "-A");
    git(s.workdir, "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-qm", "Link");
    const task = await s.run("echo theirs > link/a", { from });
    expect([read(s.workdir, "data/a"), task.worktree.files]).toEqual(["mine\n", ["data/a"]]);
    expect((await s.merge(task)).status).toBe("merged");
    expect([read(s.workdir, "data/a"), readlinkSync(join(s.workdir, "link"))]).toEqual([
      "theirs\n",
      join(s.workdir, "data"),
    ]);
  },
);

test("a .env that git doesn't ignore is copied, and no ref holds it", async () => {
  const s = await start();
  writeFiles(s.workdir, { ".env": "A=1", ".env.example": "A=" });
  const task = await s.run("test -s .env -a -s .env.example; echo 1 > own");
  expect(task.worktree.files).toEqual(["own"]);
  expect(git(s.workdir, "rev-list", "--all", "--objects").match(/\.env.*/g)).toEqual([".env.example"]);
  expect(await s.merge(task, { check: "cat .env" })).toMatchObject({ status: "merged", check: { output: "A=1" } });
  expect(existsSync(task.worktree.path)).toBe(false);
  const { worktree } = await s.run("echo B=2 >> .env");
  expect(worktree.problem).toMatch(/not committed: \S+\/\.env$/);
});

test("a cancelled check lands nothing, and the change can be merged later", async () => {
  const s = await start();
  const task = await s.run("echo 1 > own");
  const cancel = () => s.call("worktree.cancel", { task_id: task.task_id });
  const started = join(tempDir(), "started");
  const merging = s.merge(task, { check: `trap 'exit 0' TERM; echo > ${started}; sleep 600 & wait` });
  await expect.poll(() => existsSync(started), { timeout: 20_000 }).toBe(true);
  expect(await cancel()).toEqual({ found: true });
  expect(await merging).toMatchObject({ status: "refused", detail: "It was cancelled, so nothing landed." });
  expect([existsSync(join(s.workdir, "own")), existsSync(`${task.worktree.path}.check`)]).toEqual([false, false]);
  expect(await cancel()).toEqual({ found: false });
  expect((await s.merge(task)).status).toBe("merged");
});

test("a hook that reformats shows what it changed", async () => {
  const s = await start();
  writeFiles(s.workdir, { ".git/hooks/pre-commit": "#!/bin/sh\necho tidy > own; git add own\n" });
  chmodSync(join(s.workdir, ".git/hooks/pre-commit"), 0o755);
  expect((await s.merge(await s.run("echo messy > own"))).check.output).toContain("-messy\n+tidy");
});

test("gc deletes a project's committed files with its last session", async () => {
  const s = await start();
  const task = await s.run("echo 1 > own");
  const stores = () => readdirSync(join(s.home, "checkpoints"));
  const gc = (dry_run) => s.host().call("storage.gc", { older_than_seconds: 0, dry_run });
  expect([(await gc(false)).kept.length, stores().length]).toEqual([1, 1]);
  await s.call("worktree.discard", { task_ids: [task.task_id] });
  await s.restart();
  expect([(await gc(true)).deleted.length, stores().length]).toEqual([1, 1]);
  expect([(await gc(false)).deleted.length, stores()]).toEqual([1, []]);
});
