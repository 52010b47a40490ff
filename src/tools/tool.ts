import { hash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import type { Method } from "../../protocol/common.ts";
import type { Mode } from "../../protocol/enums.ts";
import { cut, tailOf } from "../../protocol/format/text.ts";
import type { ToolArguments, ToolName, ToolResult } from "../../protocol/methods.ts";
import type { BoundTool, ToolOutput, Turn } from "../core/session/backend.ts";
import type { Session } from "../core/session/session.ts";
import type { Caller } from "../core/turn/caller.ts";
import type { RunningTurn } from "../core/turn/turn.ts";

export interface ToolContext {
  session: Session;
  caller: Caller;
}

/** Handlers of the tools in `protocol/`, which models and clients call alike. */
export type ToolHandlers<Names extends ToolName> = {
  [Name in Names]: (args: ToolArguments<Name>, context: ToolContext) => Promise<ToolResult<Name>>;
};

/** Whom a tool is described to. */
export type Reader = Pick<RunningTurn, "session" | "prompt">;

export interface Tool {
  description: string;
  params: z.ZodObject;
  /** Set if it works in a builtin agent's directory: the narrowest mode in which it is offered. */
  needs?: Mode;
  /** Where there is a sandbox, it is offered in every mode. */
  sandboxed?: boolean;
  /** An agent whose list of tools names that one gets this one too. */
  comesWith?: string;
  /** A shorter form for the list of tools. A call may still give any argument. */
  brief?: { description: string; params: z.ZodType };
  /** What there is to choose from, for a tool that takes a name. It ends the description. */
  choices?(reader: Reader): string | Promise<string>;
  /** Left out, every agent is offered it. With no turn, the model is an MCP client's. */
  offeredTo?(turn: RunningTurn | undefined): boolean;
  /** Whether a builtin agent has it in every request. Otherwise it learns of it from `tool_guide`. */
  listedFor?(turn: RunningTurn): boolean;
  run(args: Record<string, unknown>, context: ToolContext): Promise<unknown>;
}

export interface ToolProvider {
  tools?: Record<string, Tool>;
  /** Tools that are known only once there is a turn. */
  turnTools?(turn: RunningTurn): Promise<BoundTool[]>;
  /** If this turn gets only a few of the host's tools, their names. */
  onlyTools?(turn: RunningTurn): string[] | undefined;
  /** Sees all of a turn's tools last, and may drop some or check their calls. */
  wrapTools?(turn: RunningTurn, tools: BoundTool[]): BoundTool[];
}

export type Listing = Pick<Tool, "brief" | "choices" | "offeredTo" | "listedFor">;

/** Joins tools' schemas in `protocol/` to their handlers. */
export function hostTools<Name extends ToolName>(
  schemas: Record<Name, Method>,
  handlers: ToolHandlers<NoInfer<Name>>,
  listingOf: (name: Name) => Listing | undefined,
): Record<string, Tool> {
  const entries = (Object.keys(schemas) as Name[]).map((name) => {
    const { summary: description, params } = schemas[name];
    return [name, { description, params, run: handlers[name], ...listingOf(name) }];
  });
  return Object.fromEntries(entries);
}

/** A tool that only a turn can call. */
export function workspaceTool<Schema extends z.ZodObject>(tool: {
  description: string;
  params: Schema;
  needs: Mode;
  sandboxed?: boolean;
  run(args: z.output<Schema>, turn: RunningTurn): Promise<string | ToolOutput>;
}): Tool {
  return { ...tool, run: (args, { caller }) => tool.run(args as z.output<Schema>, caller.turn as RunningTurn) };
}

/** A brief with these arguments, each with this description. An empty one leaves the name to speak for itself. */
export function brief<Shape extends Record<string, z.ZodType>>(
  description: string,
  schema: { shape: Shape },
  described: { [Name in keyof Shape]?: string | z.ZodType },
) {
  const params = z.lazy(() => {
    const kept = Object.entries(schema.shape).flatMap(([name, full]) => {
      const short = described[name];
      return short === undefined ? [] : [[name, typeof short === "string" ? full.describe(short) : short]];
    });
    return z.object(Object.fromEntries(kept));
  });
  return { description, params };
}

export const TASK_HINT = "The whole task: the agent sees nothing else.";

export const MAX_OUTPUT = 30_000;

/** Keeps both ends of a long output, and puts the whole of it where the agent can read it. */
export function shorten(turn: Pick<Turn, "redact" | "recordDir">, output: string): string {
  if (output.length <= MAX_OUTPUT) return output;
  const text = turn.redact(output);
  const path = join(turn.recordDir, `output-${hash("sha256", text).slice(0, 8)}.txt`);
  writeFileSync(path, text);
  const tail = tailOf(text, MAX_OUTPUT / 3);
  return `${cut(text, MAX_OUTPUT / 2)}\n\n[Cut. All ${text.length} characters are in ${path}]\n\n${tail}`;
}
