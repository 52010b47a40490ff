import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { echo, embedded, fn, scripted } from "../support/hosts.ts";

const nodesOn = (subagent, count) =>
  Array.from({ length: count }, (_, i) => ({ id: `n${i}`, subagent, prompt_template: "go" }));

test("a DAG with more nodes than its own or its session's budget has left is refused before any starts", async () => {
  const s = await embedded({ agents: [echo] }, { session: { budget: { tasks: 4 } } });
  await s.spawn("echo", "first", { wait: true });
  await expect(s.dag(nodesOn("echo", 4))).rejects.toThrow(
    "session's budget is too small: budget.tasks is 4 (1 used, 4 more wanted)",
  );
  await expect(s.dag(nodesOn("echo", 3), { budget: { tasks: 2 } })).rejects.toThrow("run's budget is too small");
  expect((await s.call("subagent.list")).items).toHaveLength(1);
  expect((await s.dag(nodesOn("echo", 3))).status).toBe("completed");
});

test("tasks that work side by side share budget.seconds, and it stays spent after a restart", async () => {
  // Each would fit in the budget alone.
  const slow = fn("slow", ({ signal }) => sleep(4000, "done", { signal }));
  const s = await embedded({ agents: [slow] }, { session: { budget: { seconds: 5 } } });
  expect((await s.dag(nodesOn("slow", 20))).status).toBe("failed");
  for (const task_id of ["n0", "n15", "n19"]) expect((await s.wait({ task_id })).error).toContain("budget.seconds");
  await s.restart();
  await expect(s.spawn("slow", "more")).rejects.toThrow("budget.seconds is 5");
});

test("waiting for the user is not working time", async () => {
  const s = await embedded({ agents: [scripted("acp", [], { readOnly: false })] });
  const one = { agent: "acp", handle: "one" };
  const start = performance.now();
  const turn = await s.send(one, `write ${s.workdir}/file`);
  const [{ approval_id }] = await s.approvals();
  await sleep(300);
  await s.call("approval.respond", { approval_id, choice: "allow" });
  await s.wait(turn);
  await s.call("session.configure", { budget: { seconds: (performance.now() - start - 290) / 1000 } });
  await expect(s.send(one, "more")).resolves.toBeDefined();
});
