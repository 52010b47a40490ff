// A chain of instant tasks as a flow and as a DAG, by turns in one process. Each step reads the one before.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { chain, dagNodes } from "./shapes.mjs";
import { INSTANT_AGENT, inTempDir, median, runDag, timed, withHost } from "./support.mjs";

const WARM_UPS = 3;
const ROUNDS = 11;

const config = { agents: [INSTANT_AGENT] };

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

/** A host of its own, so that no run pays for writing an earlier one's records. */
const inSession = (measure) =>
  withHost(config, async ({ call }, workdir) => measure(call, (await call("session.create", { workdir })).session_id));

const timeDag = (nodes) => inSession((call, session_id) => timed(() => runDag({ call }, session_id, nodes)));

const timeFlow = (workflow) =>
  inSession((call, session_id) =>
    timed(async () => {
      const { run_id } = await call("workflow.run", { session_id, workflow, input: "go" });
      const { status } = (await call("workflow.wait", { run_id })).run;
      if (status !== "completed") throw new Error(`The run ended as ${status}.`);
    }),
  );

/** The first run of a file also parses its YAML. The DAG's nodes arrive as objects, so it parses nothing. */
const round = (tasks) =>
  inTempDir(async (directory) => {
    const file = join(directory, "chain.yaml");
    writeFileSync(file, stringify(flowOf(tasks.map(({ id }) => id))));
    return {
      first: await timeFlow(file),
      dag: await timeDag(dagNodes(tasks, INSTANT_AGENT.name)),
      flow: await timeFlow(file),
    };
  });

export default async function (report) {
  for (const steps of [200, 1000]) {
    const rounds = [];
    for (let i = 0; i < WARM_UPS + ROUNDS; i++) rounds.push(await round(chain(steps)));
    const kept = rounds.slice(WARM_UPS);
    const step = (way) => `${((median(kept.map((times) => times[way])) / steps) * 1000).toFixed(0)} µs`;
    const ratio = (way) => `${median(kept.map((times) => times[way] / times.dag)).toFixed(2)}×`;
    report(
      `A step in a chain of ${steps}, checks included`,
      `DAG ${step("dag")}, flow ${step("flow")} (${ratio("flow")}), flow whose file is yet to be parsed ${step("first")} (${ratio("first")})`,
    );
  }
}
