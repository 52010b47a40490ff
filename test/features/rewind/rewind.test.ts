import { chmodSync, mkdirSync, readlinkSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { HOST_TARGET } from "../../../protocol/target.ts";
import { git, gitRepo, read, tempDir, writeFiles } from "../../support/files.ts";
import { embedded, latch, rookery, served } from "../../support/hosts.ts";
import { APIS, mockModel, never } from "../../support/model.ts";
import { DEV, filesIn, obedient, project, rewindApi } from "../../support/rewind.ts";

test("a rewind takes back the last turn and what its shell did, and can be undone after a restart", async () => {
  const s = await project();
  await s.say(DEV, "write a.txt a1");
  const wrong = await s.say(DEV, "sh rm a.txt; mkdir -p x/y; printf new > x/y/n.txt");
  const journal = () => read(s.home, "sessions", s.id, "journal.jsonl");
  const usage = async () => (await s.call("subagents.instances")).instances[0].usage;
  const [stored, used, index] = [journal(), await usage(), read(s.workdir, ".git/index")];
  expect((await s.checkpoints()).flatMap(({ files }) => files)).toEqual(["a.txt", "a.txt", "x/y/n.txt"]);

  const shown = await s.rewind({ dry_run: true });
  expect(shown).toMatchObject({ checkpoint: `${wrong.task_id}:before`, turns_undone: 1, conversation: "whole" });
  expect(shown.files).toEqual([
    { path: "a.txt", change: "restore" },
    { path: "x/y/n.txt", change: "delete" },
  ]);
  expect(shown.not_undone.join()).toMatch(/git ignores.*outside the sandbox.*rm a\.txt/);
  expect(filesIn(s.workdir)).toEqual({ "x/y/n.txt": "new" });

  const { undo } = await s.rewind({ plan: shown.plan });
  expect(filesIn(s.workdir)).toEqual({ "a.txt": "a1" });
  expect(await usage()).toEqual(used);
  expect(journal().startsWith(stored)).toBe(true);
  expect(read(s.workdir, ".git/index")).toBe(index);
  await s.say(DEV, "another way");
  expect(s.model.requests.at(-1).all).toContain("write a.txt a1");
  expect(s.model.requests.at(-1).all).not.toContain("mkdir");
  const prompts = (await s.history(DEV)).filter(({ role }) => role === "user");
  expect(prompts.map(({ undone }) => undone)).toEqual([undefined, true, undefined]);

  await s.restart();
  await s.rewind({ to: undo });
  expect(filesIn(s.workdir)).toEqual({ "x/y/n.txt": "new" });
  await s.say(DEV, "go on");
  expect(s.model.requests.at(-1).all).toContain("mkdir");
  expect(s.model.requests.at(-1).all).not.toContain("another way");
});

test("what the user or another task changed is left alone and named, also during the turn", async () => {
  const [thinking, goOn] = [latch(), latch()];
  const s = await project({
    async respond(request) {
      if (!request.afterTool || !request.first.endsWith("write own.txt 1")) return obedient(request);
      thinking.open();
      await goOn;
      return "ok";
    },
  });
  const first = await s.send(DEV, "write own.txt 1");
  await thinking;
  writeFiles(s.workdir, { "during.txt": "user" });
  await s.say({ agent: "dev", handle: "b" }, "sh printf b > theirs.txt");
  goOn.open();
  await s.wait(first);
  await s.say(DEV, "sh printf a1 > a.txt; printf 1 > shared.txt");
  writeFiles(s.workdir, { "a.txt": "mine", "unrelated.txt": "mine" });
  await s.say({ agent: "dev", handle: "b" }, "write shared.txt 2");
  const { kept } = await s.rewind({ to: `${first.task_id}:before` });
  expect(kept.map(({ path }) => path)).toEqual(expect.arrayContaining(["a.txt", "shared.txt"]));
  expect(filesIn(s.workdir)).toEqual({
    ...{ "a.txt": "mine", "unrelated.txt": "mine", "during.txt": "user" },
    ...{ "theirs.txt": "b", "shared.txt": "2" },
  });
});

test("a file that was ignored before is not deleted, even if the agent wrote to it", async () => {
  const workdir = gitRepo({ "sub/.gitignore": "data/\n" });
  const s = await project({ workdir });
  mkdirSync(join(workdir, "sub/data"));
  writeFileSync(join(workdir, "sub/data/é.csv"), "mine\n");
  await s.say(DEV, "sh rm sub/.gitignore; echo more >> sub/data/é.csv; echo new > :new");
  expect((await s.rewind()).kept).toMatchObject([{ path: "sub/data/é.csv" }]);
  expect(filesIn(workdir)).toEqual({ "sub/.gitignore": "data/\n", "sub/data/é.csv": "mine\nmore\n" });
});

test("modes, links and folders go back, and a file that was ignored before is not deleted", async () => {
  const workdir = gitRepo({ ".gitignore": ".env\n", "run.sh": "x", "d/é f": "deep" });
  writeFileSync(join(workdir, ".env"), "mine");
  chmodSync(join(workdir, "run.sh"), 0o755);
  symlinkSync("run.sh", join(workdir, "link"));
  const before = filesIn(workdir);
  const s = await project({ workdir });
  await s.say(DEV, "sh : > .gitignore; chmod -x run.sh; rm -r link d; printf file > d");
  expect((await s.rewind()).kept).toEqual([{ path: ".env", reason: expect.stringContaining("earlier content") }]);
  expect(filesIn(workdir)).toEqual(before);
  expect([readlinkSync(join(workdir, "link")), statSync(join(workdir, "run.sh")).mode & 0o100]).toEqual([
    "run.sh",
    0o100,
  ]);
});

test("a running instance, a stale plan and an unknown checkpoint are refused", async () => {
  const s = await project({ respond: (request) => (request.last.endsWith("hang") ? never() : obedient(request)) });
  const { task_id } = await s.say(DEV, "write a.txt a1");
  const { plan } = await s.rewind({ dry_run: true });
  writeFiles(s.workdir, { "a.txt": "mine" });
  await expect(s.rewind({ plan })).rejects.toThrow(/changed since this was shown/);
  const running = await s.send(DEV, "hang");
  await expect.poll(() => s.model.requests.at(-1).last).toBe("hang");
  await expect(s.rewind()).rejects.toThrow(/Stop it first/);
  await expect(s.rewind({ to: "nope", stop: true })).rejects.toThrow(`It has: ${task_id.slice(11)}:before, `);
  await expect(s.rewind({}, { agent: "dev", handle: "z" })).rejects.toThrow(/no conversation "dev\/z".*dev\/a/);
  await s.rewind({ stop: true });
  expect((await s.wait(running)).status).toBe("cancelled");
  await s.say(DEV, "next");
  expect(s.model.requests.at(-1).all).not.toMatch(/\bhang\b/);
});

test("outside git, the main conversation goes back and says that files don't", async () => {
  const s = await project({ workdir: tempDir() });
  await s.say(undefined, "keep this");
  await s.say(undefined, "write a.txt a1");
  expect((await s.rewind({}, HOST_TARGET)).not_undone).toEqual([expect.stringContaining("outside a git repository")]);
  await s.say(undefined, "next");
  expect(s.model.requests.at(-1).messages.map(({ text }) => text)).toEqual(["keep this", "ok", "next"]);
  expect((await s.messages()).filter(({ undone }) => undone)[0].text).toBe("write a.txt a1");
});

test("a fork has the files of its point in a worktree, with its source's change, also after git gc", async () => {
  const s = await project();
  const first = await s.wait(await s.spawn("dev", "write one.txt 1", { instance: "a", isolation: "worktree" }));
  await s.say(DEV, "write two.txt 2");
  const into = { agent: "dev", handle: "b" };
  await s.fork(into, { at: `${first.task_id}:after` });
  await expect(s.fork(into)).rejects.toThrow(/dev\/b exists/);
  await s.rewind();
  git(s.workdir, "gc", "-q", "--prune=now");
  const { worktree } = await s.say(into, "write three.txt 3");
  expect(filesIn(worktree.path)).toEqual({ "a.txt": "a0", "one.txt": "1", "three.txt": "3" });
  expect(worktree.files).toEqual(["one.txt", "three.txt"]);
  expect(filesIn(first.worktree.path)).toEqual({ "a.txt": "a0", "one.txt": "1" });
  expect((await s.wait(first)).worktree.files).toEqual(["one.txt"]);
  expect(filesIn(s.workdir)).toEqual({ "a.txt": "a0" });
  const prompts = (await s.history(into)).filter(({ role }) => role === "user");
  expect(prompts.map(({ content, inherited }) => [content, inherited])).toEqual([
    ["write one.txt 1", true],
    ["write three.txt 3", undefined],
  ]);
});

test("a fork from before a merge does not take back what the user has done since", async () => {
  const s = await project();
  const first = await s.wait(await s.spawn("dev", "write one.txt 1", { instance: "a", isolation: "worktree" }));
  await s.call("worktree.merge", { task_ids: [first.task_id] });
  writeFiles(s.workdir, { "mine.txt": "mine" });
  await s.say(DEV, "write two.txt 2");
  const into = { agent: "dev", handle: "b" };
  await s.fork(into, { at: `${first.task_id}:after` });
  expect((await s.say(into, "hello")).worktree.files).toEqual(["one.txt"]);
});

test.each(APIS)("a conversation on %s goes back past a compaction, and on to each other provider", async (api) => {
  const respond = (request) => {
    if (request.system.includes("Write the notes")) return "NOTES";
    if (request.last.endsWith("overflow") && !request.all.includes("NOTES"))
      return { status: 400, error: { message: "prompt is too long" } };
    const reply = obedient(request);
    return reply.toolCalls ? { ...reply, reasoning: "I should write." } : reply;
  };
  const models = await Promise.all(APIS.map((each) => mockModel(respond, { api: each })));
  const providers = Object.fromEntries(APIS.map((_, i) => [`p${i}`, models[i].config.providers.mock]));
  const agents = APIS.map((each, i) => ({
    name: each === api ? "dev" : `on${i}`,
    kind: "builtin",
    model: `p${i}/test-model`,
  }));
  const s = rewindApi(await embedded({ providers, agents }, { session: { permissions: "full" } }));
  await s.say(DEV, "write a.txt a1");
  expect((await s.say(DEV, "overflow")).status).toBe("completed");
  expect(models[APIS.indexOf(api)].requests.at(-1).all).toContain("NOTES");
  await s.rewind();
  for (const [i, { name }] of agents.entries()) {
    const target = { agent: name, handle: "fork" };
    expect((await s.fork(target)).conversation).toBe("whole");
    expect((await s.say(target, "write b.txt b1")).status).toBe("completed");
    const { all, messages } = models[i].requests.at(-1);
    expect([messages[0].text, messages[2].role]).toEqual(["write a.txt a1", "tool"]);
    expect(all).not.toMatch(/NOTES|overflow/);
  }
  expect((await s.say(DEV, "next")).status).toBe("completed");
  expect(models[APIS.indexOf(api)].requests.at(-1).all).not.toContain("NOTES");
  expect(models.flatMap(({ refusals }) => refusals)).toEqual([]);
});

test("another kind of agent gets a bounded brief once, and the path of the whole transcript", async () => {
  const cat = { name: "cat", kind: "cli", command: "cat", resumeArgs: [], readOnly: true };
  const s = await project({
    agents: [cat],
    respond: (request) =>
      request.last.startsWith("long") ? `${request.last} ${"word ".repeat(600)}` : obedient(request),
    chunkSize: 5000,
  });
  await s.say(DEV, "sh printf a1 > a.txt; echo changed it");
  for (let i = 0; i < 15; i++) await s.say(DEV, `long ${i}`);
  const into = { agent: "cat", handle: "b" };
  expect((await s.fork(into)).conversation).toBe("brief");
  const { output } = await s.say(into, "go on");
  expect(output.length).toBeLessThan(24_100);
  expect(output).toMatch(
    /Request: sh printf.*Request: long 0.*\[left out\].*dev said: long 14.*so far: a\.txt.*go on$/s,
  );
  const transcript = read(/The whole transcript: (.*)/.exec(output)[1]);
  expect(transcript).toMatch(/dev called shell: printf.*Result: changed it.*dev said: long 0/s);
  expect((await s.say(into, "again")).output).toBe("again");
});

test("the commands list, ask before a rewind, and fork", async () => {
  const s = await project({ start: served });
  const cli = (...args) => rookery(args, { home: s.home, cwd: s.workdir });
  await s.say(DEV, "write a.txt a1");
  const { stdout: table } = await cli("checkpoints", "dev/a");
  expect(table).toMatch(/:before .* before: write a\.txt a1\n.*a\.txt /s);
  const unasked = await cli("rewind", "dev/a");
  expect([unasked.code, read(s.workdir, "a.txt")]).toEqual([2, "a1"]);
  expect(unasked.stderr).toMatch(/restore a\.txt.*--yes/s);
  expect((await cli("rewind", "dev/a", "--yes")).stdout).toMatch(/To undo it: rookery rewind dev\/a --to \S+/);
  expect(read(s.workdir, "a.txt")).toBe("a0");
  expect((await cli("fork", "dev/a", "dev/b", "--at", /\S+:after/.exec(table)[0])).stdout).toContain("Made dev/b");
  await s.say({ agent: "dev", handle: "b" }, "sh cat a.txt");
  expect(s.model.requests.at(-1).last).toContain("a1");
});
