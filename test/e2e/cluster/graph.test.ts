import { expect, test } from "vitest";
import { git, gitRepo, read } from "../../support/files.ts";
import { embedded } from "../../support/hosts.ts";
import { uses } from "../../support/model.ts";
import { hostConfig, modelWorker, startNats } from "./support.ts";

test("a remote node gets its dependencies' changes and their conflict, and the run lands as one commit", async () => {
  const nats = await startNats();
  await modelWorker(nats, ({ first, last, afterTool }) => {
    if (!afterTool) return uses("read_file", { path: "a" });
    if (!/start|<<</.test(last)) return "done";
    const sawConflict = first.includes("conflict in a") && /left.*right|right.*left/s.test(last);
    return uses("write_file", { path: "a", content: sawConflict ? "both\n" : `${first}\n` });
  });
  const s = await embedded(hostConfig(nats), { workdir: gitRepo({ a: "start\n" }), session: { permissions: "edit" } });
  const node = (id, ...depends_on) => ({
    id,
    subagent: "agent",
    prompt_template: id,
    depends_on,
    isolation: "worktree",
  });
  const { run_id } = await s.dag([node("left"), node("right"), node("join", "left", "right")]);
  expect((await s.call("worktree.merge", { task_ids: [run_id] })).results).toMatchObject([{ status: "merged" }]);
  expect([read(s.workdir, "a"), git(s.workdir, "log", "--format=%s")]).toEqual(["both\n", "test\nStart\n"]);
});
