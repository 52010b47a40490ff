import { setTimeout as sleep } from "node:timers/promises";
import { type Command, InvalidArgumentError, Option } from "commander";
import { needsFixing } from "../../../protocol/enums.ts";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { plural } from "../../../protocol/format/text.ts";
import { readServeFile, resolveHome, type ServeFile } from "../../../protocol/serve-file.ts";
import { processIdentity } from "../../../records/lock.ts";
import type { Host } from "../../host.ts";
import type { Flags } from "../context.ts";
import { connectIfRunning, startInBackground } from "../host-process.ts";
import { progress, result } from "../output.ts";
import { openPanel, panelLink } from "../panel-link.ts";
import { type HostSettings, runHost } from "../run-host.ts";

interface ServeFlags extends Flags, HostSettings {
  open?: boolean;
  detach?: boolean;
}

const STOP_TIMEOUT_MS = 15_000;

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError("A port is a number from 0 to 65535.");
}

async function announce(flags: ServeFlags, { call }: Pick<Host, "call">): Promise<void> {
  const { url, pid, version } = readServeFile(resolveHome());
  const page = { directory: process.cwd() };
  const panel = await panelLink(call, page);
  result(flags.json, { url, panel, pid, version }, panel);
  // A script that starts a host wants no window.
  if (flags.open && (process.stdout.isTTY || process.env.BROWSER)) await openPanel(call, page);
}

async function sayWhatWasFound({ call }: Host): Promise<void> {
  const { rows } = await call("subagents.list");
  const usable = rows.filter((row) => row.enabled && !needsFixing(row));
  const main = rows.find((row) => row.default);
  progress(`Agents: ${usable.map(({ name }) => name).join(", ")}.`);
  if (main) progress(`The main conversation runs on ${main.name}${main.model ? ` (${main.model})` : ""}.`);
  else
    progress(
      `${rows.find(({ name }) => name === "general")?.probe_detail}\nWithout a model, try: rookery spawn surveyor "largest files"`,
    );
  for (const notice of (await call("system.status")).notices) progress(notice, "yellow");
}

async function serveHere(flags: ServeFlags): Promise<void> {
  const host = await runHost(flags);
  await announce(flags, host);
  await sayWhatWasFound(host).catch((error) => progress(messageOf(error), "yellow"));
}

async function serveDetached(flags: ServeFlags, port: number | undefined): Promise<void> {
  const client = (await connectIfRunning()) ?? (await startInBackground({ port, idleExit: flags.idleExit }));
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
    const deadline = Date.now() + STOP_TIMEOUT_MS;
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
