import { readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { git, gitRepo, lines, tempDir, writeFiles } from "../../support/files.ts";
import { echo, embedded, fn } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";

const writer = fn("writer", ({ prompt, workdir }) => writeFiles(workdir, JSON.parse(prompt)), { readOnly: false });
const write = (s, files, more = {}) => s.spawn("writer", JSON.stringify(files), { wait: true, ...more });
const journal = (s) => lines(s.home, "sessions", s.id, "journal.jsonl").map((line) => JSON.parse(line));
const checkpoints = (s) => journal(s).filter(({ type }) => type === "checkpoint");
const names = (s, { files }) => git(s.workdir, "ls-tree", "-r", "--name-only", files.tree).trim().split("\n");

test("a turn that may write has a checkpoint on each side, and the user's git state is as it was", async () => {
  const s = await embedded({ agents: [writer, echo] }, { workdir: gitRepo({ a: "1", ".gitignore": "out" }) });
  writeFiles(s.workdir, { staged: "1", out: "1", "data.bin": "" });
  git(s.workdir, "add", "staged");
  truncateSync(join(s.workdir, "data.bin"), 2 ** 30);
  git(s.workdir, "init", "-q", "nested");
  const state = () => [readFileSync(join(s.workdir, ".git/index")), git(s.workdir, "log", "--all", "--reflog")];
  const was = state();
  await s.spawn("echo", "hello", { wait: true });
  expect(checkpoints(s)).toEqual([]);
  await write(s, { made: "2" });
  const [before, after] = checkpoints(s);
  expect(names(s, before)).toEqual([".gitignore", "a", "staged"]);
  expect(names(s, after)).toEqual([".gitignore", "a", "made", "staged"]);
  expect(after.files.omitted).toEqual(["data.bin", "nested/"]);
  expect(state()).toEqual(was);
});

test("the builtin agent gets checkpoints from its first write on, also of what its shell does", async () => {
  const replies = [
    () => "Hello.",
    () => uses("shell", { command: "echo 1 > one" }),
    async () => {
      await expect.poll(() => checkpoints(s).length, { timeout: 10_000 }).toBe(2);
      return uses("shell", { command: "mv one two" });
    },
    () => "Done.",
  ];
  const model = await mockModel(() => replies.shift()());
  const s = await embedded(model.config, { workdir: gitRepo({ a: "1" }), session: { permissions: "full" } });
  await s.say(undefined, "Hi");
  expect(checkpoints(s)).toEqual([]);
  await s.say(undefined, "Go");
  const all = checkpoints(s);
  expect([all[0], all[1], all.at(-1)].map((each) => [each.when, ...names(s, each)])).toEqual([
    ["before", "a"],
    ["step", "a", "one"],
    ["after", "a", "two"],
  ]);
  const memory = journal(s).filter(({ type }) => type === "memory");
  expect(memory[all[1].remembered - 1].item.message.role).toBe("tool");
});

test("an agent that doesn't say which of its calls write gets a checkpoint after each that changed something", async () => {
  const stepper = fn(
    "stepper",
    async ({ workdir, step }) => {
      await step("write", {}, async () => writeFiles(workdir, { one: "1" }));
      await expect.poll(() => checkpoints(s).length).toBe(2);
      return writeFiles(workdir, { two: "2" });
    },
    { readOnly: false },
  );
  const s = await embedded({ agents: [stepper] }, { workdir: gitRepo({ a: "1" }) });
  await s.spawn("stepper", "Go", { wait: true });
  expect(checkpoints(s).map((each) => names(s, each).join())).toEqual(["a", "a,one", "a,one,two"]);
});

test("a repository with no commit has checkpoints, and outside git only the conversation has", async () => {
  const s = await embedded({ agents: [writer] }, { workdir: tempDir() });
  await write(s, { a: "1" });
  expect(checkpoints(s).map(({ problem }) => problem)).toEqual(Array(2).fill(expect.stringContaining("git init")));
  git(s.workdir, "init", "-q");
  await write(s, { b: "1" });
  expect(names(s, checkpoints(s).at(-1))).toEqual(["a", "b"]);
});
