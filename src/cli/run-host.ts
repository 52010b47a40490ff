import { openSync, writeSync } from "node:fs";
import { enableCompileCache } from "node:module";
import { inspect } from "node:util";
import { resolveHome } from "../../protocol/serve-file.ts";
import { Home } from "../../records/home.ts";
import type { Host } from "../host.ts";
import { deadHostPid } from "./dead-host.ts";

/** The level's number in the rest of the log. */
const FATAL = 60;

export interface HostSettings {
  port?: number;
  /** Leave after so many seconds without work or a client. */
  idleExit?: number;
}

function leaveWhenIdle(host: Host, seconds: number): void {
  let busyAt = performance.now();
  setInterval(() => {
    if (!host.idle) busyAt = performance.now();
    else if (performance.now() - busyAt > seconds * 1000) void host.close();
  }, 250).unref();
}

/** The log is opened now, since a host that is dying may have no descriptor left for it. */
function logDeaths(home: Home): void {
  const log = openSync(home.file("host.log"), "a", 0o600);
  const write = (msg: string) => {
    try {
      writeSync(log, `${JSON.stringify({ level: FATAL, time: Date.now(), pid: process.pid, msg })}\n`);
    } catch {
      // A full disk must neither hide the crash nor keep the next host from starting.
    }
  };
  process.on("uncaughtExceptionMonitor", (error) => write(`The host crashed: ${inspect(error)}`));
  const pid = deadHostPid();
  if (pid) write(`The last host (pid ${pid}) did not shut down. If no cause is above, it was killed from outside.`);
}

/** Makes this process the home's host. It exits when the host has closed. */
export async function runHost({ port, idleExit }: HostSettings): Promise<Host> {
  const home = new Home(resolveHome());
  logDeaths(home);
  enableCompileCache(home.file("cache"));
  const { createHost } = await import("../host.ts");
  const host = await createHost({ listen: { port } });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => void host.close());
  if (idleExit) leaveWhenIdle(host, idleExit);
  void host.closed.then(() => process.exit(0));
  return host;
}
