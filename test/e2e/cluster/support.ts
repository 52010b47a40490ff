import { inject, onTestFinished } from "vitest";
import { launchNats, launchWorker } from "../../support/cluster-processes.mjs";
import { read, tempDir } from "../../support/files.ts";
import { scripted } from "../../support/hosts.ts";
import { mockModel } from "../../support/model.ts";

export async function startNats(args?) {
  const store = tempDir();
  let server = await launchNats(inject("natsServer"), store, { args });
  const { url, port } = server;
  // Registered first, so it ends last.
  onTestFinished(() => server.end());
  return {
    url,
    port,
    cluster: { nats: url },
    /** kill -9, then a new server on the same port. */
    async crash(between = () => {}, newStore = store) {
      server.signal("SIGKILL");
      await server.exited;
      await between();
      server = await launchNats(inject("natsServer"), newStore, { port, args });
    },
  };
}

export async function startWorker({ url }, config = { agents: [scripted("agent")] }, options = {}) {
  const { home = tempDir({ "config.json": config }), workdir = tempDir(), env = {}, ...flags } = options;
  const args = Object.entries({ nats: url, pool: "lab", workdir, ...flags }).map(([key, value]) => `--${key}=${value}`);
  const worker = await launchWorker(args, { cwd: home, env: { ...process.env, ROOKERY_HOME: home, ...env } });
  onTestFinished(() => worker.end());
  return { ...worker, home, workdir };
}

/** A worker whose "agent" is a builtin one, on a model server of its own. */
export async function modelWorker(nats, respond, options?) {
  const { config, requests } = await mockModel(respond);
  const worker = await startWorker(nats, { ...config, agents: [{ name: "agent", kind: "builtin" }] }, options);
  return { ...worker, requests };
}

export async function workerNamed(s, name) {
  return (await s.call("cluster.status")).workers.find((worker) => worker.name === name);
}

/** The entries of one type in a session's journal. A line that is still being written is left out. */
export function journalOf({ home, id }, type) {
  const whole = read(home, "sessions", id, "journal.jsonl").split("\n").slice(0, -1);
  return whole.map((line) => JSON.parse(line)).filter((entry) => entry.type === type);
}

/** A host's config, in which "agent" runs in the pool "lab". */
export const hostConfig = ({ cluster }, more = {}) => ({ cluster, agents: [{ name: "agent", pool: "lab" }], ...more });
