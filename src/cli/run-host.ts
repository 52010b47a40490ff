import { enableCompileCache } from "node:module";
import { resolveHome } from "../../protocol/serve-file.ts";
import { Home } from "../../records/home.ts";
import type { Host } from "../host.ts";

export interface HostSettings {
  port?: number;
  /** Leave after so many seconds without work or a client. */
  idleExit?: number;
}

function leaveWhenIdle(host: Host, seconds: number): void {
  let busyAt = Date.now();
  setInterval(() => {
    if (!host.idle) busyAt = Date.now();
    else if (Date.now() - busyAt > seconds * 1000) void host.close();
  }, 250).unref();
}

/** Makes this process the home's host. It exits when the host has closed. */
export async function runHost({ port, idleExit }: HostSettings): Promise<Host> {
  enableCompileCache(new Home(resolveHome()).file("cache"));
  const { createHost } = await import("../host.ts");
  const host = await createHost({ listen: { port } });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => void host.close());
  if (idleExit) leaveWhenIdle(host, idleExit);
  void host.closed.then(() => process.exit(0));
  return host;
}
