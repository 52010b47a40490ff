import { inject, onTestFinished } from "vitest";
import { launchNats, launchWorker } from "../support/cluster-processes.mjs";
import { tempDir } from "../support/files.ts";
import { scripted } from "../support/hosts.ts";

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

/** A host's config, in which "agent" runs in the pool "lab". */
export const hostConfig = ({ cluster }, more = {}) => ({ cluster, agents: [{ name: "agent", pool: "lab" }], ...more });
