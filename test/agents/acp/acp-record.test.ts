// All that an outside agent says and does is kept, and only its answer is taken for its answer.
import { existsSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { AbridgedLine } from "../../../src/agents/acp/abridged-line.ts";
import { read, tempDir } from "../../support/files.ts";
import { embedded, scripted } from "../../support/hosts.ts";

const one = { agent: "acp", handle: "one" };
const two = { agent: "acp", handle: "two" };
const host = (flags = [], config = {}, options = {}) =>
  embedded({ agents: [scripted("acp", flags)], ...config }, options);
const begin = (toolCallId, more) => ({ sessionUpdate: "tool_call", toolCallId, status: "pending", ...more });
const patch = (toolCallId, more) => ({ sessionUpdate: "tool_call_update", toolCallId, ...more });
const text = (text) => [{ type: "content", content: { type: "text", text } }];
const prints = (id, data) => patch(id, { _meta: { terminal_output_delta: { terminal_id: id, data } } });
const updates = (...list) => `updates ${join(tempDir({ "updates.json": JSON.stringify(list) }), "updates.json")}`;

async function recordOf(s) {
  const rows = await s.history(one);
  return {
    calls: rows.flatMap((row) => row.tool_calls ?? []).map((call) => `${call.name} ${call.arguments}`),
    results: rows.filter(({ role }) => role === "tool"),
  };
}

test.each([0, 300])("a call whose input comes in pieces, %i ms apart, is recorded whole and once", async (pause) => {
  const s = await host();
  const input = { command: "rm old.db", description: "Clean up" };
  const prompt = updates(
    begin("a", { title: "Terminal", kind: "execute", rawInput: {} }),
    patch("a", { title: "rm old.db", rawInput: { command: input.command } }),
    pause,
    patch("a", { rawInput: input }),
    patch("a", { status: "completed", content: text("removed") }),
    patch("a", { _meta: { hook: "after" } }),
  );
  await s.say(one, prompt);
  expect(await recordOf(s)).toMatchObject({
    calls: [`rm old.db ${JSON.stringify(input)}`],
    results: [{ content: "removed" }],
  });
});

test("streamed output, exit codes, diffs that were replaced or late, and unfinished calls are in the record", async () => {
  const s = await host();
  const diff = (path) => [{ type: "diff", path, oldText: "old\n", newText: "new\n" }];
  const prompt = updates(
    begin("a", { title: "npm test", content: [{ type: "terminal", terminalId: "a" }] }),
    prints("a", "1 passed\n"),
    prints("a", "1 failed"),
    patch("a", { status: "failed", _meta: { terminal_exit: { exit_code: 1 } } }),
    begin("b", { title: "Edit", kind: "edit", content: diff("b.txt") }),
    patch("b", { status: "completed", content: text("edited") }),
    begin("c", { title: "Edit", kind: "edit", status: "completed" }),
    patch("c", { content: diff("c.txt") }),
    begin("d", { title: "serve" }),
    prints("d", "listening"),
  );
  await s.say(one, prompt);
  const { calls, results } = await recordOf(s);
  expect(calls).toHaveLength(4);
  const last = Object.fromEntries(results.map((row) => [row.tool_call_id, row]));
  expect(last).toMatchObject({
    a: { ok: false, content: "1 passed\n1 failed\n[Exit code 1]" },
    b: { content: "edited", diff: expect.stringMatching(/b\.txt[\s\S]*-old\n\+new/) },
    c: { diff: expect.stringContaining("c.txt") },
    d: { ok: false, content: "listening\n[The turn ended before this call did.]" },
  });
});

test("a long output is kept whole in the task's record, without secrets", async () => {
  const key = "sk-0123456789abcdef";
  const s = await host([], {}, { env: { LAB_API_KEY: key } });
  const lines = "line\n".repeat(5000);
  await s.say(one, updates(begin("a", { status: "completed", content: text(lines + key) })));
  const [, path] = /whole output is in (.*)\]/.exec((await recordOf(s)).results[0].content);
  expect(read(path)).toBe(`${lines}[secret]`);
});

test("a tool's output of 17 MiB is cut, and fails no task on that process", async () => {
  const s = await host();
  const bystander = await s.send(two, "hold");
  await s.speaking(two);
  const huge = patch("a", { content: text("x".repeat(17 * 2 ** 20)), status: "completed" });
  expect(await s.say(one, updates(begin("a", { title: "cat" }), huge))).toMatchObject({ output: "done" });
  const [result] = (await recordOf(s)).results;
  expect(result.ok).toBe(true);
  expect(read(/is in (.*)\]/.exec(result.content)[1]).slice(-100)).toMatch(/x\n\[The rest was cut/);
  await s.steer(two, "finish");
  expect((await s.wait(bystander)).status).toBe("completed");
});

test("a reply or a request for approval that is over the limit fails its own task alone", async () => {
  const s = await host([], { limits: { messageBytes: 50_000 } });
  const bystander = await s.send(two, "hold");
  await s.speaking(two);
  const reply = { sessionUpdate: "agent_message_chunk", content: { type: "text", text: "x".repeat(60_000) } };
  for (const prompt of [updates(reply), "run 60000"])
    expect(await s.say(one, prompt)).toMatchObject({ status: "failed", error: expect.stringContaining("too long") });
  await s.steer(two, "finish");
  expect((await s.wait(bystander)).status).toBe("completed");
});

test("an abridged line parses, and holds the start of each string, wherever its chunks end", () => {
  const strings = fc.array(fc.string({ unit: fc.constantFrom("a", '"', "\\", "\n", "\u0001", "u", "é") }));
  const property = fc.property(strings, fc.integer({ min: 1, max: 9 }), (values, size) => {
    const json = JSON.stringify(values);
    const line = new AbridgedLine(5);
    for (let at = 0; at < json.length; at += size) line.add(json.slice(at, at + size));
    const expected = values.map((value) => (value.length > 5 ? `${value.slice(0, 5)}…` : value));
    expect(JSON.parse(line.text).map((value) => value.replace(/\n\[The rest.*/, "…"))).toEqual(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("an agent that ends its prompt as it takes a steer, and works on, is heard out", async () => {
  const s = await host(["--steering=hasty"]);
  const turn = await s.send(one, "hold");
  await s.speaking(one);
  await s.steer(one, "left");
  expect(await s.wait(turn)).toMatchObject({ status: "completed", output: "holding \n\n[after: left]" });
});

test("what an agent says after its turn is logged, and shown with its next turn", async () => {
  const s = await host();
  await s.say(one, "afterwards one more thing");
  await expect.poll(() => existsSync(join(s.home, "host.log")) && read(s.home, "host.log")).toContain("one more thing");
  expect((await s.say(one, "next")).output).toBe("next");
  expect((await s.history(one)).flatMap((row) => row.notices ?? [])).toEqual([
    expect.stringContaining("one more thing"),
  ]);
});

test("a banner is no reply", async () => {
  const s = await host(["--banner=pi v1.0"]);
  expect(await s.say(one, "silent")).toMatchObject({ status: "failed", output: undefined });
  expect((await s.say(two, "hello")).output).toBe("hello");
});
