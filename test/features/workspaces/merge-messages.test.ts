import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../../support/files.ts";
import { rookery, served } from "../../support/hosts.ts";
import { commit, isolating } from "../../support/landing.ts";

test("a second merge says that it changed nothing", async () => {
  const s = await isolating();
  const task = await s.work("echo agent >new");
  expect((await s.merge(task)).detail).toBeUndefined();
  expect(await s.merge(task)).toMatchObject({ status: "merged", detail: expect.stringContaining("Nothing changed") });
});

test("a merge doesn't tell the user to wait for a task that waits for the user", async () => {
  const started = join(tempDir(), "started");
  const s = await isolating();
  const task = await s.work(`echo half >new; touch ${started}; sleep 60`, { wait: false });
  await expect.poll(() => existsSync(started)).toBe(true);
  await s.restart();
  const { results } = await s.call("worktree.merge", { task_ids: [task.task_id] });
  expect(results).toMatchObject([{ status: "refused", detail: expect.stringContaining("rookery resolve") }]);
});

test("spawn says once that a worktree is kept", async () => {
  const s = await isolating(undefined, { host: served });
  commit(s.workdir, { ".gitignore": "out\n" });
  const { stderr } = await rookery(["spawn", "sh", "--worktree", "echo result >out"], { home: s.home, cwd: s.workdir });
  expect(stderr.match(/is kept/g)).toHaveLength(1);
});
