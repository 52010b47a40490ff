// A chain of instant tasks as a flow and as a DAG, by turns in one process. Each step reads the one before.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { KILOBYTE, median, ms, timed, withHost } from "./support.mjs";

const WARM_UPS = 3;
const ROUNDS = 11;

const config = {
  limits: { tasksPerRun: 20_000 },
  agents: [{ name: "instant", kind: "function", readOnly: true, run: () => KILOBYTE }],
};

const namesOf = (steps) => Array.from({ length: steps }, (_, i) => `n${i}`);

const dagOf = (names) =>
  names.map((id, i) => ({
    id,
    subagent: "instant",
    depends_on: i ? [names[i - 1]] : [],
    prompt_template: i ? `{{ ${names[i - 1]}.output }}` : "go",
  }));

const flowOf = (names) => ({
  arium: {
    agents: names.map((name, i) => ({ name, agent: "instant", input_filter: [names[i - 1] ?? "input"] })),
    workflow: {
      start: names[0],
      edges: names.slice(1).map((name, i) => ({ from: names[i], to: [name] })),
      end: [names.at(-1)],
    },
  },
});

function check({ status }) {
  if (status !== "completed") throw new Error(`The run ended as ${status}.`);
}

function round(names) {
  return withHost(config, async ({ call }, workdir) => {
    const session = async () => (await call("session.create", { workdir })).session_id;
    const finish = async ({ run_id }) => check((await call("workflow.wait", { run_id })).run);
    const fromFile = async (workflow, text) => {
      writeFileSync(join(workdir, workflow), text);
      const session_id = await session();
      return timed(async () => finish(await call("workflow.run", { session_id, workflow, input: "go" })));
    };
    const dag = { session_id: await session(), task_summary: "bench", nodes: dagOf(names), background: false };
    return {
      dag: await timed(async () => check(await call("tools.run_subagent_dag", dag))),
      json: await fromFile("chain.json", JSON.stringify(flowOf(names))),
      yaml: await fromFile("chain.yaml", stringify(flowOf(names))),
    };
  });
}

export default async function (report) {
  for (const steps of [200, 2000]) {
    const rounds = [];
    for (let i = 0; i < WARM_UPS + ROUNDS; i++) rounds.push(await round(namesOf(steps)));
    const kept = rounds.slice(WARM_UPS);
    const of = (way) =>
      `${ms(median(kept.map((times) => times[way])))} (${median(kept.map((times) => times[way] / times.dag)).toFixed(2)}×)`;
    report(
      `Chain of ${steps}, reading and checks included`,
      `DAG ${of("dag")}, flow in JSON ${of("json")}, in YAML ${of("yaml")}`,
    );
  }
}
