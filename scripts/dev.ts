// Runs the host from the source, restarting it at each edit, and serves the panel with hot reloading.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer as createSocketServer } from "node:net";
import { createInterface } from "node:readline";
import { createServer } from "vite";
import { SIGN_IN_PATH } from "../protocol/panel.ts";
import { ENTRIES, packageFile } from "../records/package-files.ts";

// The host keeps one port through its restarts, so that an open panel finds it again.
const probe = createSocketServer().listen(0, "127.0.0.1");
await once(probe, "listening");
const { port } = probe.address() as AddressInfo;
await once(probe.close(), "close");
const target = `http://127.0.0.1:${port}`;

const panel = await createServer({
  root: packageFile("webui"),
  configFile: false,
  clearScreen: false,
  server: { host: "127.0.0.1", proxy: { "/rpc": { target, ws: true }, [SIGN_IN_PATH]: { target } } },
});
await panel.listen();
const panelUrl = panel.resolvedUrls?.local[0] ?? "";

const watch = ["src", "protocol", "records"].map((folder) => `--watch-path=${packageFile(folder)}`);
const serve = [packageFile(ENTRIES.cli), "serve", "--no-open", "--port", String(port)];
const host = spawn(process.execPath, [...watch, "--watch-preserve-output", ...serve], {
  // Half-written code stays away from the developer's own sessions.
  env: { ROOKERY_HOME: packageFile(".dev-home"), ...process.env },
  stdio: ["ignore", "pipe", "inherit"],
});
for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => host.kill(signal));
for await (const line of createInterface(host.stdout)) console.log(line.replace(`${target}/`, panelUrl));
await panel.close();
