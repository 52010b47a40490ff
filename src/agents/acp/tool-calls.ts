// Reads an ACP tool call as what Rookery shows, and as what it asks the user about.
import { resolve } from "node:path";
import type { RequestPermissionRequest, RequestPermissionResponse, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { isRecord } from "../../../protocol/objects.ts";
import type { BoundTool, Decision, ToolOutput, Turn } from "../../core/session/backend.ts";
import { isGuarded, readablePath } from "../../core/session/paths.ts";
import type { Action } from "../../core/state/entries.ts";
import { unifiedDiff } from "../../lib/diff.ts";
import { realPath } from "../../lib/files.ts";
import { sandboxAccess } from "../sandboxed.ts";
import { SERVER_NAME } from "./tool-endpoint.ts";

export function nameOf(call: ToolCallUpdate): string {
  return String(call.title ?? call.name ?? call.kind ?? "tool");
}

const diffsOf = (call: ToolCallUpdate) => (call.content ?? []).flatMap((part) => (part.type === "diff" ? [part] : []));

export function diffOf(call: ToolCallUpdate): string | undefined {
  return (
    diffsOf(call)
      .map(({ path, oldText, newText }) => unifiedDiff(path, oldText ?? "", newText))
      .join("\n") || undefined
  );
}

const pathsOf = (call: ToolCallUpdate) => [
  ...new Set([...(call.locations ?? []), ...diffsOf(call)].map(({ path }) => path)),
];
const isEdit = ({ kind }: ToolCallUpdate) => kind === "edit" || kind === "delete" || kind === "move";

/** The name that the agent's program gives a call, in each vendor's spelling. A title can hold the model's own words. */
function programName({ _meta, name, kind, title, rawInput }: ToolCallUpdate): unknown {
  if (_meta?.is_mcp_tool_call && isRecord(rawInput)) return `mcp__${rawInput.server}__${rawInput.tool}`;
  const gemini = (_meta?.["gemini-cli"] as { mcp?: Record<string, string> } | undefined)?.mcp;
  if (gemini) return `mcp__${gemini.server_name}__${gemini.tool_name}`;
  return name ?? _meta?.toolName ?? ((kind ?? "other") === "other" ? title : undefined);
}

/** Rookery's own tools ask by themselves, where there is anything to ask. */
function isOwnTool(call: ToolCallUpdate, tools: readonly BoundTool[]): boolean {
  const called = programName(call);
  return tools.some(({ name }) => called === `mcp__${SERVER_NAME}__${name}` || called === `${SERVER_NAME}_${name}`);
}

export function outputOf(call: ToolCallUpdate, workdir: string): ToolOutput {
  const texts = (call.content ?? []).flatMap((part) =>
    part.type === "content" && part.content.type === "text" ? [part.content.text] : [],
  );
  const raw = typeof call.rawOutput === "string" ? call.rawOutput : (JSON.stringify(call.rawOutput ?? undefined) ?? "");
  const changed = isEdit(call) ? pathsOf(call).map((path) => realPath(resolve(workdir, path))) : undefined;
  return { ok: call.status === "completed", text: texts.join("\n") || raw, changed };
}

function inScope(turn: Turn, path: string): boolean {
  try {
    return Boolean(readablePath(turn.fileScope, path));
  } catch {
    return false;
  }
}

/** Undefined for a read that any mode allows. What can't be told apart is taken as the more dangerous thing. */
function actionOf(turn: Turn, call: ToolCallUpdate): Action | undefined {
  const description = nameOf(call);
  const input = isRecord(call.rawInput) ? call.rawInput : {};
  const paths = pathsOf(call);
  const exact = `${description} ${JSON.stringify(call.rawInput) ?? ""}`.trim();
  if (call.kind === "think") return undefined;
  if ((call.kind === "read" || call.kind === "search") && paths.length && paths.every((path) => inScope(turn, path)))
    return undefined;
  if (isEdit(call)) {
    const guarded = !paths.length || paths.some((path) => isGuarded(turn.fileScope, path));
    return {
      kind: "edit",
      subject: paths.join(", ") || exact,
      description,
      diff: diffOf(call),
      guarded,
      targets: paths,
    };
  }
  if (call.kind === "execute" && !call._meta?.is_mcp_tool_call)
    return input.command
      ? { kind: "shell", subject: [input.command].flat().join(" "), description }
      : { kind: "shell", subject: exact, description, targets: [description] };
  if (call.kind === "fetch")
    return { kind: "network", subject: typeof input.url === "string" ? input.url : exact, description };
  return { kind: "tool", subject: exact, description };
}

/** Only one-time options are ever picked: what lasts for a session is for the host to remember. */
export async function decide(
  turn: Turn,
  call: ToolCallUpdate,
  { options }: RequestPermissionRequest,
  ownTools: readonly BoundTool[],
): Promise<{ decision: Decision; response: RequestPermissionResponse }> {
  const action = isOwnTool(call, ownTools) ? undefined : actionOf(turn, call);
  // A command can do no more than the process that runs it.
  if (action?.kind === "shell") action.sandboxed = sandboxAccess(turn);
  const decision: Decision = action ? await turn.authorize(action) : { allowed: true };
  const { allowed } = decision;
  const option = turn.signal.aborted
    ? undefined
    : options.find(({ kind }) => kind === (allowed ? "allow_once" : "reject_once"));
  return {
    decision,
    response: { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } },
  };
}
