import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { lines, ROOT, tempDir, writeFiles } from "../support/files.ts";
import { calling, flow, flowHost, line, pure, says } from "../support/flows.ts";
import { latch } from "../support/hosts.ts";
import { png } from "../support/images.ts";
import { mockModel, never } from "../support/model.ts";

describe("functions", () => {
  const only = (function_name, prefilled_params) => ({
    function_nodes: [calling(function_name, "f", { prefilled_params })],
    workflow: line("f"),
  });

  test("params are messages, then variables, then prefilled ones", async () => {
    const s = await flowHost({
      agents: [says("json", 'Here: {"b":"agent","c":"agent","d":"agent"}')],
      functions: { show: pure((params) => params) },
    });
    const run = await s.run(
      {
        agents: ["json"],
        function_nodes: [calling("show", "f", { prefilled_params: { d: "prefilled" } })],
        workflow: line("json", "f"),
      },
      { input: '{"a":"input","b":"input"}', args: { c: "variable", d: "variable" } },
    );
    expect(run.result).toMatchObject({
      a: "input",
      b: "agent",
      c: "variable",
      d: "prefilled",
      node_outputs: { input: [{ b: "input" }] },
    });
  });

  test("a file needs trust for its content, runs in the sandbox, and is stored with the run", async () => {
    const s = await flowHost();
    const file = (source) => ({ ".rookery/functions/f.js": source });
    writeFiles(s.workdir, file("export default () => 1"));
    await expect(s.run(only("f"))).rejects.toThrow("is not trusted yet");
    await s.trust(file("export default async ({ n }) => ({ twice: n * 2 })"));
    const run = await s.run(only("trigger_message_processor", { message_processor_id: "f", n: 4 }));
    expect(run.result).toEqual({ twice: 8 });
    await s.trust(file("export default () => {\n  return process.env;\n}"));
    expect((await s.run(only("f"))).error).toMatch(/f\.js:2: .*no files, network, process/);
    expect((await s.waitFor((await s.call("workflow.restart", { run_id: run.id })).run_id)).result).toEqual({
      twice: 8,
    });
    await expect(s.run(only("../functions/f"))).rejects.toThrow("there is no function");
  });

  test("read_files stays in the workdir, and keeps keys out", async () => {
    const s = await flowHost({}, { env: { OPENAI_API_KEY: "sk-test-0123456789abcdef" } });
    const outside = join(tempDir({ "x.txt": "x" }), "x.txt");
    writeFiles(s.workdir, { "a.txt": "\ufeffkey sk-test-0123456789abcdef", "b.bin": Buffer.from([0, 1]) });
    symlinkSync(outside, join(s.workdir, "link.txt"));
    const reading = async (paths) => {
      const run = await s.run(only("read_files", { paths }));
      return run.error ?? run.result;
    };
    expect(await reading("a.txt")).toBe("key [secret]");
    for (const path of [outside, "link.txt"])
      expect(await reading([path])).toContain("is outside the working directory");
    expect(await reading(["a.txt", "no.png"])).toContain("There is no file no.png");
    expect(await reading("b.bin")).toContain("b.bin is not UTF-8 text");
    expect(await reading(undefined)).toContain('Its input has no "paths"');
  });

  test("an image leaves a sub-workflow only as its last output", async () => {
    const model = await mockModel(
      ({ messages }) => `${JSON.stringify(messages).split("image/png;base64").length - 1} images`,
    );
    const s = await flowHost(model.config);
    writeFiles(s.workdir, {
      "a.png": png(1),
      "b.png": png(2),
      "load.yaml": flow(only("read_files")),
    });
    const arium = {
      ariums: [{ name: "load", yaml_file: "load.yaml" }],
      agents: [{ name: "a", job: "Look." }],
      workflow: line("load", "a"),
    };
    expect((await s.run(arium, { args: { paths: ["a.png", "b.png"] } })).result).toBe("2 images");
  });

  test("one that can change things is never called twice unasked, and not in a read-only run", async () => {
    let calls = 0;
    const s = await flowHost({ functions: { charge: () => (++calls === 1 ? never() : "charged") } });
    const run_id = await s.startFlow(only("charge"));
    await expect.poll(() => calls).toBe(1);
    await s.restart();
    await s.waitFor(run_id);
    const [{ request_id, question }] = (await s.call("approval.pending")).questions;
    expect([question, calls]).toEqual([expect.stringContaining("was cut off"), 1]);
    await s.call("clarify.respond", { request_id, answer: "yes" });
    expect([(await s.waitFor(run_id)).result, calls]).toEqual(["charged", 2]);
    expect((await s.run(only("charge"), { permissions: "read-only" })).error).toContain("This run is read-only");
  });

  test("an MCP tool gets only the arguments that it declares, and asks first", async () => {
    const notes = { command: process.execPath, args: [join(ROOT, "test/support/mcp-server.mjs"), "stdio"] };
    const s = await flowHost({ mcpServers: { notes }, allow: { tools: ["mcp__notes__add"] } });
    expect((await s.run(only("mcp__notes__add", { a: 1 }), { args: { b: "2" } })).result).toBe("sum 3");
    expect((await s.run(only("add", { a: 1 }))).status).toBe("failed");
    await expect(s.run(only("note.wrote"))).rejects.toThrow('Did you mean "note.write"?');
    const writing = [only("note.write"), { input: '{"text":"hello","private":"mine"}' }];
    const answering = async (choice, between) => {
      const run_id = await s.startFlow(...writing);
      await s.approvals();
      await between?.();
      const [{ approval_id, description }] = await s.approvals();
      expect(description).toContain('with {"text":"hello"}');
      await s.call("approval.respond", { approval_id, choice });
      return (await s.waitFor(run_id)).status;
    };
    expect([await answering("deny"), await answering("deny_stop"), lines(s.workdir, "notes.txt")]).toEqual([
      "failed",
      "stopped",
      [],
    ]);
    expect([await answering("allow", s.restart), lines(s.workdir, "notes.txt")]).toEqual(["completed", ["hello"]]);
    expect((await s.run(writing[0], { permissions: "read-only" })).error).toContain("This run is read-only");
  });

  test("pause holds the next function, and stop aborts the running one", async () => {
    const [first, signals] = [latch(), []];
    const s = await flowHost({
      functions: { first: pure(() => first), second: pure((_, { signal }) => signals.push(signal) && never()) },
    });
    const run_id = await s.startFlow({
      function_nodes: [calling("first", "a"), calling("second", "b")],
      workflow: line("a", "b"),
    });
    await s.call("workflow.pause", { run_id });
    first.open(1);
    await s.nodes(run_id);
    expect(signals).toEqual([]);
    await s.call("workflow.resume", { run_id });
    await expect.poll(() => signals.length).toBe(1);
    await s.call("workflow.stop", { run_id });
    expect([signals[0].aborted, (await s.nodes(run_id))[1].status]).toEqual([true, "cancelled"]);
  });
});
