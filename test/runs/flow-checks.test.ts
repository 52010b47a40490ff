import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ROOT, read, writeFiles } from "../support/files.ts";
import { calling, claimProject, flow, flowHost, line, on, withFlows } from "../support/flows.ts";
import { echo, fn, rookery, served } from "../support/hosts.ts";
import { mockModel } from "../support/model.ts";

describe("a mistake is refused before the run, with its line and its fix", () => {
  const example = (name) => read(ROOT, "examples/claim-review/.rookery/workflows", `${name}.yaml`);
  test.each([
    [
      "claim-review",
      "input_filter: [input]",
      "input_filter: [load_claim]",
      '"load_claim" is a node of the parent, so here it selects nothing. Inside a sub-workflow, what the parent forwarded is "input": write input_filter: [input].',
    ],
    ["claim-review", "to: [decide]", "to: [decied]", 'there is no node "decied". Did you mean "decide"?'],
    ["claim-review", "[brief, photos]", "[brief, photo]", 'there is no node "photo". Did you mean "photos"?'],
    ["claim-review", "[load_claim]", "[decide]", '"decide" never runs before "photo_review"'],
    ["claim-review", "[brief]", "[]", "an empty filter selects nothing"],
    ["claim-review", "read_files", "read_file", 'there is no function "read_file". Did you mean "read_files"?'],
    ["claim-review", "id: photo-brief", "id: photo-breif", 'Did you mean "photo-brief"?'],
    ["claim-review", "input_filter: [brief]", "input_fliter: [brief]", 'Did you mean "input_filter"?'],
    ["claim-review", "type: str", "type: enum", 'a field of type enum needs "values"'],
    [
      "full-review",
      "<language>",
      "<langauge>",
      "the variable <langauge> has no value. Did you mean <language>? Give it with --var langauge=VALUE.",
    ],
    ["full-review", "photo-review@1", "photo-review@7", '"claims/photo-review" has no version 7. It has: 1.'],
    ["full-review", "to: [photo-review]", "to: [claims/photo-review@1]", 'write "photo-review"'],
    ["full-review", ", router: by_decision", "", "for parallel work use a step workflow or a script"],
    ["full-review", "router: by_decision", "router: decision", 'there is no router "decision"'],
    ["full-review", "refer: referred", "refer: end", "route to a passthrough function node"],
    ["full-review", "refer: referred", "refer: decide", '"decide" is not a target of the edge from "decide"'],
  ])("%s: %s → %s", async (name, right, wrong, message) => {
    const model = await mockModel(() => "Never asked.");
    const s = await flowHost(model.config, { workdir: claimProject() });
    await s.trust();
    const text = example(name);
    const lineNumber = text.slice(0, text.indexOf(right)).split("\n").length;
    const error = await s
      .run(text.replace(right, wrong), { args: { language: "Welsh" } })
      .catch((refusal) => refusal.message);
    expect(error).toContain(message);
    expect(error).toMatch(new RegExp(`^${s.workdir}/flow.yaml:${lineNumber}:\\d+: [^\\n]*$`));
    expect((await s.call("workflow.list")).runs).toEqual([]);
  });
});

test("the shape of the graph is checked", async () => {
  const s = await flowHost({ agents: [echo], limits: { depth: 2 } });
  const [a, b] = [on("echo", "a"), on("echo", "b")];
  const errors = async (arium) => (await s.check(arium)).errors.join("\n");
  const loop = { start: "a", edges: [{ from: "a", to: "a" }], end: "b" };
  expect(await errors({ agents: [a, b], workflow: { ...line("a"), end: "b" } })).toContain('nothing follows "a"');
  expect(await errors({ agents: [a, b], workflow: loop })).toContain("no end node can be reached");
  expect(await errors({ agents: [{ ...a, input_filter: "a" }, b], workflow: loop })).toContain("the first time");
  expect(await errors({ agents: [a, a], workflow: line("a") })).toContain('two nodes called "a"');
  expect(await errors({ agents: ["ecko"], workflow: line("ecko") })).toContain('Did you mean "echo"?');
  const wrap = (body) => ({ ariums: [{ name: "sub", ...body }], workflow: line("sub") });
  expect(await errors(wrap(wrap({ agents: [a], workflow: line("a") })))).toContain("limits.depth is 2");
  const inline =
    "arium:\n  workflow: { start: a, end: a }\n  agents:\n    - name: a\n      yaml_config: |\n        agent:\n          jbo: x\n";
  expect(await errors(inline)).toMatch(/flow.yaml:7:\d+: agent.jbo: unknown key "jbo"/);
});

test("a trusted flow can't bring in a project file that has changed since", async () => {
  const s = await flowHost({ agents: [echo] });
  const parts = {
    ".rookery/parts/sub.yaml": flow({ agents: ["echo"], workflow: line("echo") }),
    ".rookery/parts/agent.yaml": "agent: { agent: echo }\n",
  };
  const main = flow({
    agents: [{ name: "a", yaml_file: "../parts/agent.yaml" }],
    ariums: [{ name: "sub", yaml_file: "../parts/sub.yaml", input_filter: "a" }],
    workflow: line("a", "sub"),
  });
  for (const [name, text] of Object.entries(parts)) {
    await s.trust({ ...parts, ".rookery/workflows/main.yaml": main });
    expect((await s.runNamed("main", { input: "hi" })).result).toBe("hi");
    writeFiles(s.workdir, { [name]: `${text}# changed\n` });
    await expect(s.runNamed("main")).rejects.toThrow(`${name} is not trusted yet`);
  }
});

test("a file reads the same with a byte order mark, any line ending, or a key left blank", async () => {
  const s = await flowHost({ agents: [echo] });
  const text = `\ufeff${flow({ agents: ["echo"], workflow: line("echo") })}  routers:\n`;
  for (const ending of ["\n", "\r\n", "\r"])
    expect((await s.run(text.replaceAll("\n", ending), { input: "hi" })).result).toBe("hi");
});

test("with no model, a flow can be checked but not run, and that is said once", async () => {
  const s = await flowHost({}, { workdir: claimProject() });
  await s.trust();
  const params = { workflow: "full-review", args: { language: "Welsh" } };
  expect(await s.call("workflow.validate", params)).toMatchObject({
    errors: [],
    notices: [expect.stringContaining("No model")],
  });
  await expect(s.call("workflow.run", params)).rejects.toMatchObject({ kind: "model_not_available" });
});

test("whatever the checks let through without a word runs to its end or its step limit", async () => {
  const names = ["a", "b", "constructor", "__proto__"];
  const name = fc.constantFrom(...names);
  const node = fc.record({
    to: fc.uniqueArray(name, { minLength: 1, maxLength: 2 }),
    filter: fc.option(fc.uniqueArray(fc.constantFrom("input", ...names), { minLength: 1, maxLength: 2 }), {
      nil: undefined,
      freq: 2,
    }),
  });
  let picks = 0;
  const s = await flowHost({
    functions: { pick: { run: () => ({ way: (++picks * 7) % 3 ? 0 : 1 }), readOnly: true } },
  });
  let ran = 0;
  const property = fc.asyncProperty(fc.tuple(node, node, node, node), async (nodes) => {
    const arium = {
      function_nodes: nodes.map(({ filter }, i) => calling("pick", names[i], { input_filter: filter })),
      routers: nodes.map(({ to }, i) => ({
        name: `r${i}`,
        type: "field_match",
        field: "way",
        routes: { 0: to[0] },
        default: to.at(-1),
      })),
      workflow: {
        start: "a",
        edges: nodes.slice(0, 3).map(({ to }, i) => ({ from: names[i], to, router: `r${i}` })),
        end: "__proto__",
        max_steps: 8,
      },
    };
    const { errors, notices } = await s.check(arium);
    if (errors.length || notices.join().includes("selects nothing")) return;
    ran++;
    expect((await s.run(arium)).error ?? "completed").toMatch(/^completed$|^No end node was reached in 8 steps/);
  });
  await fc.assert(property, { seed: 7, numRuns: 120 });
  expect(ran).toBeGreaterThan(10);
});

describe("saved versions", () => {
  const saying = (text) =>
    flow({ function_nodes: [calling("split", "f", { prefilled_params: { items: [text] } })], workflow: line("f") });
  const using = (name) => ({ ariums: [{ name }], workflow: line(name.replace(/.*\/|@.*/g, "")) });

  test("a reference is pinned or the newest, nests, and is inlined when the run starts", async () => {
    const s = await flowHost({ agents: [fn("echo", () => "x")] });
    const save = async (name, text) =>
      (await s.call("workflow.save", { name, file: join(writeFiles(s.workdir, { "new.yaml": text }), "new.yaml") }))
        .reference;
    for (let version = 1; version <= 10; version++)
      expect(await save("team/say", saying(`v${version}`))).toBe(`team/say@${version}`);
    await save("team/outer", flow(using("team/say@2")));
    const newest = await s.run(using("team/say"));
    expect([newest.result, (await s.run(using("team/outer"))).result]).toEqual([["v10"], ["v2"]]);
    await save("team/say", saying("v11"));
    expect((await s.waitFor((await s.call("workflow.restart", { run_id: newest.id })).run_id)).result).toEqual(["v10"]);

    await save("team/say", flow(using("team/outer")));
    await save("team/outer", flow(using("team/say@1")));
    await save("team/outer", flow(using("team/say"))).catch(() => {});
    await expect(s.runNamed("team/say")).rejects.toThrow(/cycle: \S+say@12.yaml → \S+outer@3.yaml → \S+say@12.yaml/);
  });

  test("the command saves what is sound, refuses the rest, and runs it with --var", async () => {
    const s = withFlows(await served());
    const sound = flow({
      function_nodes: [
        calling("split", "f", { prefilled_params: { field: "input_list" } }),
        calling("read_files", "g"),
      ],
      workflow: line("f", "g"),
    });
    writeFiles(s.workdir, { "a.yaml": sound, "bad.yaml": flow(using("team/none")), "note.txt": "A note." });
    const cli = (...args) => rookery(["workflow", ...args], { home: s.home, cwd: s.workdir });
    const [saved, bad, climbing] = await Promise.all([
      cli("save", "team/a", "a.yaml"),
      cli("save", "team/b", "bad.yaml"),
      cli("save", "../a", "a.yaml"),
    ]);
    expect([saved.code, saved.stdout]).toEqual([0, "team/a@1\n"]);
    expect([bad.code, bad.stderr]).toEqual([2, expect.stringContaining("bad.yaml:3:")]);
    expect([climbing.code, climbing.stderr]).toEqual([2, expect.stringContaining("is not NAMESPACE/NAME")]);
    expect(
      (await s.call("workflow.definitions")).workflows.filter(({ scope }) => scope === "home").map(({ name }) => name),
    ).toEqual(["team/a@1"]);
    expect((await cli("run", "team/a", "--var", "paths=note.txt")).stdout).toBe("A note.\n");
  });
});
