import { existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { git, gitRepo, read, writeFiles } from "../../support/files.ts";
import { isAlive, rookery, served } from "../../support/hosts.ts";
import { commit, filesIn, isolating, stateOf, trippableGit } from "../../support/landing.ts";

const refused = (cause) => ({ status: "refused", detail: expect.stringContaining(cause) });

async function expectRefusal(s, task, cause, more = {}) {
  const before = stateOf(s.workdir);
  expect(await s.merge(task, more)).toMatchObject(refused(cause));
  expect(stateOf(s.workdir)).toEqual(before);
}

test.each([{ "data/big.csv": "precious" }, {}])("a link never replaces an ignored folder with %j", async (files) => {
  const s = await isolating(writeFiles(gitRepo({ ".gitignore": "data/\n" }), files));
  mkdirSync(join(s.workdir, "data"), { recursive: true });
  const task = await s.work(`/bin/ln -s ${s.workdir}/data data; echo b >b.txt`);
  commit(s.workdir, { other: "x" });
  await expectRefusal(s, task, ": data.");
});

test("ignored, staged and overlooked files of the user's are not overwritten", async () => {
  const s = await isolating(gitRepo({ ".gitignore": ".env\n", a: "a\n", b: "b\n" }));
  const task = await s.work("echo 1 >.env; git add -f .env; echo 1 >a; echo 1 >b");
  git(writeFiles(s.workdir, { a: "staged\n" }), "add", "a");
  git(s.workdir, "update-index", "--assume-unchanged", "b");
  writeFiles(s.workdir, { ".env": "mine", a: "a\n", b: "hidden\n" });
  await expectRefusal(s, task, "b, .env, a.");
});

test("ignored results outlive a merge, with their path said, and a follow-up finds them", async () => {
  const s = await isolating(gitRepo({ ".gitignore": "results/\n" }));
  const task = await s.work("echo b >b.txt; mkdir results; echo 1,2 >results/table.csv", { instance: "w" });
  const { path } = task.worktree;
  expect(await s.merge(task)).toMatchObject({ status: "merged", detail: expect.stringContaining(`${path}/results/`) });
  expect([read(s.workdir, "b.txt"), read(path, "results/table.csv")]).toEqual(["b\n", "1,2\n"]);
  await expect(s.call("session.delete")).rejects.toThrow(`${path}/results/`);
  commit(s.workdir, { later: "later\n" });
  const next = await s.say({ agent: "sh", handle: "w" }, "cat later results/table.csv; echo c >c");
  expect(next).toMatchObject({ output: "later\n1,2\nok", worktree: { files: ["c"] } });
});

test("submodules are there for the agent, and work inside one is kept", async () => {
  const repository = gitRepo();
  git(repository, "clone", "-q", gitRepo({ "lib.c": "lib\n" }), "vendor");
  git(repository, "add", "vendor");
  commit(repository, { ".gitmodules": '[submodule "vendor"]\n\tpath = vendor\n\turl = ../vendor\n' });
  const s = await isolating(repository);
  const reader = await s.work("cat vendor/lib.c");
  expect([reader.output, reader.worktree.state]).toEqual(["lib\nok", "unchanged"]);

  const { worktree } = await s.work("echo fix >vendor/fix.c");
  expect(worktree).toMatchObject({ state: "open", problem: expect.stringContaining("vendor/fix.c") });
  const editor = await s.work("echo edit >vendor/lib.c; echo b >b");
  expect((await s.merge(editor)).detail).toContain(`${editor.worktree.path}/vendor/lib.c`);
  expect(read(editor.worktree.path, "vendor/lib.c")).toBe("edit\n");
  await expectRefusal(s, await s.work("cd vendor; echo new >lib.c; git commit -qam New"), "a repository of its own");

  rmSync(join(repository, "vendor"), { recursive: true });
  mkdirSync(join(repository, "vendor"));
  expect(read((await s.work("echo fix >vendor/fix.c")).worktree.path, "vendor/fix.c")).toBe("fix\n");
});

test.each(["restart", "crash"])("a checkout that a %s cuts off is made again, and its git is ended", async (how) => {
  const trip = trippableGit();
  const s = await isolating(gitRepo({ a: "a\n", b: "b\n" }), {
    env: trip.env,
    ...(how === "crash" && { host: served }),
  });
  trip.set("* reset *", 'echo half >"$2/a"; sleep 600');
  const task = await s.work("cat a b; echo c >c", { wait: false });
  await expect.poll(trip.pids).toHaveLength(1);
  await s[how](trip.clear);
  expect(await s.wait(task)).toMatchObject({ status: "completed", output: "a\nb\nok", worktree: { files: ["c"] } });
  expect(trip.pids().filter(isAlive)).toEqual([]);
});

test("cancelling does not wait for checkouts, and leaves none behind", async () => {
  const trip = trippableGit();
  const s = await isolating(gitRepo(), { env: trip.env });
  trip.set("* reset *", "sleep 600");
  const tasks = await Promise.all(Array.from({ length: 16 }, () => s.work("echo a >a", { wait: false })));
  await expect.poll(() => trip.pids().length).toBeGreaterThan(0);
  await s.call("subagent.cancel_session");
  expect((await Promise.all(tasks.map(s.wait))).map(({ status }) => status)).toEqual(Array(16).fill("cancelled"));
  expect([trip.pids().filter(isAlive), filesIn(join(s.home, "worktrees"))]).toEqual([[], {}]);
  expect(git(s.workdir, "branch")).toBe("* main\n");
});

test.each([
  ["", "A merge is under way"],
  ["git commit -qam Merge", "conflict markers in a"],
])("conflict markers never land (%s)", async (then, cause) => {
  const s = await isolating(gitRepo({ a: "a\n" }));
  const main = `echo main >${s.workdir}/a; git -C ${s.workdir} commit -qam Main`;
  await expectRefusal(
    s,
    await s.work(`${main}; echo agent >a; git commit -qam A; git merge main || :; ${then}`),
    cause,
  );
});

test("a task begun on another branch lands without that branch's commits", async () => {
  const repository = gitRepo();
  git(repository, "switch", "-qc", "wip");
  commit(repository, { "wip.txt": "wip\n" });
  const s = await isolating(repository);
  const task = await s.work("echo b >b");
  git(repository, "switch", "-q", "main");
  expect((await s.merge(task)).status).toBe("merged");
  expect(git(repository, "diff", "--name-only", "wip^", "HEAD")).toBe("b\n");
  git(repository, "merge", "-q", "--no-edit", "wip");
  expect(read(repository, "wip.txt")).toBe("wip\n");
});

test("only the snapshot that was shown lands", async () => {
  const s = await isolating(gitRepo(), { host: served });
  const run = (...args) => rookery(["merge", task.task_id, ...args], { home: s.home, cwd: s.workdir });
  const task = await s.work("echo b >b");
  const first = await s.diff(task);
  writeFiles(task.worktree.path, { later: "later\n" });
  await expectRefusal(s, task, "not those that were shown");
  const { stdout, stderr } = await run("--diff");
  expect(stdout).toContain("+later");
  await expectRefusal(s, task, "not those that were shown", { snapshots: [first.snapshot] });
  expect((await run(...stderr.trim().split(" ").slice(-2))).code).toBe(0);
  expect(read(s.workdir, "later")).toBe("later\n");
  expect((await s.diff(task)).diff).toBe(stdout);
});

test("commits that the agent takes in from main are not its work", async () => {
  const s = await isolating();
  const main = `(cd ${s.workdir}; echo m >m; git add m; git commit -qm Main)`;
  const task = await s.work(`${main}; echo b >b; git add b; git commit -qm B; git merge -q --no-edit main`);
  expect(task.worktree.files).toEqual(["b"]);
  expect((await s.diff(task)).diff).not.toContain("+m");
  expect((await s.merge(task)).status).toBe("merged");
});

test("nothing lands in the middle of a rebase", async () => {
  const s = await isolating();
  const task = await s.work("echo b >b");
  commit(s.workdir, { c: "c" });
  expect(() => git(s.workdir, "rebase", "--exec", "exit 1", "HEAD^")).toThrow();
  await expectRefusal(s, task, "A rebase is under way");
  git(s.workdir, "rebase", "--abort");
  expect((await s.merge(task)).status).toBe("merged");
});

test("a stale index.lock is named, and hides no change", async () => {
  const s = await isolating(gitRepo(), { host: served });
  const run = (...args) => rookery([...args, "--session", s.id], { home: s.home, cwd: s.workdir });
  const spawned = await run("spawn", "sh", "--worktree", 'echo b >b; touch "$(git rev-parse --git-dir)/index.lock"');
  expect(spawned.stderr).toMatch(/index\.lock.*1 file changed/s);
  expect(await run("merge")).toMatchObject({
    stdout: expect.stringContaining("1 file changed"),
    stderr: expect.stringContaining("index.lock"),
  });
  const [task] = (await s.call("worktree.list")).worktrees;
  expect([(await s.merge(task)).status, read(s.workdir, "b")]).toEqual(["merged", "b\n"]);
});

test("a kill between the files and HEAD is undone by the next host, but for what the user has edited since", async () => {
  const trip = trippableGit();
  const s = await isolating(gitRepo({ a: "a\n", "d/b": "b\n", e: "e\n" }), { env: trip.env, host: served });
  const task = await s.work("echo 1 >a; rm -r d; echo 1 >d; mkdir n; echo 1 >n/c; echo 1 >e");
  const before = stateOf(s.workdir);
  trip.set("* update-ref -m *", "sleep 600");
  const merging = s.merge(task).catch(() => {});
  await expect.poll(trip.pids).toHaveLength(1);
  await s.crash(() => trip.clear(writeFiles(s.workdir, { e: "mine\n" })));
  await merging;
  await expect.poll(() => existsSync(join(s.workdir, ".rookery-landing"))).toBe(false);
  expect(stateOf(s.workdir)).toEqual({ ...before, files: { ...before.files, e: "mine\n" } });
  git(s.workdir, "checkout", "e");
  expect((await s.merge(task)).status).toBe("merged");
  expect(filesIn(s.workdir)).toEqual({ a: "1\n", d: "1\n", "n/c": "1\n", e: "1\n" });
});

test("a kill while the files move leaves all of the change or none", async () => {
  const names = Array.from({ length: 600 }, (_, i) => `d${i % 20}/${i}`);
  const s = await isolating(gitRepo(Object.fromEntries(names.map((name) => [name, "old\n"]))), { host: served });
  const task = await s.work('for file in */*; do echo new >"$file"; done');
  const { head } = stateOf(s.workdir);
  const staging = join(s.workdir, ".rookery-landing");
  let answered = false;
  const merging = s
    .merge(task)
    .catch(() => {})
    .finally(() => {
      answered = true;
    });
  while (!answered && !existsSync(join(staging, "old"))) await setImmediate();
  await s.crash();
  await merging;
  await expect.poll(() => existsSync(staging)).toBe(false);
  const after = stateOf(s.workdir);
  expect(Object.values(after.files)).toEqual(names.map(() => (after.head === head ? "old\n" : "new\n")));
  expect(git(s.workdir, "status", "--short")).toBe("");
});

test("a change can't put files where a merge keeps its own", async () => {
  const s = await isolating();
  await expectRefusal(s, await s.work("mkdir .rookery-landing; echo 1 >.rookery-landing/a"), ".rookery-landing");
});

test("a merge that git fails in its last step changes nothing", async () => {
  const s = await isolating();
  const task = await s.work("echo 1 >README.md; rm -r src");
  writeFiles(s.workdir, { ".git/refs/heads/main.lock": "" });
  await expectRefusal(s, task, "main.lock");
});

test("a merge driver can't drop the change, and a filter can't lose what the agent wrote", async () => {
  const repository = gitRepo({ ".gitattributes": "a merge=ours\n*.nb filter=strip\n", a: "a\n" });
  git(repository, "config", "merge.ours.driver", ":");
  git(repository, "config", "filter.strip.clean", "grep -v output");
  const s = await isolating(repository);
  const task = await s.work("echo agent >a");
  commit(repository, { a: "user\n" });
  expect(await s.merge(task)).toMatchObject({ status: "conflict", conflicts: ["a"] });
  const notebook = await s.work("echo code >x.nb; echo output >>x.nb");
  expect((await s.merge(notebook)).detail).toContain(`${notebook.worktree.path}/x.nb`);
  writeFiles(repository, { "x.nb": "code\noutput of mine\n" });
  await expectRefusal(s, await s.work("echo more >>x.nb"), "x.nb");
});

test("modes, names that are not UTF-8, and a sparse checkout's absent files come through", async () => {
  const repository = gitRepo({ "in/a": "a\n", "out/b": "b\n", run: "x" });
  git(repository, "sparse-checkout", "set", "in");
  const s = await isolating(repository);
  const task = await s.work(`/bin/chmod +x run; echo 1 >"in/$(printf 'caf\\351')"`);
  expect(task.worktree.files).toHaveLength(2);
  expect(await s.merge(task)).toMatchObject({ status: "merged", detail: undefined });
  expect([statSync(join(repository, "run")).mode & 0o100, git(repository, "status", "--short")]).toEqual([0o100, ""]);
  expect(git(repository, "ls-files")).toBe('in/a\n"in/caf\\351"\nout/b\nrun\n');
});

test("an agent that leaves its branch moves none of the user's, and loses no commit", async () => {
  const repository = gitRepo();
  git(repository, "branch", "wip");
  const s = await isolating(repository);
  const task = await s.work("echo 1 >first; git add first; git commit -qm First; git switch -q wip; echo 2 >second");
  expect((await s.merge(task)).status).toBe("merged");
  expect(git(repository, "log", "--format=%s", "wip")).toBe("Start\n");
  expect(git(repository, "log", "--format=%s", "--branches")).toContain("First");
});

test("a worktree whose entry names no snapshot merges", async () => {
  const s = await isolating();
  const task = await s.work("echo b >b");
  const journal = join(s.home, "sessions", s.id, "journal.jsonl");
  await s.restart(() => writeFileSync(journal, read(journal).replace(/,"(snapshot|problem)":"\w*"/g, "")));
  expect([(await s.merge(task)).status, read(s.workdir, "b")]).toEqual(["merged", "b\n"]);
});
