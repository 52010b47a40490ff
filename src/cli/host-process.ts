import { spawn } from "node:child_process";
import { closeSync, existsSync, openSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, connect } from "../../protocol/connect.ts";
import { type ErrorName, RookeryError } from "../../protocol/errors.ts";
import { readServeFile, resolveHome } from "../../protocol/serve-file.ts";
import { VERSION } from "../../protocol/version.ts";
import { Home } from "../../records/home.ts";
import { entryFile } from "../../records/package-files.ts";
import { deadHostPid } from "./dead-host.ts";
import { progress } from "./output.ts";
import type { HostSettings } from "./run-host.ts";

const IDLE_EXIT_SECONDS = 600;
const RIVAL_PATIENCE_MS = 10_000;

/** What a host started in the background tells its starter. */
export type StartReport = { ok: true } | { ok: false; kind: ErrorName; detail: string };

/** Inside an agent, the scoped token comes first: the CLI is then that agent, not the user. */
export let insideAgent = Boolean(process.env.ROOKERY_TOKEN);

/** For a Rookery that runs as another's agent. It is the user of its own home, and of no other. */
export function useOwnHome(): void {
  const home = process.env.ROOKERY_HOME;
  const url = home && existsSync(join(home, "serve.json")) ? readServeFile(home).url : undefined;
  if (!home || url === process.env.ROOKERY_URL) {
    const fix = 'Give its config entry "env": {"ROOKERY_HOME": DIRECTORY}.';
    throw new RookeryError("forbidden", `As another Rookery's agent, this one needs a home of its own. ${fix}`);
  }
  for (const name of ["ROOKERY_TOKEN", "ROOKERY_URL", "ROOKERY_SESSION"]) delete process.env[name];
  insideAgent = false;
}

const logPath = () => new Home(resolveHome()).file("host.log");

let reportedPid: number | undefined;

function reportDeadHost(): void {
  const pid = deadHostPid();
  if (pid && pid !== reportedPid) progress(`The last host (pid ${pid}) ended unexpectedly. See ${logPath()}`, "yellow");
  reportedPid = pid;
}

export async function connectIfRunning(): Promise<Client | undefined> {
  if (insideAgent) return connect({ url: process.env.ROOKERY_URL, token: process.env.ROOKERY_TOKEN });
  const client = await connect().catch((error) => {
    // A dead host's port may since have gone to something else, which refuses our token.
    if (error instanceof RookeryError) return undefined;
    throw error;
  });
  if (!client) reportDeadHost();
  const version = client && readServeFile(resolveHome()).version;
  if (version && version !== VERSION)
    progress(
      `The running host is version ${version}, and this is ${VERSION}. \`rookery restart\` switches over.`,
      "yellow",
    );
  return client;
}

let rivalSince: number | undefined;

export async function startInBackground(settings: HostSettings): Promise<Client> {
  // Node says why it dies only on standard error, as when it runs out of memory.
  const log = openSync(logPath(), "a", 0o600);
  const child = spawn(process.execPath, [entryFile("background-host"), JSON.stringify(settings)], {
    cwd: "/",
    env: { ...process.env, ROOKERY_HOME: resolveHome() },
    detached: true,
    stdio: ["ignore", "ignore", log, "ipc"],
  });
  closeSync(log);
  // It is needed as soon as the host answers.
  void import("ws");
  const report = await new Promise<StartReport>((resolve) => {
    const detail = `The host ended as it started. See ${logPath()}`;
    child.once("message", (message) => resolve(message as StartReport));
    child.once("disconnect", () => resolve({ ok: false, kind: "disconnected", detail }));
  });
  if (child.connected) child.disconnect();
  child.unref();
  if (report.ok) return connect();
  const error = new RookeryError(report.kind, report.detail);
  if (report.kind !== "forbidden") throw error;
  // Another host has the home: one that is starting too, or one that is about to leave.
  rivalSince ??= Date.now();
  if (Date.now() - rivalSince > RIVAL_PATIENCE_MS) throw error;
  await sleep(200);
  return (await connectIfRunning()) ?? startInBackground(settings);
}

/** The running host, or a new one that leaves once it has been idle for a while. */
export async function connectOrStart(): Promise<Client> {
  return (await connectIfRunning()) ?? startInBackground({ idleExit: IDLE_EXIT_SECONDS });
}
