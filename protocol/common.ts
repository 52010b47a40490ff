import * as z from "zod";
import { MODES } from "./enums.ts";

// Shared, because building a schema for each of several hundred fields would slow start-up.
export const string = z.string();
export const optionalString = z.string().optional();
export const number = z.number();
export const optionalNumber = z.number().optional();
export const boolean = z.boolean();
export const optionalBoolean = z.boolean().optional();
export const positive = z.number().int().positive();
export const mode = z.enum(MODES);

export const message = z.string().regex(/\S/, "must not be empty");

export const shortName = string.regex(/^[A-Za-z0-9][\w.-]{0,63}$/, "use 1 to 64 letters, digits, _, . and -");
/** In seconds. A timer takes little more. */
export const timeLimit = z.number().positive().max(2_000_000);
export const nodeId = z.string().regex(/^[\w-]{1,128}$/, "use 1 to 128 letters, digits, _ and -");

export const revision = string.regex(/^[\w@][\w./@^~-]*$/, "must be a commit, a branch or a range such as main...HEAD");

export const handle = z
  .string()
  .regex(/^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.-]{0,127}$/u, "use 1 to 128 letters, digits, _, . and -");

export const pool = z.string().regex(/^([\w-]{1,64}|\*)$/, "use 1 to 64 letters, digits, _ and -, or * for any pool");

/** The two spellings are one value; a call needs either. */
export const inSession = { session_id: optionalString, session_key: optionalString };

export const address = { ...inSession, agent: string, handle: string };

export const target = z.object({ agent: string, handle: string });
export type Target = z.output<typeof target>;

export const budget = z.strictObject({
  tokens: positive.optional(),
  usd: z.number().positive().optional(),
  tasks: positive.optional(),
  seconds: z.number().positive().optional(),
});
export type Budget = z.output<typeof budget>;

export const usage = z.object({
  input_tokens: optionalNumber,
  output_tokens: optionalNumber,
  cost_usd: optionalNumber,
  estimated: optionalBoolean.describe("Part of the sums was estimated from the length of the text."),
  unmetered_turns: number.describe("Turns whose agent reported no usage; the sums leave them out."),
});

export interface Method {
  summary: string;
  params: z.ZodObject;
  result: z.ZodType;
  /** May be called with an agent's scoped token. Any other method is for the user alone. */
  scoped?: boolean;
}

export function method<P extends z.ZodRawShape, R extends z.ZodRawShape>(summary: string, params: P, result: R) {
  return { summary, params: z.object(params), result: z.object(result) };
}

export function scoped<M extends Method>(definition: M): M {
  return { ...definition, scoped: true };
}

export const only = z
  .union([z.enum(["changes", "host"]), target])
  .describe("`changes`: all but streamed text. `host` or an instance: its turns alone. Either comes in batches.");
export type Only = z.output<typeof only>;
