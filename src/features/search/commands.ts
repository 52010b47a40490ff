import { type Command, Option } from "commander";
import { USAGE_GROUPS } from "../../../protocol/enums.ts";
import { oneLine, plural } from "../../../protocol/format/text.ts";
import { transcriptMarkdown } from "../../../protocol/format/transcript.ts";
import type { UsageRow } from "../../../protocol/methods/search.ts";
import { parseAge } from "../../cli/commands/gc.ts";
import { action, type Context, type Flags, positiveNumber } from "../../cli/context.ts";
import { age, EXIT, print, printReply, printTable, progress, result } from "../../cli/output.ts";

async function search(
  { client, flags }: Context<Flags & { limit?: number; offset?: number }>,
  words: string[],
): Promise<number> {
  const { session, limit, offset = 0 } = flags;
  const query = words.map((word) => `"${word.replaceAll('"', " ")}"`).join(" ");
  const reply = await client.call("search.query", { session_id: session, query, limit, offset });
  const { hits, total } = reply;
  result(flags.json, reply, () => {
    for (const { instance, role, at_ms, task_id, workdir, snippet } of hits)
      print(`${instance}  ${role}  ${age(at_ms)} ago  ${task_id}  ${oneLine(workdir, 200)}\n  ${snippet}`);
    const shown = offset + hits.length;
    if (shown < total) progress(`${total - shown} more. Add --offset ${shown} for the next.`);
    progress(hits[0] ? `To read the first: rookery export ${hits[0].task_id}` : "Nothing was found.");
  });
  return hits.length ? EXIT.ok : EXIT.failed;
}

function amounts(row: Omit<UsageRow, "key">): string[] {
  const marked = (text: string | undefined, isPartial: unknown) =>
    text === undefined ? "?" : `${row.estimated ? "~" : ""}${text}${isPartial ? "+" : ""}`;
  const cost = row.cost_usd === undefined ? undefined : `$${row.cost_usd.toFixed(4)}`;
  return [
    ...[row.input_tokens, row.output_tokens].map((count) =>
      marked(count?.toLocaleString("en-US"), row.unmetered_turns),
    ),
    marked(cost, row.unmetered_turns || row.unpriced),
  ];
}

async function usage({
  client,
  flags,
}: Context<Flags & { by: (typeof USAGE_GROUPS)[number]; since?: number }>): Promise<void> {
  const { by, since, session } = flags;
  const since_ms = since === undefined ? undefined : Date.now() - since * 1000;
  const reply = await client.call("usage.summary", { session_id: session, by, since_ms });
  result(flags.json, reply, () => {
    const { rows, total } = reply;
    if (!rows.length) return print("No usage.");
    printTable(
      [by.toUpperCase(), "TOKENS IN", "TOKENS OUT", "COST", by === "session" ? "TITLE" : ""],
      [
        ...rows.map((row) => [row.key || "unknown", ...amounts(row), row.title ?? ""]),
        ["Total", ...amounts(total), ""],
      ],
    );
    if (total.estimated) progress("~ Partly estimated from the length of the text.");
    if (total.unmetered_turns) progress(`+ ${plural(total.unmetered_turns, "turn")} reported no usage.`);
    if (total.unpriced) progress("+ Some usage has no known price.");
  });
}

async function exportTranscript(context: Context, name: string | undefined): Promise<void> {
  const session_key = await context.sessionFor(name);
  const reply = await context.client.call("transcript.export", { session_key, name });
  result(context.flags.json, reply, () => printReply(transcriptMarkdown(reply)));
}

export function addSearchCommands(program: Command): void {
  program
    .command("search")
    .description("find what was said or done in any session")
    .argument("<words...>", "all must occur; quote a phrase")
    .option("--limit <hits>", "how many to show (default: 20)", positiveNumber)
    .option("--offset <hits>", "how many to skip", positiveNumber)
    .action(action(search));
  program
    .command("usage")
    .description("sum tokens and dollars over all sessions")
    .addOption(new Option("--by <group>", "what a row stands for").choices(USAGE_GROUPS).default("agent"))
    .option("--since <age>", "only this far back, for example 7d", parseAge)
    .action(action(usage));
  program
    .command("export")
    .description("print a whole transcript as Markdown")
    .argument("[what]", "a task, a run, AGENT/HANDLE or host (default: all of the session)")
    .action(action(exportTranscript));
}
