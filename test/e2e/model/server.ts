import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { startLlama } from "./llama.ts";

export default async function setup({ provide }) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const server = await startLlama(["--port", String(port)], ["ignore", "ignore", "pipe"]);
  let log = "";
  server.stderr.on("data", (chunk) => {
    log += chunk;
  });
  const url = `http://127.0.0.1:${port}`;
  while (!(await fetch(`${url}/health`).catch(() => undefined))?.ok) {
    if (server.exitCode !== null || server.signalCode) throw new Error(`llama-server ended:\n${log}`);
    await sleep(100);
  }
  provide("baseUrl", `${url}/v1`);
  return () => void server.kill("SIGKILL");
}
