// A host, a NATS server and worker processes on this machine, with a minimal ACP agent.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { findNatsServer, launchNats, launchWorker } from "../test/support/cluster-processes.mjs";
import { cleanEnv, ECHO_AGENT, inTempDir, KILOBYTE, median, ms, runDag, timed, withHost } from "./support.mjs";

const SLOTS = 4;
const WAITING_TASKS = 160;
const CHAIN = 20;
const PAIRS = 11;
const WARM_UP = 10;

async function measure(host, workdir, addWorker, report) {
  const { session_id } = await host.call("session.create", { workdir });
  const heard = async () => (await host.call("cluster.status")).workers.length;
  const workers = [];
  async function growTo(count) {
    while (workers.length < count) workers.push(await addWorker());
    while ((await heard()) < count) await sleep(20);
  }
  let made = 0;
  async function run(length, fields, { chained } = {}) {
    const nodes = Array.from({ length }, (_, i) => {
      const depends_on = chained && i ? [`n${made}`] : [];
      return { id: `n${++made}`, subagent: "acp", depends_on, ...fields };
    });
    await runDag(host, session_id, nodes);
  }
  const fanOut = (length) => timed(() => run(length, { pool: "bench", prompt_template: "wait 200" }));
  const chain = (pool) => timed(() => run(CHAIN, { pool, prompt_template: KILOBYTE }, { chained: true }));

  await growTo(1);
  const pairs = [];
  for (let i = 0; i < WARM_UP + PAIRS; i++) pairs.push([await chain(), await chain("bench")]);
  const [local, remote] = [0, 1].map((side) => median(pairs.slice(WARM_UP).map((pair) => pair[side] / CHAIN)));
  report("An instant task in a chain, local and remote", `${ms(local)} and ${ms(remote)}: ${ms(remote - local)} more`);

  const onOne = await fanOut(WAITING_TASKS);
  await growTo(4);
  // So that the new workers are as warm as the first.
  await run(4 * WARM_UP * CHAIN, { pool: "bench", prompt_template: KILOBYTE });
  const onFour = await fanOut(WAITING_TASKS);
  report(
    `${WAITING_TASKS} tasks that wait 200 ms, on one worker and on four, ${SLOTS} slots each`,
    `${ms(onOne)} and ${ms(onFour)}: ${(onOne / onFour).toFixed(2)} times as fast`,
  );

  workers[0].signal("SIGKILL");
  const noticed = await timed(async () => {
    while ((await heard()) === 4) await sleep(50);
  });
  report("A killed worker is noticed after", ms(noticed));
}

export default async function cluster(report) {
  const program = findNatsServer();
  if (!program) return report("Cluster", "not measured, since nats-server is not installed");
  await inTempDir(async (directory) => {
    const home = join(directory, "home");
    mkdirSync(home);
    writeFileSync(join(home, "config.json"), JSON.stringify({ agents: [ECHO_AGENT] }));
    const nats = await launchNats(program, directory);
    const workers = [];
    const args = ["--nats", nats.url, "--pool", "bench", "--concurrency", String(SLOTS)];
    const options = { cwd: directory, env: { ...cleanEnv(home), ROOKERY_HOME: home } };
    async function addWorker() {
      workers.push(await launchWorker(args, options));
      return workers.at(-1);
    }
    try {
      const config = { agents: [ECHO_AGENT], cluster: { nats: nats.url } };
      await withHost(config, (host) => measure(host, directory, addWorker, report));
    } finally {
      await Promise.all(workers.map((worker) => worker.end()));
      await nats.end();
    }
  });
}
