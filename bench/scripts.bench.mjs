// A script's fan-out beside the same one as a DAG. They take turns, so that both meet the same load.
import { KILOBYTE, median, ms, timed, withHost } from "./support.mjs";

const WORKERS = 1000;
const WARM_UPS = 5;
const ROUNDS = 21;

const config = {
  limits: { concurrency: WORKERS, tasksPerRun: WORKERS + 1 },
  agents: [{ name: "instant", kind: "function", readOnly: true, run: () => KILOBYTE }],
};

const prompts = Array.from({ length: WORKERS }, (_, i) => `go ${i}`);
const fan = prompts.map((prompt_template, i) => ({ id: `n${i}`, subagent: "instant", prompt_template }));
const join = { id: "join", subagent: "instant", prompt_template: "join", depends_on: fan.map(({ id }) => id) };
const FAN = `export const meta = { name: "bench" };
const outputs = await pipeline(args, (prompt) => agent(prompt, { agent: "instant" }));`;

const SHAPES = {
  "1,000 agent() calls and a join": [[...fan, join], `${FAN} return agent("join", { agent: "instant" });`],
  "1,000 agent() calls that return all 1 MB": [fan, `${FAN} return outputs;`],
};

function timeRun(method, params, tasks) {
  return withHost(config, async (host, workdir) => {
    const { session_id } = await host.call("session.create", { workdir });
    return timed(async () => {
      const { status, summary } = await host.call(method, { session_id, ...params });
      if (status !== "completed" || summary.completed !== tasks) throw new Error(`The run ended as ${status}.`);
    });
  });
}

export default async function (report) {
  let first;
  for (const [name, [nodes, script]] of Object.entries(SHAPES)) {
    const rounds = [];
    while (rounds.length < WARM_UPS + ROUNDS) {
      rounds.push([
        await timeRun("tools.run_subagent_dag", { task_summary: "bench", nodes, background: false }, nodes.length),
        await timeRun("tools.workflow", { script, args: prompts, wait: true }, nodes.length),
      ]);
    }
    first ??= rounds[0];
    const [dag, scripted] = [0, 1].map((side) => median(rounds.slice(WARM_UPS).map((times) => times[side])));
    report(name, `${ms(scripted)}; as a DAG ${ms(dag)}; ratio ${(scripted / dag).toFixed(2)}`);
  }
  report("A process's first script, which starts the sandbox", `${ms(first[1])}; its first DAG ${ms(first[0])}`);
}
