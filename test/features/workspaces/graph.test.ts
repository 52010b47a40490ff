import { expect, test } from "vitest";
import { git, gitRepo, read, writeFiles } from "../../support/files.ts";
import { filesIn, isolating } from "../../support/landing.ts";

const node = (id, prompt_template, ...depends_on) => ({
  id,
  subagent: "once",
  prompt_template,
  depends_on,
  isolation: "worktree",
});

test("a node builds on its dependencies and resolves their conflict, and the run lands as one commit", async () => {
  const s = await isolating(writeFiles(gitRepo({ a: "a\n" }), { mine: "mine\n" }));
  const run = await s.dag([
    node("root", "echo root >a; echo 1 >r"),
    node("left", "cat r; echo left >a; echo 2 >r", "root"),
    node("right", "echo right >a", "root"),
    { id: "between", subagent: "sh", prompt_template: ":", depends_on: ["right"] },
    node("join", 'grep -c "<<<" a; cat r; echo "$0" | grep -o "conflict in [a-z]"; echo both >a', "left", "between"),
    node("test", "cat a", "join"),
    node("aside", "cat a >copy"),
  ]);
  const output = async (task_id) => (await s.wait({ task_id })).output;
  expect([await output("join"), await output("test")]).toEqual(["1\n2\nconflict in a\nok", "both\nok"]);
  expect((await s.diff({ task_id: "right" })).diff).toMatch(/-root\n\+right\n$/);
  const whole = { task_id: run.run_id };
  expect(run.branches[0]).toContain(`rookery merge ${run.run_id}`);
  await s.restart();
  const { worktree, snapshot } = await s.diff(whole);
  expect(worktree.files).toEqual(["a", "copy", "r"]);
  expect(await s.merge(whole, { snapshots: [snapshot] })).toMatchObject({ status: "merged", detail: undefined });
  expect(filesIn(s.workdir)).toEqual({ a: "both\n", copy: "a\n", r: "2\n", mine: "mine\n" });
  expect([git(s.workdir, "log", "--format=%s"), git(s.workdir, "branch")]).toEqual(["test\nStart\n", "* main\n"]);
  expect((await s.diff(whole)).worktree.files).toEqual(["a", "copy", "r"]);
});

test("ends of a run that conflict are handed back as one change, without a node that failed", async () => {
  const s = await isolating(writeFiles(gitRepo({ a: "a\n" }), { mine: "mine\n" }));
  const write = (text) => `echo 1 >${text}; if grep -q '<<<' a; then echo both >a; else echo ${text} >a; fi`;
  const run = await s.dag([node("x", write("x")), node("y", write("y")), node("bad", "echo 1 >bad; exit 1")]);
  const whole = { task_id: run.run_id };
  const { conflicts, resolving } = await s.merge(whole, { resolve: true });
  expect([conflicts, read(s.workdir, "a")]).toEqual([["a"], "a\n"]);
  await s.wait({ task_id: resolving });
  expect((await s.merge(whole)).status).toBe("merged");
  expect(filesIn(s.workdir)).toEqual({ a: "both\n", x: "1\n", y: "1\n", mine: "mine\n" });
  expect(git(s.workdir, "status", "--short")).toBe("?? mine\n");
  await s.call("worktree.discard", { task_ids: [run.run_id] });
  expect(git(s.workdir, "branch")).toBe("* main\n");
});
