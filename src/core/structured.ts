// Structured output: finding JSON in a reply, and checking it against a JSON Schema.
import * as z from "zod";
import { messageOf } from "../../protocol/errors.ts";
import { check, pathText } from "../../protocol/validate.ts";

export type JsonSchema = Record<string, unknown>;

const MOST_CANDIDATES = 50;
const MOST_PROBLEMS = 10;

/** Every bracketed stretch that closes, in one pass. JSON has no raw newline in a string, so one ends a stray quote. */
function bracketed(text: string): string[] {
  const spans: string[] = [];
  const open: number[] = [];
  let quoted = false;
  for (const { 0: mark, index } of text.matchAll(/\\.|["\n{}[\]]/g)) {
    if (mark === "\n") quoted = false;
    else if (mark === '"') quoted = open.length > 0 && !quoted;
    else if (quoted) continue;
    else if (mark === "{" || mark === "[") open.push(index);
    else if ((mark === "}" || mark === "]") && open.length) spans.push(text.slice(open.pop(), index + 1));
  }
  return spans.sort((a, b) => b.length - a.length);
}

/** The JSON in a reply: all of it, else its last fenced block, else the longest stretch that parses. */
export function findJson(text: string): { value: unknown } | undefined {
  function* candidates() {
    yield text;
    const pieces = text.split("```");
    const fenced = pieces
      .filter((_, i) => i % 2 && i < pieces.length - 1)
      .map((block) => block.replace(/^json\w?/i, ""));
    yield* fenced.reverse().slice(0, MOST_CANDIDATES);
    let broken = "";
    for (const span of bracketed(text).slice(0, MOST_CANDIDATES)) {
      // A good piece of a broken object is not the answer.
      if (!broken.includes(span)) yield span;
      if (/^\[?\s*\{\s*"/.test(span)) broken ||= span;
    }
    const lastLine = text.trimEnd().slice(text.trimEnd().lastIndexOf("\n") + 1);
    if (/^(null|true|false)$/.test(lastLine)) yield lastLine;
  }
  for (const candidate of candidates()) {
    try {
      return { value: JSON.parse(candidate) };
    } catch {
      // Not this one.
    }
  }
  return undefined;
}

const TYPES = z.enum(["object", "array", "string", "number", "integer", "boolean", "null"]);

/** `true` and `false` are schemas too. */
const inner = z.preprocess(
  (value) => (typeof value === "boolean" ? {} : value),
  z.lazy(() => wellFormed),
);
const oneOrMore = (item: z.ZodType) => z.preprocess((value) => [value].flat(), z.array(item));

const wellFormed: z.ZodType = z
  .object({
    type: oneOrMore(TYPES),
    required: z.array(z.string()),
    enum: z.array(z.unknown()).min(1),
    properties: z.record(z.string(), inner),
    $defs: z.record(z.string(), inner),
    items: oneOrMore(inner),
    additionalProperties: inner,
    anyOf: z.array(inner),
    oneOf: z.array(inner),
    allOf: z.array(inner),
  })
  .partial();

/** The validator takes a slip such as `"type": "objcet"`, and then refuses every reply, each of which is paid for. */
export function checkSchema(schema: JsonSchema): void {
  const [problem] = check(wellFormed, schema).problems ?? [];
  if (problem)
    throw new Error(`the schema is wrong at ${pathText(problem.path.filter((key) => key !== 0))}: ${problem.message}`);
}

export function askForJson(schema: JsonSchema): string {
  const shape = Object.keys(schema).length ? `, valid against this JSON Schema:\n${JSON.stringify(schema)}` : ".";
  return `Your final reply must be one JSON value and nothing else${shape}`;
}

/** The validator refuses a `$schema` that it can't resolve, such as draft 6 or an `https` spelling of draft 7. */
function withKnownDraft({ $schema, ...rest }: JsonSchema): JsonSchema {
  const draft = /draft-0([467])/.exec(String($schema))?.[1];
  if (draft) return { ...rest, $schema: `http://json-schema.org/draft-0${draft === "4" ? 4 : 7}/schema#` };
  return /2019-09/.test(String($schema)) ? { ...rest, $schema: "https://json-schema.org/draft/2019-09/schema" } : rest;
}

/** What is wrong with a reply, or undefined if it holds a valid value. An empty schema takes any JSON. */
export async function schemaProblems(schema: JsonSchema, reply: string): Promise<string | undefined> {
  const found = findJson(reply);
  if (!found) return "The reply holds no JSON.";
  const { Validator } = await import("@cfworker/json-schema");
  try {
    const { errors } = new Validator(withKnownDraft(schema), { shortCircuit: false }).validate(found.value);
    const leaves = errors.filter(({ keyword }) => !["properties", "items", "$ref", "allOf"].includes(keyword));
    const lines = (leaves.length ? leaves : errors)
      .slice(0, MOST_PROBLEMS)
      .map(({ instanceLocation, error }) => `${instanceLocation}: ${error}`);
    return lines.length ? `The JSON doesn't fit the schema:\n${lines.join("\n")}` : undefined;
  } catch (error) {
    throw new Error(`The schema can't be used: ${messageOf(error)}`);
  }
}
