// Rookery as a library, with its defaults for durability and records. Checking the graph is part of its time.
import { dagNodes } from "../shapes.mjs";
import { ECHO_AGENT, openHost, runDag, WIDE_LIMITS } from "../support.mjs";

async function onAgent(agent, { directory, tasks }) {
  const host = await openHost(directory, { limits: WIDE_LIMITS, agents: [agent] });
  const { session_id } = await host.call("session.create", { workdir: directory });
  const nodes = dagNodes(tasks, agent.name);
  return { run: () => runDag(host, session_id, nodes), close: host.close };
}

export function dag(contest) {
  const { tasks, work } = contest;
  const run = tasks[0].delay ? ({ prompt }) => work(Number(prompt)) : () => work();
  return onAgent({ name: "worker", kind: "function", readOnly: true, run }, contest);
}

export const dagOnAgent = (contest) => onAgent(ECHO_AGENT, contest);
