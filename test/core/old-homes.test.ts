// Each .jsonl file in homes/ is a home that a release wrote (see support/write-home.mjs).
// Mend the code, never the file.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { fakeClock } from "../support/clock.ts";
import { lines, ROOT, read, tempDir, writeFiles } from "../support/files.ts";
import { fn, sessionApi, startHost } from "../support/hosts.ts";
import { APIS, mockModel, spyOn } from "../support/model.ts";

const HOMES = join(ROOT, "test", "homes");
const homesIn = (folder) => readdirSync(folder).filter((name) => name.endsWith(".jsonl"));

async function openCopy(name, keeps = (_file) => true, config = {}) {
  const [head, ...rest] = lines(HOMES, name);
  const { root, writtenAt, session } = JSON.parse(head);
  const copy = tempDir();
  const rows = rest.map((line) => JSON.parse(line.replaceAll(root, copy)));
  const files = rows.filter(({ file }) => file);
  writeFiles(copy, Object.fromEntries(files.filter(({ file }) => keeps(file)).map(({ file, text }) => [file, text])));

  const heard = [];
  const agents = ["echo", "gate", "stuck"].map((agent) =>
    fn(agent, ({ prompt }) => heard.push(agent) && prompt, { readOnly: agent !== "stuck" }),
  );
  const model = await mockModel(() => "Again.");
  const clock = fakeClock(writtenAt);
  const host = await startHost({ ...model.config, agents, ...config }, { home: join(copy, "home"), clock });
  const answers = rows.filter(({ method }) => method);
  return { s: sessionApi(host.call, session), host, copy, files, answers, heard, model, clock };
}

describe.each(homesIn(HOMES))("the home %s", (name) => {
  test("gives every answer that it gave then, and runs nothing", async () => {
    const { host, answers, heard, model } = await openCopy(name);
    expect(answers.length).toBeGreaterThan(20);
    for (const { method, params, result } of answers)
      expect(await host.call(method, params), `${method} ${JSON.stringify(params)}`).toMatchObject(result);
    expect((await host.call("system.status")).notices).toEqual([]);
    expect([...heard, ...model.requests]).toEqual([]);
  });

  test("has its records rebuilt from the journals alone", async () => {
    const { host, copy, files, answers } = await openCopy(
      name,
      (file) => !/\/records\/|(live|sessions)\.json$/.test(file),
    );
    for (const { method, params } of answers) await host.call(method, params);
    await host.close();
    const records = files.filter(({ file }) => /\/(prompt|out|error|result)\.md$/.test(file));
    expect(records.length).toBeGreaterThan(20);
    for (const { file, text } of records) expect(read(copy, file), file).toBe(text);
  });

  test("goes on: paused runs, an interrupted task, conversations and a schedule", async () => {
    const { s, heard, model, clock } = await openCopy(name);
    expect((await s.call("system.status")).busy_sessions).toBe(0);
    const { tasks } = await s.call("tasks.list");
    const results = [];
    for (const { id: run_id } of tasks.filter(({ status }) => status === "paused")) {
      await s.call("workflow.resume", { run_id });
      results.push((await s.call("workflow.wait", { run_id })).run.result);
    }
    expect(results).toEqual([
      expect.stringContaining("paused flow"),
      "second after first paused script",
      expect.stringContaining("second after first paused steps"),
    ]);
    expect(heard).toEqual(["echo", "echo", "echo"]);

    const { id: task_id } = tasks.find(({ status }) => status === "interrupted");
    await s.call("task.resolve", { task_id, decision: "retry" });
    expect((await s.wait({ task_id })).output).toContain("cut off by a restart");

    const survey = await s.say({ agent: "surveyor", handle: "look" }, "expand the first one");
    expect(survey.output).toContain("Finding 1 of my last report");
    await s.say({ agent: "general", handle: "notes" }, "What did you write?");
    expect(model.requests[0].messages.map(({ role }) => role)).toEqual([
      "user",
      "assistant",
      "tool",
      "assistant",
      "user",
    ]);

    heard.length = 0;
    clock.pass(24 * 3600);
    await expect.poll(() => heard).toEqual(["echo"]);
  });
});

// What conversations/write.ts attached, and what its model and tools said.
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const PDF = "JVBERi0xLjQKJeLjz9MKJSVFT0YK";
const [PNG_URL, PDF_URL] = [`data:image/png;base64,${PNG}`, `data:application/pdf;base64,${PDF}`];
const TEXTS = [{ text: expect.stringContaining("An attached text.") }, { text: "How do rooks nest?" }];
const [THOUGHT, ANSWER, NEXT] = ["The notes will say.", "They nest together.", "And in winter?"];
const CALLS = [
  { id: "call_found", input: { path: "notes.txt" }, result: "1\tRooks nest together.\n" },
  { id: "call_missing", input: { path: "missing.txt" }, result: "There is no file missing.txt.", failed: true },
];
const name = "read_file";

/** The whole conversation as each API must get it, given the signatures in the journal. */
const REQUESTS = {
  anthropic: () => ({
    messages: [
      {
        role: "user",
        content: [
          { type: "image", source: { media_type: "image/png", data: PNG } },
          { type: "document", title: "paper.pdf", source: { media_type: "application/pdf", data: PDF } },
          ...TEXTS,
        ],
      },
      {
        role: "assistant",
        content: [
          // Its thinking was signed under another system prompt and other tools.
          ...CALLS.map(({ id, input }) => ({ type: "tool_use", id, name, input })),
        ],
      },
      {
        role: "user",
        content: CALLS.map(({ id, result, failed }) => ({
          tool_use_id: id,
          content: result,
          ...(failed && { is_error: true }),
        })),
      },
      { role: "assistant", content: [{ text: ANSWER }] },
      { role: "user", content: [{ text: NEXT }] },
    ],
  }),
  openai: ([first, second]) => ({
    input: [
      { role: "developer" },
      { role: "user", content: [{ image_url: PNG_URL }, { filename: "paper.pdf", file_data: PDF_URL }, ...TEXTS] },
      { type: "reasoning", encrypted_content: first, summary: [{ text: THOUGHT }] },
      ...CALLS.map(({ id, input }) => ({ type: "function_call", call_id: id, name, arguments: JSON.stringify(input) })),
      ...CALLS.map(({ id, result, failed }) => ({
        type: "function_call_output",
        call_id: id,
        output: failed ? JSON.stringify({ error: result }) : result,
      })),
      { type: "reasoning", encrypted_content: second },
      { role: "assistant", content: ANSWER },
      { role: "user", content: [{ text: NEXT }] },
    ],
  }),
  google: () => ({
    contents: [
      {
        role: "user",
        parts: [
          { inlineData: { mimeType: "image/png", data: PNG } },
          { inlineData: { mimeType: "application/pdf", data: PDF } },
          ...TEXTS,
        ],
      },
      {
        role: "model",
        parts: [
          { text: THOUGHT, thought: true },
          { functionCall: { name, args: CALLS[0].input }, thoughtSignature: "SIGNED" },
          { functionCall: { name, args: CALLS[1].input } },
        ],
      },
      {
        role: "user",
        parts: CALLS.map(({ result, failed }) => ({
          functionResponse: { name, response: failed ? { error: result } : { content: result } },
        })),
      },
      { role: "model", parts: [{ text: ANSWER }] },
      { role: "user", parts: [{ text: NEXT }] },
    ],
  }),
  "openai-compatible": () => ({
    messages: [
      { role: "system" },
      {
        role: "user",
        content: [{ image_url: { url: PNG_URL } }, { file: { filename: "paper.pdf", file_data: PDF_URL } }, ...TEXTS],
      },
      {
        role: "assistant",
        reasoning_content: THOUGHT,
        tool_calls: CALLS.map(({ id, input }) => ({ id, function: { name, arguments: JSON.stringify(input) } })),
      },
      ...CALLS.map(({ id, result }) => ({ role: "tool", tool_call_id: id, content: result })),
      { role: "assistant", content: ANSWER },
      { role: "user", content: NEXT },
    ],
  }),
};

describe.each(homesIn(join(HOMES, "conversations")))("the conversations of %s", (home) => {
  test.each(APIS)("go on with their attachments, reasoning, calls and results: %s", async (api) => {
    const spy = await spyOn(await mockModel(() => "In roosts."));
    const providers = { [api]: { api, baseUrl: `${spy.url}/${api === "google" ? "v1beta" : "v1"}` } };
    const config = { providers, models: { default: `${api}/test-model` } };
    const { s, files } = await openCopy(join("conversations", home), undefined, config);
    expect((await s.say({ agent: "general", handle: api }, NEXT)).output).toBe("In roosts.");
    const encrypted = files[0].text.match(/(?<="reasoningEncryptedContent":")[^"]+/g);
    expect(spy.bodies).toMatchObject([REQUESTS[api](encrypted)]);
  });
});
