// Graphs of instant tasks, so that only the host is timed. The time ends when the result is acknowledged.
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "rookery/client";
import { KILOBYTE, median, ms, timed, withHost } from "./support.mjs";

const range = (count) => Array.from({ length: count }, (_, i) => i);
const node = (id, depends_on = [], subagent = "instant", prompt_template = "go") => ({
  id,
  subagent,
  prompt_template,
  depends_on,
});
const citing = (id, parents) =>
  node(id, parents, "instant", parents.map((parent) => `{{ ${parent}.output }}`).join("\n") || "go");
const fan = (count) => [
  ...range(count).map((i) => node(`n${i}`)),
  node(
    "join",
    range(count).map((i) => `n${i}`),
  ),
];

const SHAPES = {
  "Chain of 200": () => range(200).map((i) => citing(`n${i}`, i ? [`n${i - 1}`] : [])),
  "Fan-out of 1,000 and a join": () => fan(1000),
  "20 layers of 50, two parents each": () =>
    range(1000).map((i) => citing(`n${i}`, i < 50 ? [] : [`n${i - 50}`, `n${i - 50 - (i % 50) + ((i + 7) % 50)}`])),
  "Fan-out of 10,000 and a join": () => fan(10_000),
};

const config = {
  limits: { concurrency: 1000, tasksPerRun: 20_000 },
  agents: [
    { name: "instant", kind: "function", readOnly: true, run: () => KILOBYTE },
    { name: "sleeper", kind: "function", readOnly: true, run: ({ prompt }) => sleep(Number(prompt), "done") },
  ],
};

function timeGraph(nodes, overSocket) {
  const run = async (host, home) => {
    const client = overSocket ? await connect({ home }) : host;
    const { session_id } = await client.call("session.create", { workdir: home });
    const syncsBefore = (await client.call("system.status")).journal_syncs;
    const time = await timed(async () => {
      const { status } = await client.call("tools.run_subagent_dag", {
        session_id,
        task_summary: "bench",
        nodes,
        background: false,
      });
      if (status !== "completed") throw new Error(`The run ended as ${status}.`);
    });
    const syncs = (await client.call("system.status")).journal_syncs - syncsBefore;
    if (overSocket) client.close();
    return { time, syncs };
  };
  return withHost(config, run, { listen: overSocket && { port: 0 } });
}

async function medianOf(count, nodes, overSocket) {
  const runs = [];
  for (const _ of range(count + 2)) runs.push(await timeGraph(nodes, overSocket));
  return { time: median(runs.slice(2).map(({ time }) => time)), syncs: runs.at(-1).syncs };
}

export default async function (report) {
  for (const [name, make] of Object.entries(SHAPES)) {
    const nodes = make();
    const count = nodes.length > 5000 ? 3 : 7;
    const [library, rpc] = [await medianOf(count, nodes, false), await medianOf(count, nodes, true)];
    report(
      name,
      `library ${ms(library.time)} (${((library.time / nodes.length) * 1000).toFixed(0)} µs a task), RPC ${ms(rpc.time)}; syncs a run: ${library.syncs}`,
    );
  }
  const delays = range(200).map((i) => 10 + ((i * 7919) % 90));
  const ends = [];
  const uneven = delays.map((delay, i) => {
    const parents = i < 20 ? [] : [i - 20, i - 20 - (i % 20) + ((i + 3) % 20)];
    ends.push(delay + Math.max(0, ...parents.map((parent) => ends[parent])));
    return node(
      `n${i}`,
      parents.map((parent) => `n${parent}`),
      "sleeper",
      String(delay),
    );
  });
  report(
    "200 uneven tasks: makespan over critical path",
    ((await medianOf(3, uneven, false)).time / Math.max(...ends)).toFixed(3),
  );
}
