import { join } from "node:path";
import { expect, test } from "vitest";
import { schemaProblems } from "../../src/lib/json-output.ts";
import { echo, embedded, fn } from "../support/hosts.ts";
import { mockModel, uses } from "../support/model.ts";

const WORDS = "^(\\w+\\s?)+$";
const SENTENCE = "The quick brown fox jumps over the lazy dog and then keeps running far away!";

test("a pattern that backtracks without end costs its own task, and other work goes on meanwhile", async () => {
  const replies = [JSON.stringify(SENTENCE), '"two words"'];
  const prompts = [];
  const talker = fn("talker", ({ prompt }) => replies[prompts.push(prompt) - 1]);
  const args = ["-e", `console.log(${JSON.stringify(SENTENCE)})`];
  const printer = { name: "printer", kind: "cli", command: process.execPath, args, readOnly: true };
  const s = await embedded({ agents: [echo, talker, { ...printer, outputPattern: WORDS }] });
  const meta = { name: "t", args: { topic: { type: "string", pattern: WORDS } } };
  let ended = 0;
  const slow = [
    s.dag([{ id: "a", subagent: "talker", prompt_template: "x", schema: { type: "string", pattern: WORDS } }]),
    s.spawn("printer", "x", { wait: true }),
    s
      .call("tools.workflow", { script: `export const meta = ${JSON.stringify(meta)};`, args: { topic: SENTENCE } })
      .catch((error) => error.message),
  ].map((work) => work.finally(() => ended++));
  await expect.poll(() => prompts.length).toBe(1);
  expect([(await s.spawn("echo", "hi", { wait: true })).output, ended]).toEqual(["hi", 0]);
  expect(await Promise.all(slow)).toMatchObject([
    { status: "completed", terminal_outputs: [{ text: '"two words"' }] },
    { status: "failed", error: expect.stringContaining('The outputPattern of "printer" is too slow') },
    expect.stringContaining("args can't be checked against meta.args: matching took over 2 seconds"),
  ]);
  expect(prompts[1]).toContain("matching took over 2 seconds");
});

test("a format is checked under the same limit, and a pattern that is none is the schema's fault", async () => {
  const url = { type: "string", format: "url" };
  const [stuck, good, wrong] = await Promise.all([
    schemaProblems(url, `"http://${"a".repeat(44)}"`),
    schemaProblems(url, '"https://example.com/a"'),
    schemaProblems({ pattern: "^a+$" }, '"b"'),
  ]);
  expect([stuck, good, wrong]).toEqual([expect.stringContaining("format"), undefined, expect.stringContaining("#: ")]);
  await expect(schemaProblems({ pattern: "(" }, '"b"')).rejects.toThrow("The schema can't be used");
});

test("so is the result of an MCP tool", async () => {
  const model = await mockModel(({ afterTool, last }) =>
    afterTool ? last : uses("mcp__notes__title", { text: last }),
  );
  const notes = { command: process.execPath, args: [join(import.meta.dirname, "../support/mcp-server.mjs"), "stdio"] };
  const s = await embedded({ ...model.config, mcpServers: { notes } }, { session: { permissions: "full" } });
  expect(
    await Promise.all([SENTENCE, "a!", "two words"].map((text) => s.spawn("general", text, { wait: true }))),
  ).toMatchObject([
    { output: expect.stringContaining("matching took over 2 seconds") },
    { output: expect.stringContaining("breaks its own outputSchema") },
    { output: "two words" },
  ]);
});
