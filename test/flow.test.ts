import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { lines, ROOT, tempDir, writeFiles } from "./support/files.ts";
import { calling, flow, flowHost, line, on } from "./support/flows.ts";
import { echo, fn, latch } from "./support/hosts.ts";
import { mockModel, never } from "./support/model.ts";

const says = (name, text) => fn(name, () => text);
const pure = (run) => ({ run, readOnly: true });
const agents = [echo, says("one", "1"), says("two", "2")];
const sendersIn = (text) => Array.from(text.matchAll(/<message from="(.*?)">/g), ([, name]) => name);

describe("memory", () => {
  test("no filter means everything so far; a filter selects in the order of arrival", async () => {
    const s = await flowHost({ agents });
    const ending = (input_filter) =>
      s.run(
        { agents: ["one", "two", on("echo", "last", { input_filter })], workflow: line("one", "two", "last") },
        { input: "hi" },
      );
    expect(sendersIn((await ending()).result)).toEqual(["input", "one", "two"]);
    expect(sendersIn((await ending(["two", "input"])).result)).toEqual(["input", "two"]);
    expect((await ending("one")).result).toBe("1");
  });

  test("a sub-workflow sees what is forwarded, under its first producer, and returns only its last output", async () => {
    const s = await flowHost({ agents, functions: { show: pure(({ node_outputs }) => node_outputs) } });
    const inner = {
      name: "inner",
      input_filter: ["input"],
      function_nodes: [calling("show", "show", { input_filter: ["input"] })],
      workflow: line("show"),
    };
    const middle = {
      name: "middle",
      input_filter: ["one"],
      agents: [on("two", "private")],
      ariums: [inner],
      workflow: line("private", "inner"),
    };
    const run = await s.run(
      {
        agents: ["one"],
        ariums: [middle],
        function_nodes: [calling("show", "all")],
        workflow: line("one", "middle", "all"),
      },
      { input: "hi" },
    );
    expect(run.result).toEqual({ input: ["hi"], one: ["1"], middle: [{ one: ["1"] }] });
  });

  test("a filter whose branch was not taken is warned of, and fails the run", async () => {
    const s = await flowHost({ agents });
    const arium = {
      agents: [on("echo", "first"), "one", on("echo", "last", { input_filter: ["one"] })],
      routers: [{ name: "r", type: "field_match", field: "go", routes: { true: "one" }, default: "last" }],
      workflow: {
        start: "first",
        edges: [
          { from: "first", to: ["one", "last"], router: "r" },
          { from: "one", to: "last" },
        ],
        end: "last",
      },
    };
    expect((await s.check(arium)).notices.join()).toContain("selects nothing");
    expect((await s.run(arium, { input: '{"go":true}' })).result).toBe("1");
    expect((await s.run(arium, { input: '{"go":false}' })).error).toBe(
      "last: Its input_filter selects nothing: none of one has run.",
    );
  });
});

describe("variables", () => {
  const speaker = { name: "a", job: "Speak <language> in <answer></answer> tags." };
  const sub = (more) => ({
    ariums: [{ name: "sub", agents: [speaker], workflow: line("a"), ...more }],
    workflow: line("sub"),
  });

  test("are inherited unless shut out, and neither values nor input are scanned again", async () => {
    const model = await mockModel(({ system, all }) => `${system.split("\n")[0]} ${all}`);
    const s = await flowHost(model.config);
    const params = { input: "<language>", args: { language: "$& <other>", other: "no" } };
    expect((await s.run(sub(), params)).result).toBe("Speak $& <other> in <answer></answer> tags. <language>");
    await expect(s.run(sub({ inherit_variables: false }), params)).rejects.toThrow(
      '"sub" has inherit_variables: false',
    );
    const own = sub({ inherit_variables: false, variables: { language: "Manx" } });
    expect((await s.run(own, params)).result).toContain("Speak Manx");
  });
});

describe("agents", () => {
  test("a parser's schema is enforced, with the error sent back", async () => {
    const good = { n: 1, x: null, kind: "a", level: "high", tags: [{ ok: true }] };
    const model = await mockModel(({ messages }) =>
      JSON.stringify(messages.length > 1 ? good : { ...good, n: 1.5, level: "mid" }),
    );
    const s = await flowHost(model.config);
    const fields = [
      { name: "n", type: "int" },
      { name: "x", type: "float" },
      { name: "note", type: "str", required: false },
      { name: "kind", type: "enum", values: ["a", "b"] },
      { name: "level", type: "literal", values: [{ value: "high", description: "Urgent" }] },
      { name: "tags", type: "array", items: { type: "object", fields: [{ name: "ok", type: "bool" }] } },
    ];
    const run = await s.run({
      agents: [{ name: "a", job: "Rate.", parser: { name: "P", fields } }],
      workflow: line("a"),
    });
    expect(run.result).toEqual(good);
    expect(model.requests[0].all).toContain("high: Urgent");
    expect(model.requests[1].last).toMatch(/#\/n.*#\/level/s);
  });

  test("models go through aliases and the roster; an agent can come from a file", async () => {
    const model = await mockModel((request) => `${request.model}: ${request.system.split("\n")[0]}`);
    const s = await flowHost({
      ...model.config,
      agents,
      models: { ...model.config.models, aliases: { "id-7": "mock/seven" } },
    });
    writeFiles(s.workdir, { "parts/a.yaml": "agent:\n  job: From a file.\n  model: { provider: mock, name: big }\n" });
    const reply = async (agent) => (await s.run({ agents: [{ name: "a", ...agent }], workflow: line("a") })).result;
    expect(await reply({ job: "J", model: { provider: "rootflo", model_id: "id-7" } })).toBe("seven: J");
    expect(await reply({ job: "J", model: { provider: "openai", name: "gpt-4o" } })).toBe("test-model: J");
    expect(await reply({ job: "J", model: "two" })).toBe("2");
    expect(await reply({ yaml_file: "parts/a.yaml" })).toBe("big: From a file.");
  });

  test("settings reach the model", async () => {
    const model = await mockModel(() => "ok");
    const s = await flowHost(model.config);
    const agent = { name: "a", job: "J", model: { max_tokens: 99 }, settings: { temperature: 0 } };
    await s.run({ agents: [agent], workflow: line("a") });
    expect(model.server.getLastRequest().body).toMatchObject({ temperature: 0, max_tokens: 99 });
  });

  test("a worker is read-only unless it asks for more, even in a full session", async () => {
    const model = await mockModel(({ tools }) => (tools.includes("write_file") ? "writes" : "reads"));
    const s = await flowHost(model.config, { session: { permissions: "full" } });
    const reply = async (agent) =>
      (await s.run({ agents: [{ name: "general", ...agent }], workflow: line("general") })).result;
    expect([
      await reply(),
      await reply({ permissions: "edit" }),
      await reply({ job: "J", tools: ["write_file"] }),
    ]).toEqual(["reads", "writes", "writes"]);
  });

  test("a failure ends the run, and resuming does only the rest", async () => {
    const runs = [];
    const flaky = fn("flaky", () => (runs.push("flaky") > 2 ? "ok" : ""));
    const s = await flowHost({ agents: [fn("first", () => `${runs.push("first")}`), flaky, echo] });
    const failed = await s.run({ agents: ["first", "flaky", "echo"], workflow: line("first", "flaky", "echo") });
    expect([failed.status, failed.error]).toEqual(["failed", expect.stringMatching(/^flaky: /)]);
    expect((await s.nodes(failed.id)).map(({ status }) => status)).toEqual(["completed", "failed", "skipped"]);
    await s.call("workflow.resume", { run_id: failed.id });
    expect((await s.waitFor(failed.id)).status).toBe("completed");
    expect(runs).toEqual(["first", "flaky", "flaky"]);
  });
});

describe("routers", () => {
  const counter = (max_steps, routes = { false: "count", true: "done" }) => ({
    function_nodes: [calling("count", "count"), calling("passthrough", "done", { input_filter: ["count"] })],
    routers: [{ name: "r", type: "field_match", field: "state.enough", routes }],
    workflow: {
      start: "count",
      edges: [{ from: "count", to: ["count", "done"], router: "r" }],
      end: ["done"],
      max_steps,
    },
  });
  const functions = { count: pure(({ n = 0, until }) => ({ n: n + 1, state: { enough: n + 1 >= until } })) };

  test("field_match drives a cycle, which is stopped at the step limit", async () => {
    const s = await flowHost({ functions });
    const run = await s.run(counter(), { args: { until: 3 } });
    expect(run.result.map(({ n }) => n)).toEqual([1, 2, 3]);
    expect((await s.nodes(run.id)).map(({ node }) => node)).toEqual(["count", "done", "count#2", "count#3"]);
    expect((await s.run(counter(), { args: { until: 34 } })).status).toBe("completed");
    expect((await s.run(counter(), { args: { until: 35 } })).error).toContain("No end node was reached in 35 steps");
    expect((await s.run(counter(40), { args: { until: 35 } })).status).toBe("completed");
    expect((await s.run(counter(5, { true: "done" }), { args: { until: 2 } })).error).toContain(
      '"state.enough" is "false", which has no route',
    );
  });

  const options = { one: "For firsts", two: "For seconds" };
  test.each([
    ["smart", { routing_options: options }, "For seconds", false],
    [
      "task_classifier",
      { task_categories: { two: { description: "D", keywords: ["pair"] } } },
      "Keywords: pair",
      false,
    ],
    ["conversation_analysis", { routing_logic: options }, "For seconds", false],
    ["reflection", { flow_pattern: ["echo", "echo", "two"] }, "echo → echo → two", true],
    ["plan_execute", { agents: options }, "For seconds", true],
  ])("%s is one model call with an enum", async (type, keys, told, repeats) => {
    const picks = ["echo", "two"];
    const model = await mockModel(() => JSON.stringify({ next: picks.shift() }));
    const s = await flowHost({ ...model.config, agents });
    const run = await s.run({
      agents: ["echo", "one", "two"],
      routers: [{ name: "r", type, ...keys }],
      workflow: {
        start: "echo",
        edges: [{ from: "echo", to: ["one", "two", "end"], router: "r" }],
        end: ["one", "two"],
      },
    });
    expect(run.error ?? run.result).toBe("2");
    const [{ system, all }] = model.requests;
    expect(system + all).toContain(told);
    expect(all).toContain(`"enum":${JSON.stringify(repeats ? ["one", "two", "echo"] : ["one", "two"])}`);
    expect((await s.nodes(run.id)).some(({ node }) => node === "echo#2")).toBe(repeats);
  });
});

describe("iterators", () => {
  const each = (forward_all_results) => ({
    function_nodes: [calling("split", "items")],
    ariums: [{ name: "sub", agents: ["echo"], workflow: line("echo") }],
    foreach_nodes: [{ name: "each", execute_node: "sub", input_filter: ["items"], forward_all_results }],
    workflow: line("items", "each"),
  });

  test("each item gets fresh memory; the last result is kept, or all", async () => {
    const s = await flowHost({ agents });
    expect((await s.run(each(true), { input: '["a","b","c"]' })).result).toEqual(["a", "b", "c"]);
    expect((await s.run(each(false), { args: { items: ["a", "b", "c"] } })).result).toBe("c");
    expect((await s.run(each(true), { input: "[]" })).result).toEqual([]);
    expect((await s.run(each(true), { input: '{"field":"physics","items":["a"]}' })).result).toEqual(["a"]);
    const around = { ariums: [{ name: "all", ...each(true) }], workflow: line("all") };
    expect((await s.run(around, { input: '["a"]' })).result).toEqual(["a"]);
  });

  test("too many items are refused before the first runs", async () => {
    const s = await flowHost({ agents, limits: { fanOut: 2 } });
    expect((await s.run(each(true), { input: "[1,2,3]" })).error).toContain("limits.fanOut is 2");
    expect((await s.call("tasks.list")).tasks).toHaveLength(1);
  });
});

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
      "a.png": Buffer.from([137, 80]),
      "b.png": Buffer.from([137, 81]),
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
