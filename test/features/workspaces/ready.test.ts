import { existsSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { git, gitRepo, read, tempDir, writeFiles } from "../../support/files.ts";
import { embedded } from "../../support/hosts.ts";
import { trippableGit } from "../../support/landing.ts";
import { mockModel, uses } from "../../support/model.ts";

const shell = { name: "sh", kind: "cli", command: "sh", args: ["-ec", "{prompt}"] };
const COMMIT = "git -c user.name=A -c user.email=a@example.com";

async function start(files = {}, config = {}) {
  const workdir = gitRepo({ ".gitignore": "node_modules/\n.env*\nlocal/\nout/\n", "package.json": "{}", ...files });
  const s = await embedded({ agents: [shell], ...config }, { workdir, session: { permissions: "full" } });
  const run = (script, more = {}) =>
    s.spawn("sh", `${script}\necho ok`, { isolation: "worktree", wait: true, ...more });
  return { ...s, run };
}

test("a worktree starts from what the user sees, and none of that is the task's", async () => {
  const s = await start({ a: "old\n", gone: "x" });
  writeFiles(s.workdir, { a: "mine\n", fresh: "untracked\n" });
  git(s.workdir, "rm", "-q", "gone");
  const status = git(s.workdir, "status", "--porcelain");
  const idle = await s.run("cat a fresh; test ! -e gone");
  expect([idle.output, idle.worktree.state]).toEqual(["mine\nuntracked\nok", "unchanged"]);
  expect(git(s.workdir, "branch", "--format=%(refname:short)")).toBe("main\n");
  for (const rewrite of ["", "git reset -q HEAD^", `git add own; ${COMMIT} commit -q --amend --no-edit`])
    expect((await s.run(`echo 1 > own; ${rewrite}`)).worktree.files).toEqual(["own"]);
  const task = await s.run("echo 1 > own");
  expect((await s.call("worktree.merge", { task_ids: [task.task_id] })).ok).toBe(true);
  expect(git(s.workdir, "log", "--format=", "--name-only", "-1")).toBe("own\n");
  expect(git(s.workdir, "status", "--porcelain")).toBe(status);
});

test("`from` starts elsewhere, and a .env that is not ignored there is not committed", async () => {
  const s = await start({ ".gitignore": "", a: "first\n" });
  git(s.workdir, "tag", "first");
  writeFiles(s.workdir, { ".gitignore": ".env", ".env": "A=1", a: "second\n" });
  const task = await s.run("cat a; test -s .env; echo 1 > own", { from: "first", isolation: undefined });
  expect([task.output, task.worktree.files]).toEqual(["first\nok", ["own"]]);
  expect((await s.run(":", { from: "frist" })).error).toContain('"frist": there is no such branch');
});

test("ignored files are copied, and no write to a copy reaches an original", async () => {
  const s = await start({ ".worktreeinclude": "local/*.db\r\n", "packages/own/index.js": "own" });
  const outside = tempDir({ "linked/cli.js": "linked", env: "A=1", "modules/dep": "dep" });
  const originals = { "node_modules/dep/index.js": "dep", ".env": "B=2", "local/a.db": "db" };
  writeFiles(s.workdir, { ...originals, "local/notes": "x", "out/x": "x", "node_modules/.bin/x": "" });
  const links = {
    "node_modules/relative": "../packages/own",
    "node_modules/absolute": join(s.workdir, "packages/own"),
    "node_modules/linked": join(outside, "linked"),
    "node_modules/.bin/linked": "../linked/cli.js",
    "node_modules/dangling": join(outside, "nothing"),
    "node_modules/circle": "circle",
    "packages/own/node_modules": join(outside, "modules"),
    ".env.local": join(outside, "env"),
  };
  for (const [path, target] of Object.entries(links)) symlinkSync(target, join(s.workdir, path));
  const written = [
    ...Object.keys(originals),
    ...["relative/index.js", "absolute/index.js", ".bin/linked", "dangling"].map((path) => `node_modules/${path}`),
    "packages/own/node_modules/dep",
    ".env.local",
  ];
  const { output, worktree } = await s.run(
    `test ! -e out -a ! -e local/notes; for f in ${written.join(" ")}; do echo + >> $f; done`,
  );
  expect([output, worktree.files]).toEqual(["ok", ["packages/own/index.js"]]);
  expect(
    ["packages/own/index.js", "node_modules/linked/cli.js", ".env.local", "local/a.db"].map((path) =>
      read(worktree.path, path),
    ),
  ).toEqual(["own+\n+\n", "linked+\n", "A=1+\n", "db+\n"]);
  for (const [path, text] of Object.entries({ ...originals, "packages/own/index.js": "own" }))
    expect(read(s.workdir, path)).toBe(text);
  expect(["linked/cli.js", "env", "modules/dep"].map((path) => read(outside, path))).toEqual(["linked", "A=1", "dep"]);
  expect(existsSync(join(outside, "nothing"))).toBe(false);
});

test("unchanged copies and installed packages are nothing to lose, but an edited copy is", async () => {
  const s = await start();
  writeFiles(s.workdir, { ".env": "A=1", "node_modules/dep/index.js": "dep" });
  const idle = await s.run("echo 1 > node_modules/installed");
  expect([idle.worktree.state, readdirSync(join(s.home, "worktrees"))]).toEqual(["unchanged", []]);
  const { worktree } = await s.run("printf A=2 > .env");
  expect(worktree.problem).toMatch(/not committed: \S+\/\.env$/);
});

test("a merge's check has the copies too", async () => {
  const s = await start();
  writeFiles(s.workdir, { ".env": "A=1", "node_modules/dep": "dep" });
  const { task_id } = await s.run("echo 1 > own");
  const { results } = await s.call("worktree.merge", { task_ids: [task_id], check: "cat .env node_modules/dep own" });
  expect(results).toMatchObject([{ status: "merged", check: { output: "A=1dep1" } }]);
});

test("the set-up command runs first, with the worktree's own PORT, and its failure is shown", async () => {
  const worktreeSetup = "cat .env && mkdir out && echo $PORT > out/port && echo 1 > generated";
  const s = await start({}, { worktreeSetup });
  expect((await s.run(":")).error).toMatch(/set-up command .* failed:\n.*\.env/);
  expect([readdirSync(join(s.home, "worktrees")), git(s.workdir, "branch")]).toEqual([[], "* main\n"]);
  writeFiles(s.workdir, { ".env": "A=1" });
  const tasks = await Promise.all([1, 2].map(() => s.run('test "$(cat out/port)" = "$PORT"; cat generated out/port')));
  expect(new Set(tasks.map(({ output }) => /^1\n(\d+)\nok$/.exec(output)[1])).size).toBe(2);
  expect(tasks.map(({ worktree }) => worktree.state)).toEqual(["unchanged", "unchanged"]);
});

test("a set-up command that a restart cuts off runs again, in a clean worktree", async () => {
  const mark = join(tempDir(), "began");
  const worktreeSetup = `echo + >> log; [ -e ${mark} ] || { touch ${mark}; sleep 600; }; touch done`;
  const s = await start({}, { worktreeSetup });
  const task = await s.run("cat log done", { wait: false });
  await expect.poll(() => existsSync(mark)).toBe(true);
  await s.restart();
  expect(await s.wait(task)).toMatchObject({ output: "+\nok", worktree: { state: "unchanged" } });
});

test("a cancel ends the copying, and leaves nothing behind", async () => {
  const trip = trippableGit();
  trip.set("* check-ignore *", "sleep 600");
  const model = await mockModel(() => uses("read_file", { path: ".env" }));
  const workdir = writeFiles(gitRepo({ ".gitignore": ".env" }), { ".env": "A=1" });
  const s = await embedded(model.config, { workdir, env: trip.env });
  const task = await s.spawn("general", "Look", { isolation: "worktree" });
  await expect.poll(() => trip.pids().length + model.requests.length).toBe(2);
  await s.call("subagent.cancel_session");
  expect((await s.wait(task)).status).toBe("cancelled");
  expect(readdirSync(join(s.home, "worktrees"))).toEqual([]);
});

test("the first model call doesn't wait for the copies, and the first tool does", async () => {
  const trip = trippableGit();
  const go = join(tempDir(), "go");
  trip.set("* check-ignore *", `while [ ! -e ${go} ]; do sleep 0.02; done`);
  const model = await mockModel(() => {
    if (existsSync(go)) return "Done.";
    writeFileSync(go, "");
    return uses("read_file", { path: "node_modules/dep.js" });
  });
  const workdir = writeFiles(gitRepo({ ".gitignore": "node_modules" }), { "node_modules/dep.js": "installed" });
  const s = await embedded(model.config, { workdir, env: trip.env });
  await s.call("subagents.instance.create", { agent: "general", handle: "a", isolation: "worktree" });
  expect((await s.say({ agent: "general", handle: "a" }, "Look")).worktree.state).toBe("unchanged");
  expect(trip.pids()).toHaveLength(1);
  expect(JSON.stringify(model.requests[1].body.messages.at(-1))).toContain("installed");
});

test("with no repository or no commit, the error says what to do", async () => {
  const s = await embedded({ agents: [shell] }, { session: { permissions: "full" } });
  const error = async () => (await s.spawn("sh", "echo", { isolation: "worktree", wait: true })).error;
  expect(await error()).toContain("Run `git init`");
  git(s.workdir, "init", "-q");
  expect(await error()).toContain("git commit");
});
