import { type Command, InvalidArgumentError } from "commander";
import { plural } from "../../../protocol/format/text.ts";
import { DURATION_HINT, parseDuration } from "../../../protocol/format/time.ts";
import type { Result } from "../../../protocol/methods.ts";
import { action, type Context, type Flags } from "../context.ts";
import { age, print, printTable, result } from "../output.ts";

const UNITS = ["B", "kB", "MB", "GB", "TB"];
const MAX_PARTS_SHOWN = 4;

function sizeText(bytes: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${UNITS[power]}`;
}

export function sizesText({ bytes, sessions, parts }: Result<"storage.sizes">): string {
  const large = parts.filter((part) => part.bytes * 20 >= bytes).slice(0, MAX_PARTS_SHOWN);
  const listed = large.map((part) => `${part.name} ${sizeText(part.bytes)}`).join(", ");
  return `On disk: ${sizeText(bytes)} (${listed}), ${plural(sessions, "session")}. \`rookery gc\` frees old ones.`;
}

export function parseAge(text: string): number {
  const seconds = parseDuration(text);
  if (seconds !== undefined) return seconds;
  throw new InvalidArgumentError(`That is no age: ${DURATION_HINT}.`);
}

async function gc({ client, flags }: Context<Flags & { olderThan: number; dryRun?: boolean }>): Promise<void> {
  const report = await client.call("storage.gc", { older_than_seconds: flags.olderThan, dry_run: flags.dryRun });
  const { deleted, kept, bytes } = report;
  result(flags.json, report, () => {
    const rows = deleted.map((row) => [
      row.id,
      age(row.updated_at * 1000),
      sizeText(row.bytes),
      row.workdir,
      row.title,
    ]);
    if (rows.length) printTable(["SESSION", "IDLE", "SIZE", "DIRECTORY", "TITLE"], rows);
    for (const { id, reason } of kept) print(`Kept ${id}: ${reason}`);
    const done = `${flags.dryRun ? "Would delete" : "Deleted"} ${plural(deleted.length, "session")}, ${sizeText(bytes)}.`;
    print(deleted.length ? done : "There is nothing to delete.");
  });
}

export function addGcCommand(program: Command): void {
  program
    .command("gc")
    .description("delete old sessions, but for those with unfinished or unmerged work")
    .requiredOption("--older-than <age>", "how long nothing has happened in them, for example 30d", parseAge)
    .option("--dry-run", "only say what would be deleted")
    .action(action(gc));
}
