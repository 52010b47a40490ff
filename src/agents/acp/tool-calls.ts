// Reads an ACP tool call as what Rookery shows, and as what it asks the user about.
import type { RequestPermissionRequest, RequestPermissionResponse, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { cut } from "../../../protocol/text.ts";
import { isRecord } from "../../../protocol/validate.ts";
import type { ToolOutput, Turn } from "../../core/backend.ts";
import { unifiedDiff } from "../../core/diff.ts";
import type { Action } from "../../core/entries.ts";
import { isGuarded, readablePath } from "../../core/paths.ts";

const LONGEST_SUBJECT = 20_000;

export function nameOf(call: ToolCallUpdate): string {
  return String(call.title ?? call.name ?? call.kind ?? "tool");
}

const diffsOf = (call: ToolCallUpdate) => (call.content ?? []).flatMap((part) => (part.type === "diff" ? [part] : []));

function diffOf(call: ToolCallUpdate): string | undefined {
  return (
    diffsOf(call)
      .map(({ path, oldText, newText }) => unifiedDiff(path, oldText ?? "", newText))
      .join("\n") || undefined
  );
}

export function outputOf(call: ToolCallUpdate): ToolOutput {
  const texts = (call.content ?? []).flatMap((part) =>
    part.type === "content" && part.content.type === "text" ? [part.content.text] : [],
  );
  const raw = typeof call.rawOutput === "string" ? call.rawOutput : (JSON.stringify(call.rawOutput ?? undefined) ?? "");
  return { ok: call.status === "completed", text: texts.join("\n") || raw, diff: diffOf(call) };
}

function inReach(turn: Turn, path: string): boolean {
  try {
    return Boolean(readablePath(turn.reach, path));
  } catch {
    return false;
  }
}

/** Undefined for a read that any mode allows. What can't be told apart is taken as the more dangerous thing. */
function actionOf(turn: Turn, call: ToolCallUpdate): Action | undefined {
  const description = nameOf(call);
  const input = isRecord(call.rawInput) ? call.rawInput : {};
  const paths = [...new Set([...(call.locations ?? []), ...diffsOf(call)].map(({ path }) => path))];
  const exact = cut(`${description} ${JSON.stringify(call.rawInput) ?? ""}`.trim(), LONGEST_SUBJECT);
  if (call.kind === "think") return undefined;
  if ((call.kind === "read" || call.kind === "search") && paths.length && paths.every((path) => inReach(turn, path)))
    return undefined;
  if (call.kind === "edit" || call.kind === "delete" || call.kind === "move") {
    const guarded = !paths.length || paths.some((path) => isGuarded(turn.reach, path));
    return { kind: "edit", subject: paths.join(", ") || exact, description, diff: diffOf(call), guarded };
  }
  if (call.kind === "execute")
    return { kind: "shell", subject: input.command ? [input.command].flat().join(" ") : exact, description };
  if (call.kind === "fetch")
    return { kind: "network", subject: typeof input.url === "string" ? input.url : exact, description };
  return { kind: "tool", subject: exact, description };
}

/** Only one-time options are ever picked: what lasts for a session is for the host to remember. */
export async function decide(
  turn: Turn,
  call: ToolCallUpdate,
  { options }: RequestPermissionRequest,
): Promise<RequestPermissionResponse> {
  const action = actionOf(turn, call);
  const allowed = !action || (await turn.authorize(action)).allowed;
  const option = turn.signal.aborted
    ? undefined
    : options.find(({ kind }) => kind === (allowed ? "allow_once" : "reject_once"));
  return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } };
}
