import type { Result } from "../methods.ts";
import type { TurnRow } from "../views.ts";
import { oneLine } from "./text.ts";

/** The fence is longer than any in the text, so the text can't end it. */
function fenced(text: string, language = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}

function blocksOf(row: TurnRow): (string | false | undefined)[] {
  const undone = row.undone ? " (rewound)" : "";
  if (row.role === "tool")
    return [`**${row.ok ? "Result" : "Failed"}**${undone}`, fenced(row.content), row.diff && fenced(row.diff, "diff")];
  const user = row.steer ? `Steer (${row.receipt ?? "pending"})` : row.wake ? "Inbox" : "User";
  return [
    `### ${row.role === "user" ? user : (row.agent ?? "Assistant")}, ${new Date(row.at_ms).toISOString()}${undone}`,
    row.preamble && fenced(row.preamble),
    row.reasoning_content && `**Thinking**\n\n${fenced(row.reasoning_content)}`,
    row.content.trimEnd(),
    ...(row.tool_calls ?? []).map((call) => `**Tool** ${oneLine(call.name, 400)}\n\n${fenced(call.arguments, "json")}`),
    ...(row.notices ?? []).map((notice) => `**Notice** ${notice}`),
    row.error && `**Error** ${row.error}`,
  ];
}

export function transcriptMarkdown({ session_id, title, conversations }: Result<"transcript.export">): string {
  const blocks = conversations.flatMap(({ name, rows }) => [`## ${name}`, ...rows.flatMap(blocksOf)]);
  return [`# ${oneLine(title, 400) || session_id}`, ...blocks].filter(Boolean).join("\n\n");
}
