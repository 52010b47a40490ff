import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { lines, read, writeFiles } from "../../support/files.ts";
import { served } from "../../support/hosts.ts";
import { DEV, filesIn, project } from "../../support/rewind.ts";

test("what the user writes while the host is dead is not taken for a cut-off command's work", async () => {
  const s = await project({ start: served });
  await s.say(DEV, "write b.txt b1");
  await s.send(DEV, "sh touch began; sleep 30");
  await expect.poll(() => existsSync(join(s.workdir, "began"))).toBe(true);
  await s.crash(() => writeFiles(s.workdir, { "a.txt": "mine", "new.txt": "mine" }));
  const { kept } = await s.rewind({ to: (await s.checkpoints())[0].id, stop: true });
  expect(filesIn(s.workdir)).toMatchObject({ "a.txt": "mine", "new.txt": "mine" });
  expect(filesIn(s.workdir)).not.toHaveProperty(["b.txt"]);
  expect(kept.map(({ path }) => path)).toEqual(expect.arrayContaining(["a.txt", "new.txt"]));
});

test("a rewind and a fork say so when a turn changed files with no checkpoints", async () => {
  const s = await project();
  const { task_id } = await s.say(DEV, "write a.txt a1");
  await s.say(DEV, "only talk");
  await s.restart(() => {
    const journal = join(s.home, "sessions", s.id, "journal.jsonl");
    const old = lines(journal).filter((line) => JSON.parse(line).type !== "checkpoint");
    writeFileSync(journal, `${old.join("\n")}\n`);
  });
  const [before, after] = (await s.checkpoints()).map(({ id }) => id);
  expect((await s.fork({ agent: "dev" }, { at: before })).notices).toEqual([expect.stringMatching(/later changes/)]);
  expect((await s.fork({ agent: "dev" }, { at: after })).notices).toEqual([]);
  expect((await s.rewind()).not_undone).toEqual([]);
  expect((await s.rewind()).not_undone).toEqual([expect.stringContaining(`file changes stay: ${task_id}`)]);
  expect(read(s.workdir, "a.txt")).toBe("a1");
});

test("a fork's first turn is not reported as having no conversation", async () => {
  const s = await project();
  const first = await s.send(DEV, "hello");
  expect(first.new_instance).toBe(true);
  await s.wait(first);
  const fork = { agent: "dev", handle: "b" };
  await s.fork(fork);
  const next = await s.send(fork, "again");
  expect(next.new_instance).toBeUndefined();
  await s.wait(next);
});

test("a rewind and a fork say when merging the fork will not bring undone changes back", async () => {
  const s = await project();
  await s.say(DEV, "write good.txt good");
  await s.say(DEV, "write bad.txt bad");
  const at = (await s.checkpoints()).find(({ when }) => when === "after").id;
  await s.fork({ agent: "dev", handle: "b" }, { at });
  expect((await s.rewind()).not_undone.join()).not.toContain("dev/b");
  expect((await s.fork({ agent: "dev" }, { at })).notices).toEqual([]);
  expect((await s.rewind()).not_undone.join()).toMatch(/will not bring back.*dev\/b/);
  expect((await s.fork({ agent: "dev" }, { at })).notices).toEqual([expect.stringContaining("will not bring")]);
});
