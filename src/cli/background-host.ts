// The process that a command starts when it finds no host. It loads nothing of the command line.
import { messageOf, RookeryError } from "../../protocol/errors.ts";
import type { StartReport } from "./host-process.ts";
import { runHost } from "./run-host.ts";

/** The starter may have gone by now, and that is no reason to stop. */
const tell = (report: StartReport) => new Promise((resolve) => process.send?.(report, resolve));

try {
  await runHost(JSON.parse(process.argv[2] ?? "{}"));
  await tell({ ok: true });
} catch (error) {
  const kind = error instanceof RookeryError ? error.kind : "internal_error";
  await tell({ ok: false, kind, detail: messageOf(error) });
  process.exit(1);
}
