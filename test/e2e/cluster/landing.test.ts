import { expect, test } from "vitest";
import { gitRepo, read } from "../../support/files.ts";
import { embedded } from "../../support/hosts.ts";
import { uses } from "../../support/model.ts";
import { hostConfig, journalOf, modelWorker, startNats } from "./support.ts";

test("ignored files on a worker outlive the merge, and the host says where they are", async () => {
  const nats = await startNats();
  const writes = ({ last, afterTool }) => (afterTool ? "done" : uses("write_file", { path: last, content: "made\n" }));
  const worker = await modelWorker(nats, writes, { name: "far" });
  const workdir = gitRepo({ ".gitignore": "*.csv\n" });
  const s = await embedded(hostConfig(nats), { workdir, session: { permissions: "edit" } });
  await s.spawn("agent", "b.txt", { isolation: "worktree", instance: "one", wait: true });
  const { task_id } = await s.say({ agent: "agent", handle: "one" }, "table.csv");
  const [, path] = /stay on the worker far: (.*)/.exec(journalOf(s, "notice").at(-1).text);
  expect((await s.call("worktree.merge", { task_ids: [task_id] })).ok).toBe(true);
  await expect.poll(worker.output).toContain(`were not sent back: ${path}`);
  expect([read(workdir, "b.txt"), read(path)]).toEqual(["made\n", "made\n"]);
});
