import { expect, test } from "vitest";
import { gitRepo } from "../support/files.ts";
import { rookery, served } from "../support/hosts.ts";

test("ps leads with what waits for review and what finished, and tells a failure once", async () => {
  const args = ["-c", "{prompt}"];
  const agents = [{ name: "sh", kind: "cli", command: "sh", args, resumeArgs: args }];
  const s = await served({ agents }, { workdir: gitRepo(), session: { permissions: "full" } });
  const changed = await s.spawn("sh", "echo a | tr a b > new.txt; echo ok", { isolation: "worktree", wait: true });
  await s.spawn("sh", "exit 7", { wait: true });
  await s.spawn("sh", "sleep 600");
  const { stdout } = await rookery(["ps"], { home: s.home, cwd: s.workdir });
  expect(stdout.match(/^[A-Z]+( [A-Z]+)?/gm)).toEqual(["TO REVIEW", "FINISHED", "IN PROGRESS", "INSTANCE"]);
  expect(stdout.split("\n")[1]).toContain(changed.task_id);
  expect([stdout.match(/failed/g), stdout.match(/code 7/g)]).toEqual([["failed"], ["code 7"]]);
});
