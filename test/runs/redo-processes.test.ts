import { expect, test } from "vitest";
import { gitRepo } from "../support/files.ts";
import { latch, rookery, served } from "../support/hosts.ts";
import { filesIn, isolating } from "../support/landing.ts";
import { mockModel } from "../support/model.ts";
import { runScript } from "../support/scripts.ts";
import { needs, withSteps } from "../support/steps.ts";

test("a redo from the command line survives kill -9, and the undone tokens still count", async () => {
  const crashed = latch();
  const model = await mockModel(({ first }) => (first.startsWith("again") ? crashed : "ok"));
  const s = withSteps(await served(model.config));
  const step = (id, more) => ({ id, agent: "scout", task: id, ...more });
  const { id } = await s.run([step("a"), step("b", needs("a")), step("c", needs("b"))], {}, { budget: { tasks: 3 } });
  const before = await s.call("workflow.detail", { run_id: id });
  const cli = (...args) => rookery(["workflow", ...args], { home: s.home, cwd: s.workdir });
  expect((await cli("redo", id, "b", "--prompt", "again", "--budget", "4tasks")).stdout).toContain("is running");
  await expect.poll(() => model.requests.length).toBe(4);
  await s.crash(() => crashed.open("ok"));
  expect((await s.waitFor(id)).error).toContain("budget.tasks is 4");
  await cli("resume", id, "--budget", "5tasks");
  expect((await s.waitFor(id)).status).toBe("completed");
  expect(model.requests.map(({ first }) => /^\w+/.exec(first)[0])).toEqual(["a", "b", "c", "again", "again", "c"]);
  expect((await s.call("workflow.detail", { run_id: id })).output_tokens).toBeGreaterThan(before.output_tokens);
});

test("an isolated worker's undone change reaches neither its dependents nor the merge", async () => {
  const s = await isolating(gitRepo());
  const { run_id } = await runScript(
    s,
    `const sh = (line, label) => agent(line, { agent: "sh", label, isolation: "worktree", allowedTools: ["Bash"] });
     await sh("touch old.out", "build");
     await sh("ls *.out > seen", "look");`,
  );
  await s.call("workflow.redo", { run_id, node: "build", prompt: "ls > start; touch new.out" });
  expect((await s.call("workflow.wait", { run_id })).completed).toBe(2);
  const listed = (await s.call("worktree.list")).worktrees;
  expect(listed.map((row) => row.run_id).sort()).toEqual([run_id, run_id, undefined, undefined]);
  await s.call("worktree.diff", { task_id: run_id });
  expect((await s.call("worktree.merge", { task_ids: [run_id] })).ok).toBe(true);
  const files = filesIn(s.workdir);
  expect(Object.keys(files).filter((name) => name.endsWith(".out"))).toEqual(["new.out"]);
  expect(files.seen).toBe("new.out\n");
  expect(files.start).not.toContain("seen");
});

test("an isolated node of a graph starts again from its dependency's change alone", async () => {
  const s = await isolating(gitRepo());
  const node = (id, prompt_template, depends_on) => {
    return { id, subagent: "sh", node_summary: id, prompt_template, depends_on, isolation: "worktree" };
  };
  const { run_id } = await s.dag([node("a", "touch a.out", []), node("b", "touch old.out", ["a"])]);
  await s.call("workflow.redo", { run_id, node: "b", prompt: "ls *.out > seen" });
  await s.call("workflow.wait", { run_id });
  await s.call("worktree.merge", { task_ids: [run_id] });
  expect(filesIn(s.workdir)).toMatchObject({ "a.out": "", seen: "a.out\n" });
  expect(filesIn(s.workdir)).not.toHaveProperty(["old.out"]);
});
