import { existsSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SYSTEM_CLOCK } from "../../src/lib/timers.ts";
import { git, gitRepo, read, tempDir, writeFiles } from "../support/files.ts";
import { echo, embedded, fn, rookery, sessionApi } from "../support/hosts.ts";
import { never } from "../support/model.ts";

const DAY = 86_400;
const writer = fn("writer", ({ prompt, workdir }) => writeFiles(workdir, { [prompt]: "new\n" }), { readOnly: false });

test("gc deletes old sessions, and spares unfinished work, schedules, watchers and unmerged branches", async () => {
  let days = -40;
  const clock = { ...SYSTEM_CLOCK, now: () => Date.now() + days * DAY * 1000 };
  const s = await embedded(
    { agents: [echo, writer, fn("stuck", never, { readOnly: false })] },
    { clock, workdir: gitRepo() },
  );
  const { workdir, home } = s;
  const call = (method, params) => s.host().call(method, params);
  const session = async (title) => sessionApi(call, (await call("session.create", { workdir, title })).session_id);
  const branched = async (title) =>
    (await (await session(title)).spawn("writer", title, { isolation: "worktree", wait: true })).worktree;

  const outside = tempDir({ "precious.txt": "x" });
  symlinkSync(outside, join((await s.spawn("echo", "x", { wait: true })).record_dir, "link"));
  await s.call("session.configure", { title: "plain" });
  await (await session("interrupted")).spawn("stuck", "x");
  await (await session("scheduled")).call("tools.create_automation", {
    name: "daily",
    prompt: "x",
    agent: "echo",
    every: "300d",
  });
  const [watched, newer] = [await session("watched"), await session("newer")];
  const [unmerged, merged, edited, dropped, dirless] = [
    await branched("unmerged"),
    await branched("merged"),
    await branched("edited"),
    await branched("dropped"),
    await branched("dirless"),
  ];
  git(workdir, "merge", "--no-edit", merged.branch, edited.branch);
  writeFiles(edited.path, { "later.txt": "by hand" });
  git(workdir, "worktree", "remove", dropped.path);
  git(workdir, "branch", "-D", dropped.branch);
  rmSync(dirless.path, { recursive: true });
  const journal = join(home, "sessions", newer.id, "journal.jsonl");
  await s.restart(() => writeFileSync(journal, read(journal).replace('"format":1', '"format":99')));
  await watched.call("turn.subscribe");
  days = -1;
  await session("recent");
  days = 0;

  const titles = (rows) => rows.map(({ title }) => title).sort();
  const sizes = await s.call("storage.sizes");
  const planned = await s.call("storage.gc", { older_than_seconds: 30 * DAY, dry_run: true });
  expect(titles(planned.deleted)).toEqual(["dropped", "merged", "plain"]);
  expect(Object.fromEntries(planned.kept.map(({ title, reason }) => [title, reason]))).toEqual({
    interrupted: expect.stringContaining("is interrupted"),
    scheduled: expect.stringContaining("a schedule"),
    watched: "A client is watching it.",
    newer: expect.stringContaining("Upgrade Rookery"),
    unmerged: expect.stringContaining(`${unmerged.branch} is not merged`),
    dirless: expect.stringContaining(`${dirless.branch} is not merged`),
    edited: expect.stringContaining("not committed"),
  });
  expect([existsSync(merged.path), (await s.call("storage.sizes")).sessions]).toEqual([true, 11]);

  expect(await s.call("storage.gc", { older_than_seconds: 30 * DAY })).toEqual(planned);
  const after = await s.call("storage.sizes");
  expect(after.sessions).toBe(8);
  expect(sizes.bytes - after.bytes).toBeGreaterThan(planned.bytes / 2);
  expect(
    readdirSync(join(home, "worktrees"))
      .map((name) => join(home, "worktrees", name))
      .sort(),
  ).toEqual([unmerged.path, edited.path].sort());
  expect(git(workdir, "branch", "--format=%(refname:short)").trim().split("\n").sort()).toEqual(
    ["main", unmerged.branch, edited.branch, dirless.branch].sort(),
  );
  expect(read(outside, "precious.txt")).toBe("x");
  await s.restart();
  expect(titles((await call("session.list", {})).sessions)).toEqual([...titles(planned.kept), "recent"].sort());
});

test("the command needs an age, and doctor shows sizes", async () => {
  const s = await embedded({}, { listen: { port: 0 }, session: { title: "Old work" } });
  // A client that has left no longer watches, though nothing has happened since.
  const { subscription_id } = await s.call("turn.subscribe");
  await new Promise(setImmediate);
  await s.call("turn.unsubscribe", { subscription_id });
  const run = (...args) => rookery(args, { home: s.home, cwd: s.workdir });
  const [bare, unitless, dry, doctor] = await Promise.all([
    run("gc"),
    run("gc", "--older-than", "30"),
    run("gc", "--older-than", "0s", "--dry-run"),
    run("doctor"),
  ]);
  expect([bare.code, unitless.code]).toEqual([2, 2]);
  expect(dry.stdout).toMatch(/Old work\nWould delete 1 session, [\d.]+ k?B\.\n$/);
  expect(doctor.stdout).toMatch(/On disk: [\d.]+ kB \(.*\), 1 session\./);
  expect((await run("gc", "--older-than", "0s")).stdout).toContain("Deleted 1 session");
  expect(readdirSync(join(s.home, "sessions"))).toEqual([]);
});
