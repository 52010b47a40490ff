import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { git, gitRepo, read, tempDir, writeFiles } from "../../support/files.ts";
import { embedded, fn, latch, rookery, scripted, served } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";

const isolated = { isolation: "worktree", wait: true };
const writer = fn(
  "writer",
  ({ prompt, workdir }) => {
    const [file, content] = prompt.split("=");
    if (content) writeFiles(workdir, { [file]: `${content}\n` });
    return workdir;
  },
  { readOnly: false },
);
const start = (workdir = gitRepo(), agents = [writer]) => embedded({ agents }, { workdir });
const merge = (s, ...tasks) => s.call("worktree.merge", { task_ids: tasks.map(({ task_id }) => task_id) });
const notices = (events) => events.flatMap(({ type, payload }) => (type === "notice" ? payload.text : []));

test("eight isolated nodes each get a worktree, and merge back after a restart", async () => {
  const s = await start();
  const ids = [..."abcdefgh"];
  const run = await s.dag(
    ids.map((id) => ({ id, subagent: "writer", prompt_template: `${id} é.txt=${id}`, isolation: "worktree" })),
  );
  expect(new Set([s.workdir, ...run.terminal_outputs.map(({ text }) => text)]).size).toBe(9);
  expect(run.branches).toHaveLength(8);
  expect(git(s.workdir, "status", "--porcelain")).toBe("");
  await s.restart();
  const { worktrees } = await s.call("worktree.list");
  expect(worktrees.flatMap(({ files }) => files).sort()).toEqual(ids.map((id) => `${id} é.txt`));
  expect((await s.call("worktree.diff", { task_id: "c" })).diff).toContain("+c\n");
  expect((await merge(s, ...worktrees)).ok).toBe(true);
  expect(ids.map((id) => read(s.workdir, `${id} é.txt`).trim())).toEqual(ids);
  expect(git(s.workdir, "branch", "--format=%(refname:short)")).toBe("main\n");
  expect(worktrees.filter(({ path }) => existsSync(path))).toEqual([]);
});

test("a merge stops at a conflict and leaves the user's own changes as they were", async () => {
  const s = await start();
  const tasks = [];
  for (const prompt of ["README.md=one", "README.md=two", "other=three", "src/api.js=four"])
    tasks.push(await s.spawn("writer", prompt, isolated));
  writeFiles(s.workdir, { "src/api.js": "mine\n" });
  expect(read(tasks[0].worktree.diff_file)).toContain("+one");
  expect(await merge(s, ...tasks)).toMatchObject({
    ok: false,
    results: [{ status: "merged" }, { status: "conflict", conflicts: ["README.md"] }],
  });
  expect((await merge(s, tasks[3])).results).toMatchObject([
    { status: "refused", detail: expect.stringContaining("src/api.js") },
  ]);
  expect([read(s.workdir, "README.md"), read(s.workdir, "src/api.js")]).toEqual(["one\n", "mine\n"]);
  expect(git(s.workdir, "status", "--porcelain")).toBe(" M src/api.js\n");
  expect(read(tasks[1].worktree.path, "README.md")).toBe("two\n");
});

test("a worktree is removed only when it is known to be unchanged", async () => {
  const breaker = fn("breaker", ({ workdir }) => writeFiles(workdir, { work: "kept", ".git": "gitdir: /nowhere" }));
  const s = await start(gitRepo({ ".gitignore": "out\n" }), [writer, breaker]);
  const events = await s.events();
  const idle = await s.spawn("writer", "nothing", isolated);
  expect([idle.worktree.state, existsSync(idle.worktree.path)]).toEqual(["unchanged", false]);
  expect(read((await s.spawn("writer", "out=ignored", isolated)).worktree.path, "out")).toBe("ignored\n");
  const { worktree } = await s.spawn("breaker", "go", isolated);
  expect(read(worktree.path, "work")).toBe("kept");
  await expect
    .poll(() => notices(events))
    .toEqual([expect.stringMatching(/is kept.*\/out$/), expect.stringContaining(`${worktree.path} is kept`)]);
});

test("with no repository the task fails and touches nothing; in a subdirectory it works in the same one", async () => {
  const bare = await start(tempDir());
  expect(await bare.spawn("writer", "a=1", isolated)).toMatchObject({
    status: "failed",
    error: expect.stringContaining("not a git repository"),
  });
  expect(existsSync(join(bare.workdir, "a"))).toBe(false);
  const repository = gitRepo();
  mkdirSync(join(repository, ".git/hooks"), { recursive: true });
  writeFileSync(join(repository, ".git/hooks/pre-commit"), "#!/bin/sh\nexit 1\n", { mode: 0o755 });
  const s = await start(join(repository, "src"));
  expect((await s.spawn("writer", "a=1", isolated)).worktree.files).toEqual(["src/a"]);
});

test("follow-ups and children stay in the worktree, which comes back if it was deleted", async () => {
  const model = await mockModel(({ last, afterTool }) => {
    if (afterTool) return "done";
    if (last === "delegate") return uses("spawn", { subagent: "general", prompt_template: "child", wait: true });
    return uses("write_file", { path: last, content: last });
  });
  const s = await embedded(model.config, { workdir: gitRepo(), session: { permissions: "edit" } });
  const first = await s.spawn("general", "delegate", { ...isolated, instance: "w" });
  rmSync(first.worktree.path, { recursive: true });
  const second = await s.say({ agent: "general", handle: "w" }, "more");
  expect(second.worktree).toMatchObject({ branch: first.worktree.branch, files: ["child", "more"] });
  expect(git(s.workdir, "status", "--porcelain")).toBe("");
  await merge(s, second);
  expect((await s.say({ agent: "general", handle: "w" }, "last")).worktree.files).toEqual(["last"]);
  expect(existsSync(join(s.workdir, "last"))).toBe(false);
});

test("two running tasks that change one file get a notice, and tasks in turn don't", async () => {
  const released = latch();
  const model = await mockModel(({ afterTool, first }) =>
    afterTool ? released.then(() => "done") : uses("write_file", { path: "same.txt", content: first }),
  );
  const s = await embedded(model.config, { session: { permissions: "edit" } });
  const events = await s.events();
  const one = await s.spawn("general", "one");
  await expect.poll(() => existsSync(join(s.workdir, "same.txt"))).toBe(true);
  const two = await s.spawn("general", "two");
  await expect.poll(() => notices(events)).toEqual([expect.stringContaining("both changing same.txt")]);
  released.open();
  await Promise.all([s.wait(one), s.wait(two)]);
  await s.spawn("general", "three", { wait: true });
  expect(notices(events)).toHaveLength(1);
});

test("rookery spawn --worktree, then rookery merge", async () => {
  const agents = [scripted("acp", [], { readOnly: false })];
  const s = await served({ agents }, { workdir: gitRepo(), session: { permissions: "edit" } });
  const run = (...args) => rookery(args, { home: s.home, cwd: s.workdir });
  const [, id] = /rookery merge (\S+)/.exec((await run("spawn", "acp", "--worktree", "write new.txt")).stderr);
  expect((await run("merge")).stdout).toMatch(new RegExp(`${id} +1 file changed`));
  expect((await run("merge", "--diff", id)).stdout).toContain("+line");
  expect(await run("merge", id)).toMatchObject({ code: 0, stdout: expect.stringContaining(`Merged ${id} as `) });
  expect(read(s.workdir, "new.txt")).toBe("line\n");
});
