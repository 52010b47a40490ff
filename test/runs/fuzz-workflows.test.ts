// Whatever is in a workflow's file or a template, the outcome is a result or a clear error.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: step workflows write their placeholders so
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { hasEnded } from "../../protocol/enums.ts";
import { writeFiles } from "../support/files.ts";
import { calling, flowHost, line, on } from "../support/flows.ts";
import { damagedText, damagedValue, expectClear, FUZZ_TIMEOUT, fuzz, resultOrRefusal } from "../support/fuzz.ts";
import { echo, fn } from "../support/hosts.ts";

const REPLY = '{"count":2}';
const config = { agents: [echo, fn("data", () => REPLY)] };
const given = { args: { word: "plum" } };

const STEPS = {
  name: "sample",
  execution_mode: "streaming",
  token_budget: 1000,
  steps: [
    { id: "scan", agent: "data", task: "Look at ${input} and ${args.word}", fail_fast: true },
    { id: "fix", agent: "echo", needs: ["scan"], task: "${scan.count}", when: { ">": [{ var: "scan.count" }, 0] } },
    { id: "sum", agent: "echo", needs: ["fix"], task: "${fix}", input: { all: ["${scan}", { n: "${scan.count}" }] } },
    { id: "sub", workflow: "leaf", needs: ["sum"], task: "${sum}" },
  ],
};

const FLOW = {
  metadata: { name: "sample" },
  arium: {
    agents: [
      on("data", "first", { job: "Count <word>.", parser: { name: "p", fields: [{ name: "count", type: "int" }] } }),
      on("echo", "last", { input_filter: ["each", "first"], settings: { temperature: 0 } }),
    ],
    function_nodes: [calling("split", "items", { prefilled_params: { items: [1, 2] } })],
    ariums: [
      { name: "inner", variables: { word: "fig" }, agents: [on("echo", "say")], workflow: line("say") },
      { name: "leaf", input_filter: ["first"] },
    ],
    iterators: [{ name: "each", execute_node: "inner", input_filter: ["items"], forward_all_results: true }],
    routers: [{ name: "pick", type: "field_match", field: "count", routes: { 2: "items" }, default: "leaf" }],
    workflow: {
      start: "first",
      edges: [{ from: "first", to: ["items", "leaf"], router: "pick" }, ...line("items", "each", "last").edges],
      end: ["last", "leaf"],
    },
  },
};

const PLAYBOOK = {
  version: 1,
  taskSummary: "About {{ params.word }}",
  mode: "dag",
  confirm: false,
  triggers: { keywords: ["sample"] },
  params: { word: { type: "string", required: true }, size: { type: "enum", enum: ["s", 2], default: "s" } },
  nodes: [
    { id: "a", subagent: "data", promptTemplate: "${params.size} {{ inputs.note }}", inputs: { note: "text" } },
    { id: "b", subagent: "echo", promptTemplate: "{{ a.output }} {{ a.output_path }}", dependsOn: ["a"] },
  ],
};

const META = {
  name: "sample",
  phases: [{ title: "Look" }],
  args: { word: { type: "string", required: true, enum: ["plum"] } },
};
const script = (meta) => `// A sample.
export const meta = ${JSON.stringify(meta, null, 1)};
const [found] = await parallel([() => agent(\`Look at \${args.word}\`, { agent: "data", json: true })]);
return workflow("leaf", { count: found.count });
`;

const yaml = (value) => stringify(value, { aliasDuplicateObjects: false });
const FORMATS = [
  ["steps.json", STEPS, (value) => JSON.stringify(value, null, 1), 150],
  ["steps.yaml", STEPS, yaml, 50],
  ["flow.yaml", FLOW, yaml, 100],
  [
    "playbook.md",
    PLAYBOOK,
    (spec) => `---\nname: sample\ndescription: A sample.\n---\nProse.\n\`\`\`yaml playbook-spec\n${yaml(spec)}\`\`\`\n`,
    100,
  ],
  ["script.js", META, script, 40],
];

test.each(FORMATS)("a damaged %s", FUZZ_TIMEOUT, async (file, good, write, cases) => {
  const s = await flowHost(config);
  writeFiles(s.home, { "workflows/leaf.json": { steps: [{ id: "only", agent: "data", task: "${input}" }] } });
  const workflow = `sample/${file}`;
  const params = file.endsWith(".md") ? given : { ...given, input: file.endsWith(".js") ? undefined : "text" };

  async function attempt(text) {
    writeFiles(s.workdir, { [workflow]: text });
    const { errors } = await s.call("workflow.validate", { workflow, ...params });
    for (const error of errors) expectClear(error);
    const run_id = errors.length ? undefined : await resultOrRefusal(() => s.start(workflow, params));
    if (!run_id) return "refused";
    const run = await s.waitFor(run_id);
    if (!hasEnded(run)) await s.call("workflow.stop", { run_id });
    // A script's own mistakes are told in the engine's words, with their line.
    if (run.error) file.endsWith(".js") ? expect(run.error).toMatch(/script\.js/) : expectClear(run.error);
    return run.error ?? run.status;
  }

  expect(await attempt(write(good))).toBe("completed");
  const seen = new Set();
  await fuzz(cases, fc.oneof(damagedValue(good).map(write), damagedText(write(good))), async (text) => {
    seen.add(await attempt(text));
  });
  expect([...seen]).toEqual(expect.arrayContaining(["refused", "completed"]));
});

test("what is nested without end, given twice or of the wrong kind is refused by name", async () => {
  const s = await flowHost(config);
  const deep = (levels) => "[".repeat(levels) + "]".repeat(levels);
  const cases = [
    ["w.json", deep(300), "w.json:1:1: it is nested more than 200 levels deep."],
    ["w.json", deep(50_000), "w.json:1:1: it is nested more than 200 levels deep."],
    // The column shows that it was read no further.
    ["w.yaml", deep(100_000), "w.yaml:1:203: it is nested more than 200 levels deep."],
    ["w.yaml", deep(200), "this is none of the workflow formats"],
    ["w.json", `[${"1,".repeat(200_001)}]`, "it has more than 200000 keys, values and list items."],
    ["w.yaml", `[${"1,".repeat(200_001)}]`, "it has more than 200000 keys, values and list items."],
    ["w.yaml", "```yaml\nsteps: []\n```", "Remove the ``` lines around it."],
    ["w.yaml", "name:\u00a0a\nsteps: []", "This line has a no-break space"],
    ["w.yaml", "\n", "w.yaml:1:1: the file is empty."],
    ["w.yaml", "steps: []\n---\nsteps: []", "w.yaml:2:1: a second YAML document starts here"],
    ["w.yaml", "steps: [{ id: a, agent: echo, task: go, input: &x { again: *x } }]", "nested more than 200 levels"],
    ["w.yaml", "name: a\nsteps: []\nname: b", 'w.yaml:3:1: not valid YAML: the key "name" is given twice.'],
    ["w.json", { ...STEPS, execution_mode: { toString: 1 } }, 'execution_mode: "{"toString":1}" is not valid.'],
    ["w.js", script({ name: "w", args: { word: { enum: "plum" } } }), "args.word.enum: Invalid input: expected array"],
  ];
  for (const [workflow, content, message] of cases) {
    writeFiles(s.workdir, { [workflow]: content });
    await expect(s.start(workflow)).rejects.toThrow(message);
  }
  await expect(s.start("w.js", { args: JSON.parse(deep(50_000)) })).rejects.toThrow("params: it is nested more than");
  await expect(s.dag(deep(50_000))).rejects.toThrow("params: it is nested more than");
});

describe.each([
  ["a DAG node's", "{{ a.output }}", (s, texts) => s.dagOf(texts)],
  ["a step's", "${a}", (s, texts) => s.stepsOf(texts)],
])("%s template", (_name, token, run) => {
  async function twoNodes() {
    let output;
    let round = 0;
    const s = await flowHost({ agents: [echo, fn("source", () => output)] });
    const ways = {
      async dagOf(prompt_template) {
        // A DAG's ids are the session's, so each has its own.
        const a = `a${++round}`;
        const second = {
          id: `b${round}`,
          subagent: "echo",
          depends_on: [a],
          prompt_template: prompt_template.replace(/\ba\./g, `${a}.`),
        };
        return (await s.dag([{ id: a, subagent: "source", prompt_template: "go" }, second])).run_id;
      },
      stepsOf(task) {
        const steps = [
          { id: "a", agent: "source", task: "go" },
          { id: "b", agent: "echo", needs: ["a"], task },
        ];
        writeFiles(s.workdir, { "steps.json": { steps } });
        return s.start("steps.json");
      },
    };
    return async (template, says) => {
      output = says;
      return s.waitFor(await run(ways, template));
    };
  }

  const soup = (...pieces) => fc.array(fc.constantFrom(...pieces), { maxLength: 10 }).map((list) => list.join(""));
  const BRACES = ["{", "}", "{{", "}}", "$", "${", " ", "\n", "$&", "\\", "é😀", "HOME"];
  const NAMES = [
    "a",
    "b",
    ".",
    "output",
    "output_path",
    "inputs",
    "input",
    "args",
    "params",
    "ref:",
    "__proto__",
    "\0",
    "0",
  ];

  test("leaves other braces as typed, and never scans what is put in", FUZZ_TIMEOUT, async () => {
    const fill = await twoNodes();
    const texts = fc.tuple(fc.array(soup(...BRACES), { minLength: 2, maxLength: 4 }), soup(...BRACES, ...NAMES, token));
    await fuzz(60, texts, async ([between, said]) => {
      const around = between.map((text) => `<${text}>`);
      const { result, error } = await fill(around.join(token), `(${said})`);
      expect(error ?? result).toBe(around.join(`(${said})`));
    });
  });

  test("is filled, or refused in plain words", FUZZ_TIMEOUT, async () => {
    const fill = await twoNodes();
    const inside = soup(...NAMES, ".", " ").map((name) => token.replace(/a(\.output)?/, () => name));
    await fuzz(100, fc.array(fc.oneof(inside, soup(...BRACES, ...NAMES)), { maxLength: 3 }), async (parts) => {
      const run = await resultOrRefusal(() => fill(`<${parts.join("")}>`, REPLY));
      if (run?.error) expectClear(run.error);
      else if (run) expect(run.result).toMatch(/^<.*>$/s);
    });
  });
});
