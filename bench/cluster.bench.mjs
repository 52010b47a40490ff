// A host, a NATS server and worker processes on this machine, with a minimal ACP agent.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findNatsServer, launchNats, launchWorker } from "../test/support/cluster-processes.mjs";
import { cleanEnv, inTempDir, KILOBYTE, median, ms, timed, withHost } from "./support.mjs";

const SLOTS = 4;
const WAITING_TASKS = 160;
const PAIRS = 300;
const WARM_UP = 100;

const agent = {
  name: "acp",
  kind: "acp",
  command: process.execPath,
  args: [join(import.meta.dirname, "streaming-agent.mjs")],
  readOnly: true,
};

async function measure(host, workdir, addWorker, report) {
  const { session_id } = await host.call("session.create", { workdir });
  async function growTo(count) {
    const heard = async () => (await host.call("cluster.status")).workers.length;
    for (let have = await heard(); have < count; have++) await addWorker();
    while ((await heard()) < count) await sleep(20);
  }
  async function expectDone(method, params) {
    const { status, error } = await host.call(method, { session_id, ...params });
    if (status !== "completed") throw new Error(`${method} ended as ${status}. ${error}`);
  }
  let made = 0;
  function fanOut(length) {
    const node = () => ({ id: `n${made++}`, subagent: "acp", pool: "bench", prompt_template: "wait 200" });
    const nodes = Array.from({ length }, node);
    return timed(() => expectDone("tools.run_subagent_dag", { task_summary: "bench", nodes, background: false }));
  }

  await growTo(1);
  const task = (pool) =>
    timed(() => expectDone("tools.spawn", { subagent: "acp", prompt_template: KILOBYTE, pool, wait: true }));
  const pairs = [];
  for (let i = 0; i < WARM_UP + PAIRS; i++) pairs.push([await task(), await task("bench")]);
  const [local, remote] = [0, 1].map((side) => median(pairs.slice(WARM_UP).map((pair) => pair[side])));
  report("An instant task, local and remote", `${ms(local)} and ${ms(remote)}: ${ms(remote - local)} more`);

  const onOne = await fanOut(WAITING_TASKS);
  await growTo(4);
  // So that each worker's agent is running.
  await fanOut(4 * SLOTS * 3);
  const onFour = await fanOut(WAITING_TASKS);
  report(
    `${WAITING_TASKS} tasks that wait 200 ms, on one worker and on four, ${SLOTS} slots each`,
    `${ms(onOne)} and ${ms(onFour)}: ${(onOne / onFour).toFixed(2)} times as fast`,
  );
}

export default async function cluster(report) {
  const program = findNatsServer();
  if (!program) return report("Cluster", "not measured, since nats-server is not installed");
  await inTempDir(async (directory) => {
    const home = join(directory, "home");
    mkdirSync(home);
    writeFileSync(join(home, "config.json"), JSON.stringify({ agents: [agent] }));
    const nats = await launchNats(program, directory);
    const workers = [];
    const args = ["--nats", nats.url, "--pool", "bench", "--concurrency", String(SLOTS)];
    const options = { cwd: directory, env: { ...cleanEnv(home), ROOKERY_HOME: home } };
    const addWorker = async () => workers.push(await launchWorker(args, options));
    try {
      const config = { agents: [agent], cluster: { nats: nats.url } };
      await withHost(config, (host) => measure(host, directory, addWorker, report));
    } finally {
      await Promise.all(workers.map((worker) => worker.end()));
      await nats.end();
    }
  });
}
