import { setTimeout as sleep } from "node:timers/promises";
import { type Command, InvalidArgumentError, Option } from "commander";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { readServeFile, resolveHome, type ServeFile } from "../../../protocol/serve-file.ts";
import { plural } from "../../../protocol/text.ts";
import { needsMending } from "../../../protocol/words.ts";
import { processIdentity } from "../../../records/lock.ts";
import type { Host } from "../../host.ts";
import type { Flags } from "../context.ts";
import { connectIfRunning, type StartReport, startInBackground } from "../host-process.ts";
import { progress, result } from "../output.ts";
import { openPanel, panelLink } from "../panel-link.ts";

interface ServeFlags extends Flags {
  port?: number;
  open?: boolean;
  detach?: boolean;
  idleExit?: number;
}

const STOP_PATIENCE_MS = 15_000;

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError("A port is a number from 0 to 65535.");
}

async function announce(flags: ServeFlags, { call }: Pick<Host, "call">): Promise<void> {
  const { url, pid, version } = readServeFile(resolveHome());
  const place = { directory: process.cwd() };
  const panel = await panelLink(call, place);
  result(flags.json, { url, panel, pid, version }, panel);
  // A script that starts a host wants no window.
  if (flags.open && (process.stdout.isTTY || process.env.BROWSER)) await openPanel(call, place);
}

function tellStarter(report: StartReport): Promise<unknown> | undefined {
  return process.connected ? new Promise((resolve) => process.send?.(report, resolve)) : undefined;
}

async function sayWhatWasFound({ call }: Host): Promise<void> {
  const { rows } = await call("subagents.list");
  const usable = rows.filter((row) => row.enabled && !needsMending(row));
  const main = rows.find((row) => row.default);
  progress(`Agents: ${usable.map(({ name }) => name).join(", ")}.`);
  if (main) progress(`The main conversation runs on ${main.name}${main.model ? ` (${main.model})` : ""}.`);
  else
    progress(
      `${rows.find(({ name }) => name === "general")?.probe_detail}\nWithout a model, try: rookery spawn surveyor "largest files"`,
    );
  for (const notice of (await call("system.status")).notices) progress(notice, "yellow");
}

function leaveWhenIdle(host: Host, seconds: number): void {
  let busyAt = Date.now();
  setInterval(() => {
    if (!host.idle) busyAt = Date.now();
    else if (Date.now() - busyAt > seconds * 1000) void host.close();
  }, 250).unref();
}

async function serveHere(flags: ServeFlags): Promise<void> {
  const { createHost } = await import("../../host.ts");
  const host = await createHost({ listen: { port: flags.port } }).catch(async (error) => {
    await tellStarter({
      ok: false,
      kind: error instanceof RookeryError ? error.kind : "internal_error",
      detail: messageOf(error),
    });
    throw error;
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => void host.close());
  if (flags.idleExit) leaveWhenIdle(host, flags.idleExit);
  const inBackground = process.connected;
  await tellStarter({ ok: true });
  await announce(flags, host);
  if (!inBackground) await sayWhatWasFound(host).catch((error) => progress(messageOf(error), "yellow"));
  await host.closed;
  process.exit(0);
}

async function serveDetached(flags: ServeFlags, port: number | undefined): Promise<void> {
  const client =
    (await connectIfRunning()) ?? (await startInBackground(port === undefined ? [] : ["--port", String(port)]));
  await announce(flags, client).finally(() => client.close());
}

/** Stops the running host, waits until it is gone, and returns what it was. */
async function stopHost(): Promise<(ServeFile & { busy: number }) | undefined> {
  const client = await connectIfRunning();
  if (!client) return undefined;
  try {
    const { pid, busy_sessions } = await client.call("system.status");
    const was = readServeFile(resolveHome());
    await client.call("system.shutdown");
    const deadline = Date.now() + STOP_PATIENCE_MS;
    while (processIdentity(pid) && Date.now() < deadline) await sleep(20);
    if (processIdentity(pid))
      throw new RookeryError("disconnected", `The host was told to stop, but its process (pid ${pid}) is still there.`);
    return { ...was, busy: busy_sessions };
  } finally {
    client.close();
  }
}

export function addHostCommands(program: Command): void {
  program
    .command("serve")
    .description("run the host")
    .option("--port <number>", "0 picks a free one (default: 18792 or the next free one)", parsePort)
    .option("--no-open", "don't open a browser")
    .option("--detach", "run in the background")
    .addOption(new Option("--idle-exit <seconds>", "leave after this long without work or a client").argParser(Number))
    .action(async function () {
      const flags = this.optsWithGlobals<ServeFlags>();
      return flags.detach ? serveDetached(flags, flags.port) : serveHere(flags);
    });

  program
    .command("stop")
    .description("stop the host; its work is suspended, not cancelled")
    .action(async function () {
      const was = await stopHost();
      const suspended = was?.busy ? ` Work in ${plural(was.busy, "session")} resumes at the next start.` : "";
      result(
        this.optsWithGlobals<Flags>().json,
        { stopped: Boolean(was) },
        was ? `Stopped.${suspended}` : "No host is running.",
      );
    });

  program
    .command("restart")
    .description("stop the host and start it again in the background, resuming its work")
    .action(async function () {
      const was = await stopHost();
      await serveDetached(this.optsWithGlobals<Flags>(), was && Number(new URL(was.url).port));
    });
}
