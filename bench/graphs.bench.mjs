// Graphs of instant tasks, so that only the host is timed. The time ends when the result is acknowledged.
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "rookery/client";
import { criticalPath, dagNodes, range, SHAPES, uneven } from "./shapes.mjs";
import { INSTANT_AGENT, median, ms, runDag, timed, WIDE_LIMITS, withHost } from "./support.mjs";

const sleeper = { ...INSTANT_AGENT, name: "sleeper", run: ({ prompt }) => sleep(Number(prompt), "done") };
const config = { limits: WIDE_LIMITS, agents: [INSTANT_AGENT, sleeper] };

function timeGraph(nodes, overSocket) {
  const run = async (host, home) => {
    const client = overSocket ? await connect({ home }) : host;
    const { session_id } = await client.call("session.create", { workdir: home });
    const syncsBefore = (await client.call("system.status")).journal_syncs;
    const time = await timed(() => runDag(client, session_id, nodes));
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
    const nodes = dagNodes(make(), INSTANT_AGENT.name);
    const count = nodes.length > 5000 ? 3 : 7;
    const [library, rpc] = [await medianOf(count, nodes, false), await medianOf(count, nodes, true)];
    report(
      name,
      `library ${ms(library.time)} (${((library.time / nodes.length) * 1000).toFixed(0)} µs a task), RPC ${ms(rpc.time)}; syncs a run: ${library.syncs}`,
    );
  }
  const { time } = await medianOf(3, dagNodes(uneven(), sleeper.name), false);
  report("200 uneven tasks: makespan over critical path", (time / criticalPath(uneven())).toFixed(3));
}
