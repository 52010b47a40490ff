import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir, writeFiles } from "../../support/files.ts";
import { echo, embedded, rookery } from "../../support/hosts.ts";
import { mockModel, uses } from "../../support/model.ts";
import { shellAgent } from "../../support/shell-agent.ts";

test("search follows the journals, takes words as text, masks secrets, and outlives its file", async () => {
  const key = "sk-ant-zebra0123456789abcdefghij";
  const s = await embedded(
    { agents: [shellAgent("builder", "printf 'Parsing 数据库连接 done'")] },
    { env: { ANTHROPIC_API_KEY: key } },
  );
  const find = async (query, more = {}) => (await s.host().call("search.query", { query, ...more })).hits;
  const index = join(s.home, "search.db");
  expect(await find("parse")).toEqual([]);
  const { task_id } = await s.spawn("builder", `Use ${key} on the quokka`, { instance: "a", wait: true });
  const hit = {
    session_id: s.id,
    task_id,
    instance: "builder/a",
    role: "assistant",
    snippet: "Parsing 数据库连接 done",
  };
  for (const query of ["parse", "数据库", '"连接 done"', "done* (parsing", 'done" \0'])
    expect(await find(query), query).toMatchObject([hit]);
  for (const query of ["quokka OR parse", "*", "text:done", '"done parsing"', key])
    expect(await find(query), query).toEqual([]);
  expect(await find("quokka")).toMatchObject([{ role: "user" }]);
  expect(readFileSync(index).includes("zebra")).toBe(false);

  await s.spawn("builder", "again", { wait: true });
  expect(await s.call("search.query", { query: "parse", limit: 1, offset: 1 })).toMatchObject({
    total: 2,
    hits: [hit],
  });
  rmSync(index);
  expect(await find("parse")).toHaveLength(2);
  await s.restart(() => writeFileSync(index, "not a database".repeat(100)));
  expect(await find("parse")).toHaveLength(2);

  await s.call("session.delete");
  await expect.poll(() => readFileSync(index).includes("quokka")).toBe(false);
  expect(await find("parse")).toEqual([]);
});

test("usage adds up to what the tasks report, and search finds what a tool did", async () => {
  const replies = [uses("read_file", { path: "notes.txt" }), "Read."];
  const model = await mockModel(() => replies.shift());
  const workdir = writeFiles(tempDir(), { "notes.txt": `${"filler line\n".repeat(500)}wombat \x1b[2J\n` });
  const s = await embedded({ ...model.config, agents: [echo] }, { workdir, listen: { port: 0 } });
  const { usage } = await s.wait(await s.spawn("general", "Read it"));
  await s.spawn("echo", "hi", { wait: true });
  const { input_tokens, output_tokens } = usage;
  expect(input_tokens).toBeGreaterThan(0);
  const rows = async (params) => (await s.call("usage.summary", params)).rows;
  expect(await rows({ by: "model" })).toMatchObject([
    { key: "mock/test-model", input_tokens, output_tokens, cost_usd: usage.cost_usd },
    { key: "", unmetered_turns: 1 },
  ]);
  expect(await rows({ by: "session" })).toMatchObject([{ key: s.id, title: "Read it", input_tokens }]);
  expect((await rows({ by: "day" })).at(-1).key).toMatch(/^\d{4}-\d\d-\d\d$/);
  expect(await rows({ since_ms: Date.now() + 1000 })).toEqual([]);

  const run = (...args) => rookery(args, { home: s.home, cwd: tempDir() });
  const [table, found] = await Promise.all([run("usage", "--since", "1d"), run("search", "wombat")]);
  expect(table.stdout).toMatch(/\necho +\? +\? +\?\nTotal +~?[\d,]+\+ /);
  expect(found.stdout).toMatch(/^general\S* +tool .*\n.*wombat \ufffd/);
});
