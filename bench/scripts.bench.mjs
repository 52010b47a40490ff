// A script's fan-out beside the same one as a DAG. They take turns, so that both meet the same load.
import { KILOBYTE, median, ms, timed, withHost } from "./support.mjs";

const WORKERS = 1000;
const WARM_UPS = 3;
const ROUNDS = 9;

const config = {
  limits: { concurrency: WORKERS },
  agents: [{ name: "instant", kind: "function", readOnly: true, run: () => KILOBYTE }],
};

const prompts = Array.from({ length: WORKERS }, (_, i) => `go ${i}`);
const nodes = prompts.map((prompt_template, i) => ({ id: `n${i}`, subagent: "instant", prompt_template }));
const script = `export const meta = { name: "bench" };
return pipeline(args, (prompt) => agent(prompt, { agent: "instant" }));`;

/** Each gives all 1,000 outputs back. */
function timeFanOut(method, params) {
  return withHost(config, async (host, workdir) => {
    const { session_id } = await host.call("session.create", { workdir });
    return timed(async () => {
      const { result, terminal_outputs, error } = await host.call(method, { session_id, ...params });
      if ((result ?? terminal_outputs).filter(Boolean).length !== WORKERS)
        throw new Error(error ?? "Outputs are missing.");
    });
  });
}

export default async function (report) {
  const rounds = [];
  while (rounds.length < WARM_UPS + ROUNDS) {
    rounds.push([
      await timeFanOut("tools.run_subagent_dag", { task_summary: "bench", nodes, background: false }),
      await timeFanOut("tools.workflow", { script, args: prompts, wait: true }),
    ]);
  }
  const [dag, scripted] = [0, 1].map((side) => median(rounds.slice(WARM_UPS).map((times) => times[side])));
  report("1,000 agent() calls", `${ms(scripted)}; as a DAG ${ms(dag)}; ratio ${(scripted / dag).toFixed(2)}`);
  report("The same, as a process's first script", `${ms(rounds[0][1])}; as its first DAG ${ms(rounds[0][0])}`);
}
