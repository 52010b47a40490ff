// A worker runs its turns on a private host, so they get the same backends, tools and limits as any other.
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../../../../protocol/config.ts";
import { RookeryError } from "../../../../protocol/errors.ts";
import { resolveHome } from "../../../../protocol/serve-file.ts";
import { Home } from "../../../../records/home.ts";
import { lockHome } from "../../../../records/lock.ts";
import { createHost } from "../../../host.ts";
import type { HostParts } from "../../../server/request.ts";

export interface Engine extends Omit<HostParts, "shutDown"> {
  /** Tells the workers of one home apart. */
  number: number;
  close(): Promise<void>;
}

/** One config can serve host and workers alike: an entry that the host sends to a pool is run here. */
function asLocal(config: Config): Config {
  const agents = config.agents?.flatMap((row) => (row.kind === "remote" ? [] : [{ ...row, pool: undefined }]));
  const isRemote = config.agents?.some(({ name, kind }) => name === config.defaultAgent && kind === "remote");
  return { ...config, agents, defaultAgent: isRemote ? undefined : config.defaultAgent };
}

/** The next worker reuses a killed worker's directory, and ends the processes that it left. */
function takePlace(root: string) {
  for (let number = 1; ; number++) {
    const workerHome = new Home(join(root, "workers", String(number)));
    try {
      return { number, lock: lockHome(workerHome), state: workerHome.file("state") };
    } catch (error) {
      if (!(error instanceof RookeryError && error.kind === "forbidden")) throw error;
    }
  }
}

/** Whether a task runs again is for its own host to say, so nothing here outlives the process. */
function wipe(state: string): void {
  mkdirSync(state, { recursive: true });
  for (const name of readdirSync(state))
    if (name !== "lock" && name !== "host.log") rmSync(join(state, name), { recursive: true, force: true });
}

export async function startEngine(workdir: string, concurrency: number): Promise<Engine> {
  const home = resolveHome();
  const { number, lock, state } = takePlace(home);
  wipe(state);
  let parts: HostParts | undefined;
  const wired = (given: HostParts) => {
    parts = given;
  };
  const host = await createHost(
    { home, config: { limits: { concurrency } } },
    { state, workdir, adjust: asLocal, wired },
  );
  return {
    ...(parts as HostParts),
    number,
    async close() {
      await host.close();
      wipe(state);
      lock.release();
    },
  };
}
