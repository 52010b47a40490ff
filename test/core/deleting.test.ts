import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { campaigning } from "../support/campaigns.ts";
import { git, gitRepo, read, tempDir } from "../support/files.ts";
import { embedded, rookery, served } from "../support/hosts.ts";
import { isolating } from "../support/landing.ts";

test("a session with unmerged work is not deleted, and a merged one takes its worktree along", async () => {
  const s = await isolating();
  const { task_id, worktree } = await s.work("echo b >b");
  await expect(s.call("session.delete")).rejects.toThrow(`rookery merge ${task_id}`);
  git(s.workdir, "merge", "-q", worktree.branch);
  expect(await s.call("session.delete")).toEqual({ deleted: true });
  expect([existsSync(worktree.path), git(s.workdir, "branch")]).toEqual([false, "* main\n"]);
});

test("what a local trial wrote outlives gc and session.delete", async () => {
  const s = campaigning(await embedded());
  await s.run('echo weights >"$TRIAL_DIR/model.pt"');
  const out = join((await s.ended()).trials[0].log, "..", "out");
  await s.idle();
  const gc = () => s.call("storage.gc", { older_than_seconds: 0 });
  expect(await gc()).toMatchObject({ deleted: [], kept: [{ reason: expect.stringContaining(out) }] });
  await expect(s.call("session.delete")).rejects.toThrow(out);
  expect(read(out, "model.pt")).toBe("weights\n");
  rmSync(join(out, "model.pt"));
  expect(await s.call("session.delete")).toEqual({ deleted: true });
});

test("gc on a copy of a running host's home acts on the copy alone", async () => {
  const s = await isolating(gitRepo(), { host: served });
  const { worktree } = await s.work("echo b >b");
  git(s.workdir, "merge", "-q", worktree.branch);
  await s.call("session.create", { workdir: s.workdir });
  const home = join(tempDir(), "copy");
  execFileSync("/bin/cp", ["-a", s.home, home]);
  const run = (...args) => rookery(args, { home, cwd: s.workdir });
  onTestFinished(() => run("stop"));
  const { stdout } = await run("gc", "--older-than", "0s");
  expect(stdout).toContain(`Kept ${s.id}: ${home}/worktrees/`);
  expect([home, s.home].map((each) => readdirSync(join(each, "sessions")).length)).toEqual([1, 2]);
  expect(read(worktree.path, "b")).toBe("b\n");
});
