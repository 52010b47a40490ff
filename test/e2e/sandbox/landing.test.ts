import { expect, test } from "vitest";
import { sandboxed } from "./support.ts";

test("a merge's check runs the agent's code in its sandbox", async () => {
  const s = await sandboxed("edit");
  const script = JSON.stringify(["write_file", { path: "check.sh", content: `cat ${s.HOME}/private.txt; echo ran\n` }]);
  const { task_id } = await s.spawn("general", script, { isolation: "worktree", permissions: "edit", wait: true });
  const { results } = await s.call("worktree.merge", {
    task_ids: [task_id],
    check: "sh check.sh && git status --short",
  });
  expect(results).toMatchObject([{ status: "merged", check: { output: expect.stringMatching(/No such file.*ran/s) } }]);
});
