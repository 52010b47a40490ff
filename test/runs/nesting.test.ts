// Any workflow as a node of any other.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: step workflows write their placeholders so
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { lines, ROOT, writeFiles } from "../support/files.ts";
import { calling, flow, flowHost, line, withFlows } from "../support/flows.ts";
import { echo, latch, served } from "../support/hosts.ts";
import { mockModel, never } from "../support/model.ts";

const script = (name, body) => ({ [`workflows/${name}.js`]: `export const meta = { name: "${name}" };\n${body}` });
const steps = (name, list) => ({ [`workflows/${name}.json`]: { steps: list } });
const arium = (name, body) => ({ [`workflows/${name}.yaml`]: flow(body) });
const playbook = (name, spec) => ({
  [`playbooks/${name}/playbook.md`]: [
    `---\nname: ${name}\ndescription: For a test.\n---`,
    "```yaml playbook-spec",
    stringify({ version: 1, taskSummary: name, mode: "dag", confirm: false, ...spec }),
    "```",
  ].join("\n"),
});

/** Two workers in turn. The first is told the argument `word`, and the second would like to edit. */
const CALLEES = {
  steps: steps("inner", [
    { id: "a", agent: "general", task: "FIRST ${args.word}" },
    { id: "b", agent: "general", task: "SECOND ${a}", needs: ["a"], permissions: "edit" },
  ]),
  playbook: playbook("inner", {
    params: { word: { type: "string", required: true } },
    nodes: [
      { id: "a", subagent: "general", prompt_template: "FIRST {{ params.word }}" },
      {
        id: "b",
        subagent: "general",
        prompt_template: "SECOND {{ a.output }}",
        depends_on: ["a"],
        permissions: "edit",
      },
    ],
  }),
  script: script(
    "inner",
    `const ask = async (...call) => (await agent(...call)) ?? Promise.reject(new Error("A worker failed."));
     return ask("SECOND " + (await ask("FIRST " + args.word)), { allowedTools: ["Write"] });`,
  ),
  flow: arium("inner", {
    agents: [
      { name: "a", job: "FIRST <word>" },
      { name: "b", job: "SECOND", input_filter: ["a"], tools: ["write_file"] },
    ],
    workflow: line("a", "b"),
  }),
};

const dagNode = (workflow) => ({ id: "sub", workflow, args: { word: "plum" } });
const CALLERS = {
  steps: (name, workflow) => steps(name, [{ id: "sub", workflow, input: { word: "plum" } }]),
  playbook: (name, workflow) => playbook(name, { params: { word: { type: "string" } }, nodes: [dagNode(workflow)] }),
  script: (name, workflow) => script(name, `return workflow("${workflow}", { word: "plum" });`),
  flow: (name, workflow) =>
    arium(name, { ariums: [{ name: workflow, variables: { word: "plum" } }], workflow: line(workflow) }),
};

const FORMATS = Object.keys(CALLEES);
const pairs = (outers) => outers.flatMap((outer) => FORMATS.map((inner) => [outer, inner]));

describe.each(pairs([...FORMATS, "dag"]))("%s calls %s", (outer, inner) => {
  async function nested(hold = () => {}) {
    const asked = [];
    const model = await mockModel(async ({ system, all, tools }) => {
      const worker = /FIRST|SECOND/.exec(system + all)[0];
      asked.push(worker);
      await hold(worker);
      if (worker === "FIRST") return /FIRST (\w+)/.exec(system + all)[1].toUpperCase();
      return `${/PLUM/.exec(all)} ${tools.includes("write_file") ? "writes" : "reads"}`;
    });
    const s = await flowHost(model.config, { session: { permissions: "full" } });
    writeFiles(s.home, { ...CALLEES[inner], ...CALLERS[outer]?.("outer", "inner") });
    let dags = 0;
    const start = async ({ permissions, budget } = {}) =>
      outer === "dag"
        ? (await s.dag([{ ...dagNode("inner"), id: `sub${++dags}`, permissions }], { background: true, budget })).run_id
        : s.start("outer", { permissions, budget });
    return { s, asked, start };
  }

  test("arguments go in, the result comes out, and the mode and budget hold", async () => {
    const { s, asked, start } = await nested();
    const detail = await s.call("workflow.wait", { run_id: await start() });
    expect(detail.run.error ?? detail.run.result).toBe("PLUM writes");
    expect(detail.output_tokens).toBeGreaterThan(0);

    // A worker that wants more than the run has is held to less, or refused.
    const narrow = await start({ permissions: "read-only" }).then(s.waitFor, (refusal) => ({ error: refusal.message }));
    expect(narrow.error ?? narrow.result).toMatch(/^PLUM reads$|read-only/);

    asked.length = 0;
    const spent = await s.waitFor(await start({ budget: { tokens: 1 } }));
    expect([spent.status, asked]).toEqual(["failed", ["FIRST"]]);
    expect(spent.error).toContain("budget.tokens is 1");
  });

  test("pause, stop and resume reach the inner run", async () => {
    const first = latch();
    const { s, asked, start } = await nested((worker) => worker === "FIRST" && first);
    const run_id = await start();
    const statuses = async (method, key) => (await s.call(method))[key].map(({ status }) => status);
    await expect.poll(() => asked).toEqual(["FIRST"]);
    await s.call("workflow.pause", { run_id });
    first.open();
    await expect
      .poll(async () => (await s.call("subagent.list")).items.filter(({ id }) => /-t\w+$/.test(id)).length)
      .toBe(2);
    await s.call("workflow.stop", { run_id });
    expect([await statuses("tasks.list", "tasks"), asked]).toEqual([["stopped", "stopped"], ["FIRST"]]);
    await s.call("workflow.resume", { run_id });
    const run = await s.waitFor(run_id);
    expect([run.error ?? run.result, asked]).toEqual(["PLUM writes", ["FIRST", "SECOND"]]);
  });
});

test.each(pairs(FORMATS))("a cycle of %s and %s is refused with its path", async (one, other) => {
  const s = await flowHost();
  writeFiles(s.home, { ...CALLERS[one]("ping", "pong"), ...CALLERS[other]("pong", "ping") });
  const { error } = await s.runNamed("ping").catch((refusal) => ({ error: refusal.message }));
  expect(error).toMatch(/cycle: \S+ping\S+ → \S+pong\S+ → \S+ping/);
});

test("a script calls a flow that calls a step workflow: killed at each level, it repeats nothing that had finished", async () => {
  const asked = [];
  const model = await mockModel(({ system, all }) => {
    const [, worker] = /DO (\S+)/.exec(system + all);
    const isNew = !asked.includes(worker);
    asked.push(worker);
    return isNew && worker.startsWith("cut") ? never() : `${worker}(${/\S+\(\S*\)/.exec(all) ?? ""})`;
  });
  const notes = { command: process.execPath, args: [join(ROOT, "test/support/mcp-server.mjs"), "stdio"] };
  const s = withFlows(await served({ ...model.config, mcpServers: { notes } }, { session: { permissions: "full" } }));
  const worker = (name, after) => ({ name, job: `DO ${name}`, input_filter: [after] });
  writeFiles(s.home, {
    ...script(
      "top",
      `const ask = (name, given) => agent("DO " + name + " " + given);
       const input = await ask("cut-script-in", await ask("script", ""));
       return ask("cut-script-out", await workflow("middle", { input }));`,
    ),
    ...arium("middle", {
      function_nodes: [calling("note.write", "note", { prefilled_params: { text: "once" } })],
      agents: [worker("flow", "input"), worker("cut-flow-in", "flow"), worker("cut-flow-out", "bottom")],
      ariums: [{ name: "bottom", input_filter: ["cut-flow-in"], inherit_variables: false }],
      workflow: line("flow", "note", "cut-flow-in", "bottom", "cut-flow-out"),
    }),
    ...steps("bottom", [
      { id: "a", agent: "general", task: "DO step ${input}" },
      { id: "b", agent: "general", task: "DO cut-step ${a}", needs: ["a"] },
    ]),
  });
  const order = [
    "script",
    "cut-script-in",
    "flow",
    "cut-flow-in",
    "step",
    "cut-step",
    "cut-flow-out",
    "cut-script-out",
  ];
  const run_id = await s.start("top");
  for (const cut of order.filter((name) => name.startsWith("cut"))) {
    await expect.poll(() => asked.at(-1)).toBe(cut);
    await s.crash();
  }
  const run = await s.waitFor(run_id);
  expect(run.error ?? run.result).toBe(order.reduce((inside, name) => `${name}(${inside})`, ""));
  // Only a call that was in the air is made again.
  expect(asked).toEqual(order.flatMap((name) => (name.startsWith("cut") ? [name, name] : [name])));
  expect(lines(s.workdir, "notes.txt")).toEqual(["once"]);
  expect((await s.call("tasks.list")).tasks.map(({ status }) => status)).toEqual([
    "completed",
    "completed",
    "completed",
  ]);
}, 60_000);

test.each(["steps", "playbook", "declaring"])(
  "a flow gives %s the arguments that it declares, from JSON or variables",
  async (inner) => {
    const s = await flowHost({ agents: [echo] });
    const callees = {
      steps: steps("inner", [{ id: "a", agent: "echo", task: "${args.word} ${args.size} | ${input}" }]),
      playbook: playbook("inner", {
        params: { word: { required: true }, size: { type: "integer", required: true } },
        nodes: [{ id: "a", subagent: "echo", prompt_template: "{{ params.word }} {{ params.size }} |" }],
      }),
      declaring: {
        "workflows/inner.js": `export const meta = { name: "inner", args: { word: { required: true }, size: { type: "integer" } } };
        return args.word + " " + args.size + " |";`,
      },
    };
    writeFiles(s.home, callees[inner]);
    const input = JSON.stringify({ word: "plum", size: 1, other: true });
    const run = await s.run(
      { ariums: [{ name: "inner" }], workflow: line("inner") },
      { input, args: { size: 3, unrelated: "x" } },
    );
    expect(run.error ?? run.result).toBe(inner === "steps" ? `plum 3 | ${input}` : "plum 3 |");
  },
);

test("references that multiply with each level are refused before they are all followed", async () => {
  const s = await flowHost({ agents: [echo], limits: { tasksPerRun: 20 } });
  for (let level = 0; level < 30; level++) {
    const ariums = ["left", "right"].map((name) => ({ name, yaml_file: `level${level + 1}.yaml` }));
    const body =
      level < 29 ? { ariums, workflow: line("left", "right") } : { agents: [{ name: "echo" }], workflow: line("echo") };
    writeFiles(s.home, arium(`level${level}`, body));
  }
  await expect(s.start("level0")).rejects.toThrow("too many sub-workflows: limits.tasksPerRun is 20");
});
