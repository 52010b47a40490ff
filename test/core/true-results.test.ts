import { expect, test } from "vitest";
import { findJson } from "../../src/lib/find-json.ts";
import { tempDir, writeFiles } from "../support/files.ts";
import { embedded, latch, rookery, scripted } from "../support/hosts.ts";
import { mockModel } from "../support/model.ts";
import { META, runScript, startScript, withWorker } from "../support/scripts.ts";

const FIRST = '{"count":2,"files":["a.ts","b.ts"]}';
const one = { agent: "acp", handle: "one" };

test.each([
  [`${FIRST}\n\n{"count":0}`, { count: 0 }],
  [`\`\`\`json\n${FIRST}\n\`\`\`\n\nSorry: {"none":true}`, { none: true }],
  [`${FIRST}\r\n\r\nIt is {"count":0} after all, see [1].`, { count: 0 }],
  [`[${FIRST}]\n\nThen the list is [].`, []],
  [`${FIRST}\n\nnull`, null],
  [`${FIRST}\n\n{"count":0}\n${"See [1]. ".repeat(300)}`, { count: 0 }],
  ['{"accomplished":true,"missing":"nothing"}\n\n{"accomplished":false}', { accomplished: false }],
  [`[${FIRST}]\n- [ ] check row["id"], or give [] instead\nSources: [1]`, [JSON.parse(FIRST)]],
  [`${FIRST}\nI left {"debug":true} alone.`, JSON.parse(FIRST)],
  ['{"count":2,}\n\n{"count":0}', { count: 0 }],
])("the last word counts, and a mention doesn't (%#)", (text, value) => {
  expect(findJson(text)).toEqual({ value });
});

test("a broken correction doesn't bring back what it corrects", () => {
  expect(findJson(`${FIRST}\n\n{"count":0,}`)).toBeUndefined();
});

test("a script gets the answer that a worker gave after its steer", async () => {
  const steered = latch();
  const model = await mockModel(({ last }) => (last === "none" ? '{"count":0}' : steered.then(() => FIRST)));
  const s = await embedded(model.config);
  const { run_id } = await startScript(s, 'return agent("count", { json: true, conversationId: "c" });');
  await expect.poll(() => model.requests.length).toBe(1);
  await s.steer({ agent: "general", handle: "c" }, "none");
  steered.open();
  expect((await s.call("workflow.wait", { run_id })).run.result).toEqual({ count: 0 });
});

test("an unknown agent fails the run from inside a fan-out, unless the script catches it", async () => {
  const s = await withWorker(() => "done");
  const failure = { status: "failed", error: expect.stringContaining('There is no agent "no-such"') };
  const report = await runScript(s, 'return parallel([() => agent("x", { agentType: "no-such" })]);');
  expect(report).toMatchObject({ ...failure, notices: [expect.stringContaining('no agent "no-such"')] });
  expect(await runScript(s, 'return pipeline(["no-such"], (name) => agent("x", { agent: name }));')).toMatchObject(
    failure,
  );
  const caught = 'return parallel([() => agent("x", { agent: "no-such" }).catch(() => agent("x"))]);';
  expect((await runScript(s, caught)).result).toEqual(["done"]);
});

test("--ci fails a run that completed without one of its workers, at any depth", async () => {
  const model = await mockModel(({ last }) => (last === "fail" ? { error: { message: "No." }, status: 400 } : "ok"));
  const cwd = tempDir({
    "job.json": { steps: [{ id: "outer", workflow: "part.js" }] },
    "part.js": `${META} return parallel(["a", "fail"].map((prompt) => () => agent(prompt)));`,
    "whole.js": `${META} return parallel([() => agent("a")]);`,
  });
  const home = tempDir({ "config.json": model.config });
  const run = (file) => rookery(["workflow", "run", file, "--ci"], { home, cwd });
  expect(await Promise.all([run("job.json"), run("whole.js")])).toMatchObject([
    { code: 1, stderr: expect.stringMatching(/doesn't pass on part of the work.*1 of 2 workers failed/) },
    { code: 0 },
  ]);
});

test("a sub-run that is resumed by itself counts in its parent's usage", async () => {
  let broken = true;
  const usage = { prompt_tokens: 100, completion_tokens: 10 };
  const model = await mockModel(({ last }) =>
    broken && last === "b" ? { error: { message: "No." }, status: 400 } : { content: "ok", usage },
  );
  const s = await embedded(model.config);
  writeFiles(s.home, {
    "workflows/inner.js":
      'export const meta = { name: "inner" }; await agent("a"); if (!(await agent("b"))) throw new Error("no b");',
  });
  const { run_id, unfinished } = await runScript(s, 'await workflow("inner"); return agent("c");');
  broken = false;
  for (const id of [unfinished[0].task_id, run_id]) {
    await s.call("workflow.resume", { run_id: id });
    expect((await s.call("workflow.wait", { run_id: id })).run.status).toBe("completed");
  }
  await s.restart();
  expect(await s.call("workflow.detail", { run_id })).toMatchObject({ input_tokens: 300, output_tokens: 30 });
});

test("a steer that is sent again with its key is one steer, also once the turn has ended", async () => {
  const s = await embedded({ agents: [scripted()] });
  const turn = await s.send(one, "hold");
  await s.speaking(one);
  const steer = () => s.call("subagents.instance.steer", { ...one, text: "left", idempotency_key: "k" });
  const [first, twin] = await Promise.all([steer(), steer()]);
  expect((await s.wait(turn)).output).toBe("holding [steered: left]");
  expect([twin, await steer()]).toEqual([first, first]);
  expect(await s.send(one, "left", { idempotency_key: "k" })).toMatchObject({ steer_id: first.steer_id });
});

test("messages that are queued behind a stopped turn run", async () => {
  const s = await embedded({ agents: [scripted()] });
  const turns = [await s.send(one, "hold")];
  await s.speaking(one);
  for (const text of ["second", "third"]) turns.push(await s.send(one, text, { busy: "queue" }));
  await s.call("turn.cancel", { target: one, keep_queued: true });
  expect(await Promise.all(turns.map(s.wait))).toMatchObject([
    { status: "cancelled" },
    { output: expect.stringMatching(/^second\n\nThe request "hold" was withdrawn/) },
    { output: "third" },
  ]);
});

test("a model that the user names runs, or no other does", async () => {
  const model = await mockModel(({ model }) => model);
  const command = { name: "command", kind: "cli", command: process.execPath, args: ["-p", "1"], readOnly: true };
  const s = await embedded({ ...model.config, agents: [scripted(), command] });
  const spawn = (agent, model) => s.spawn(agent, "x", { model, wait: true });
  await expect(spawn("general", "openai/gpt-4o")).rejects.toThrow("needs OPENAI_API_KEY");
  expect(model.requests).toEqual([]);
  expect(await Promise.all([spawn("acp", "larg"), spawn("command", "opus"), spawn("acp", "large")])).toMatchObject([
    { status: "failed", error: expect.stringMatching(/no model "larg".*Did you mean "large"/) },
    { status: "failed", error: expect.stringContaining("its args have no {model}") },
    { status: "completed" },
  ]);
});
