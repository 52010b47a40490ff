import { describe, expect, test } from "vitest";
import { writeFiles } from "../support/files.ts";
import { calling, flowHost, line, on, pure, says } from "../support/flows.ts";
import { echo, fn } from "../support/hosts.ts";
import { mockModel } from "../support/model.ts";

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
