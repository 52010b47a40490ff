// Tool calls as an editor draws them.
import { resolve } from "node:path";
import type { ToolCall, ToolCallContent, ToolCallUpdate, ToolKind } from "@agentclientprotocol/sdk";
import { parsePatch } from "diff";
import type { ApprovalRequest } from "../../../protocol/views.ts";
import { stepOf } from "../../cli/live-view.ts";

const KINDS = new Map<string, ToolKind>([
  ["read_file", "read"],
  ["git_read", "read"],
  ["list_files", "search"],
  ["grep", "search"],
  ["write_file", "edit"],
  ["edit_file", "edit"],
  ["shell", "execute"],
  ["web_fetch", "fetch"],
  ["web_search", "search"],
]);

/** Editors read a card's text as Markdown, where a program's output could draw links and load images. */
export function verbatim(text: string): ToolCallContent {
  const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length + 1), 3));
  return { type: "content", content: { type: "text", text: `${fence}\n${text.trimEnd()}\n${fence}` } };
}

/** ACP wants the text before and after, so each hunk becomes such a pair. */
function changes(diff: string, cwd: string): ToolCallContent[] {
  try {
    const pairs = parsePatch(diff).flatMap(({ newFileName = "", hunks }) =>
      hunks.map(({ lines }): ToolCallContent => {
        const side = (mark: string) =>
          lines.flatMap((line) => (line[0] === mark || line[0] === " " ? `${line.slice(1)}\n` : [])).join("");
        return { type: "diff", path: resolve(cwd, newFileName), oldText: side("-"), newText: side("+") };
      }),
    );
    if (pairs.length) return pairs;
  } catch {
    // One that was cut short is shown as it is.
  }
  return [verbatim(diff)];
}

export function startedCard(toolCallId: string, name: string, input: unknown, cwd: string): ToolCall {
  const kind = KINDS.get(name) ?? "other";
  const { path } = (input ?? {}) as { path?: unknown };
  const locations = kind !== "other" && typeof path === "string" ? [{ path: resolve(cwd, path) }] : undefined;
  return { toolCallId, title: stepOf(name, input), kind, status: "in_progress", rawInput: input, locations };
}

export function endedCard(
  toolCallId: string,
  { ok, text, diff }: { ok?: boolean; text: string; diff?: string },
  cwd: string,
): ToolCallUpdate {
  const content = diff ? changes(diff, cwd) : text ? [verbatim(text)] : [];
  return { toolCallId, status: ok ? "completed" : "failed", content };
}

/** A client may decide by `kind` alone, so an edit that no mode below `full` makes unasked is not called one. */
export function askingCard(toolCallId: string, request: ApprovalRequest, cwd: string): ToolCall {
  const { kind, guarded, origin, description, command, diff } = request;
  const card: ToolCall = {
    toolCallId,
    title: origin.kind === "host" ? description : `${origin.name}: ${description}`,
    status: "pending",
    content: diff ? changes(diff, cwd) : [verbatim(command)],
  };
  if (kind === "shell") return { ...card, kind: "execute", rawInput: { command } };
  if (kind === "network") return { ...card, kind: "fetch", rawInput: { url: command } };
  if (kind !== "edit" || guarded) return { ...card, kind: "other", rawInput: { subject: command } };
  return { ...card, kind: "edit", locations: command.split(", ").map((path) => ({ path: resolve(cwd, path) })) };
}
