// Each parser at its usual size and at ten times that, on sound input and on input that is wrong throughout.
// Cost in proportion shows as 10× or less. Then input past a limit, which must be refused quickly.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: step workflows write their placeholders so
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GCProfiler, getHeapStatistics } from "node:v8";
import { stringify } from "yaml";
import { chain, dagNodes, range } from "./shapes.mjs";
import { INSTANT_AGENT, median, megabytes, ms, runDag, timed, WIDE_LIMITS, withHost } from "./support.mjs";

const ROUNDS = 3;
const agent = INSTANT_AGENT.name;
const yaml = (value) => stringify(value, { aliasDuplicateObjects: false });

const steps = (count, misspelt = "") => ({
  steps: chain(count).map(({ id, parents }) => ({
    id,
    agent,
    task: parents.map((each) => `\${${each}}`).join("") || "go",
    needs: parents.map((each) => each + misspelt),
  })),
});

const flow = (count, misspelt = "", filterOf = ({ parents }) => parents) => ({
  arium: {
    agents: chain(count).map((task, i) => ({ name: task.id, agent, input_filter: i ? filterOf(task) : ["input"] })),
    workflow: {
      start: "n0",
      edges: chain(count).flatMap(({ id, parents }) => parents.map((from) => ({ from, to: [id + misspelt] }))),
      end: [`n${count - 1}`],
    },
  },
});

const playbook = (spec, head = "") =>
  `---\nname: p\n${head}---\n\`\`\`yaml playbook-spec\n${yaml({ mode: "dag", ...spec })}\`\`\`\n`;
const oneNode = (prompt_template) => playbook({ nodes: [{ id: "a", subagent: agent, prompt_template }] });
const oneStep = (fields) => ({ steps: [{ id: "a", agent, task: "go", ...fields }] });
const keys = (count) => Object.fromEntries(range(count).map((i) => [`key${i}`, i]));
const script = (body) => `export const meta = { name: "s" };\n${body}`;

/** What is read, the file's name, its usual size, its text at a size, and whether it is sound. */
const FILES = [
  ["Steps in JSON", "w.json", 500, (n) => JSON.stringify(steps(n)), true],
  ["Steps in YAML", "w.yaml", 500, (n) => yaml(steps(n)), true],
  ["Steps, each need misspelt", "w.json", 500, (n) => JSON.stringify(steps(n, "x")), false],
  ["Keys of one YAML map", "w.yaml", 2000, (n) => yaml(oneStep({ input: keys(n) })), true],
  ["Unknown keys of a step", "w.json", 2000, (n) => JSON.stringify(oneStep(keys(n))), false],
  ["Flow nodes", "w.yaml", 500, (n) => yaml(flow(n)), true],
  ["Flow nodes that all read the first", "w.json", 500, (n) => JSON.stringify(flow(n, "", () => ["n0"])), true],
  ["Flow nodes, each edge misspelt", "w.json", 500, (n) => JSON.stringify(flow(n, "x")), false],
  ["Playbook nodes", "playbook.md", 500, (n) => playbook({ nodes: dagNodes(chain(n), agent) }), true],
  [
    "Keys of frontmatter",
    "playbook.md",
    2000,
    (n) => playbook({ nodes: dagNodes(chain(1), agent) }, yaml(keys(n))),
    true,
  ],
  [
    "Script lines",
    "w.js",
    2000,
    (n) =>
      script(
        range(n)
          .map((i) => `await agent("${i}", { model: "m" });`)
          .join("\n"),
      ),
    true,
  ],
  [
    "Tokens in a step's task",
    "w.json",
    10_000,
    (n) => JSON.stringify(oneStep({ task: "${input} ${HOME} ${".repeat(n) })),
    true,
  ],
  ["Open braces in a template", "playbook.md", 10_000, (n) => oneNode("{{ a {{{ ".repeat(n)), true],
  [
    "Playbook nodes, each citing an unknown one",
    "playbook.md",
    500,
    (n) => playbook({ nodes: dagNodes(chain(n), agent) }).replaceAll(".output", "x.output"),
    false,
  ],
];

const TOO_MUCH = [
  ["A file of 17 MiB", "w.yaml", () => "#".repeat(17 * 2 ** 20)],
  ["A script of 2 MiB", "w.js", () => script("1;".repeat(2 ** 20))],
  ["JSON nested 100,000 deep", "w.json", () => "[".repeat(100_000)],
  ["YAML nested 100,000 deep", "w.yaml", () => "[".repeat(100_000)],
  ["100,000 steps in JSON", "w.json", () => JSON.stringify(steps(100_000))],
  ["100,000 steps in YAML", "w.yaml", () => `steps:\n${"- id: a\n  agent: b\n  task: go\n".repeat(100_000)}`],
  [
    "YAML aliases that would make a billion items",
    "w.yaml",
    () =>
      `a0: &a0 x\n${range(9)
        .map((i) => `a${i + 1}: &a${i + 1} [${range(10).map(() => `*a${i}`)}]`)
        .join("\n")}`,
  ],
];

/** The time, and all that was allocated on the heap, which is no less than its peak. */
async function costOf(work) {
  const profiler = new GCProfiler();
  const before = getHeapStatistics().used_heap_size;
  profiler.start();
  const time = await timed(work);
  const freed = profiler
    .stop()
    .statistics.map(
      ({ beforeGC, afterGC }) => beforeGC.heapStatistics.usedHeapSize - afterGC.heapStatistics.usedHeapSize,
    );
  return { time, bytes: freed.reduce((sum, each) => sum + each, getHeapStatistics().used_heap_size - before) };
}

/** `prepare` gives the work for a size, anew for each round. */
async function growth(size, prepare) {
  const at = async (count) => {
    const costs = [];
    for (const _ of range(ROUNDS)) costs.push(await costOf(await prepare(count)));
    return { time: median(costs.map(({ time }) => time)), bytes: median(costs.map(({ bytes }) => bytes)) };
  };
  await (await prepare(size))();
  const [small, large] = [await at(size), await at(10 * size)];
  const both = (key, show) => `${show(small[key])} → ${show(large[key])} (${(large[key] / small[key]).toFixed(1)}×)`;
  return `${size} → ${10 * size}: ${both("time", ms)}; allocated ${both("bytes", megabytes)}`;
}

async function measure(host, workdir, report) {
  const { call } = host;
  const newSession = async () => (await call("session.create", { workdir })).session_id;
  const session_id = await newSession();
  let files = 0;
  function checking(name, text, isSound) {
    // A new path each time, since a file that was just parsed is remembered.
    const folder = join(workdir, `case${files++}`);
    mkdirSync(folder);
    writeFileSync(join(folder, name), text);
    return async () => {
      const { errors } = await call("workflow.validate", { session_id, workflow: join(folder, name) });
      if (isSound !== !errors.length) throw new Error(`${name}: ${errors[0] ?? "it was not refused."}`);
    };
  }
  for (const [what, name, size, text, isSound] of FILES)
    report(what, await growth(size, (n) => checking(name, text(n), isSound)));

  const refusing = (nodes) => () =>
    runDag(host, session_id, nodes).then(
      () => Promise.reject(new Error("It was not refused.")),
      (error) => error.kind !== "internal_error" || Promise.reject(error),
    );
  const wrongNodes = (change) => (n) =>
    refusing(dagNodes(chain(n), agent).map((node) => ({ ...node, ...change(node) })));
  report(
    "RPC params, each node of a wrong type",
    await growth(
      500,
      wrongNodes(() => ({ depends_on: 7 })),
    ),
  );
  report(
    "RPC params, each need misspelt",
    await growth(
      500,
      wrongNodes(({ id }) => ({ depends_on: [`${id}x`] })),
    ),
  );

  const opening = (damage) => async (tasks) => {
    const id = await newSession();
    await runDag(host, id, dagNodes(chain(tasks), agent));
    await call("session.close", { session_id: id });
    const journal = join(workdir, "sessions", id, "journal.jsonl");
    writeFileSync(journal, damage(readFileSync(journal, "utf8")));
    return () => call("session.resume", { session_id: id });
  };
  report(
    "Tasks in a journal",
    await growth(
      500,
      opening((text) => text),
    ),
  );
  report(
    "Tasks in a journal, each outcome damaged",
    await growth(
      500,
      opening((text) => text.replaceAll('"output":"', "\0")),
    ),
  );

  for (const [what, name, text] of TOO_MUCH)
    report(what, `refused in ${ms(await timed(checking(name, text(), false)))}`);
  report("A graph of 100,000 nodes", `refused in ${ms(await timed(refusing(dagNodes(chain(100_000), agent))))}`);
}

export default (report) =>
  withHost({ limits: WIDE_LIMITS, agents: [INSTANT_AGENT] }, (host, home) => measure(host, home, report));
