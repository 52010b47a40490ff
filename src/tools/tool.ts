import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type * as z from "zod";
import type { Mode } from "../../protocol/enums.ts";
import { cut, tailOf } from "../../protocol/format/text.ts";
import type { ToolArguments, ToolName, ToolResult } from "../../protocol/methods.ts";
import type { ToolOutput, Turn } from "../core/session/backend.ts";
import type { Session } from "../core/session/session.ts";
import type { Caller } from "../core/turn/caller.ts";
import type { RunningTurn } from "../core/turn/turn.ts";

export interface ToolContext {
  session: Session;
  caller: Caller;
}

/** Handlers of the tools in `protocol/`, which models and clients call alike. */
export type HostTools<Names extends ToolName> = {
  [Name in Names]: (args: ToolArguments<Name>, context: ToolContext) => Promise<ToolResult<Name>>;
};

/** A tool that works in the directory of a builtin agent's turn. */
export interface WorkspaceTool<Schema extends z.ZodObject = z.ZodObject> {
  description: string;
  params: Schema;
  /** The narrowest mode in which it is offered. */
  needs: Mode;
  run(args: z.output<Schema>, turn: RunningTurn): Promise<string | ToolOutput>;
}

export function workspaceTool<Schema extends z.ZodObject>(tool: WorkspaceTool<Schema>): WorkspaceTool {
  return tool;
}

export const MAX_OUTPUT = 30_000;

/** Keeps both ends of a long output, and puts the whole of it where the agent can read it. */
export function shorten(turn: Pick<Turn, "redact" | "recordDir">, output: string): string {
  if (output.length <= MAX_OUTPUT) return output;
  const text = turn.redact(output);
  const path = join(turn.recordDir, `output-${createHash("sha256").update(text).digest("hex").slice(0, 8)}.txt`);
  writeFileSync(path, text);
  const tail = tailOf(text, MAX_OUTPUT / 3);
  return `${cut(text, MAX_OUTPUT / 2)}\n\n[Cut. All ${text.length} characters are in ${path}]\n\n${tail}`;
}
