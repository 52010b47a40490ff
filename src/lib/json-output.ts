// Structured output: finding JSON in a reply, and checking it against a JSON Schema.
import * as z from "zod";
import { messageOf } from "../../protocol/errors.ts";
import { check, pathText } from "../../protocol/validate.ts";
import { findJson } from "./find-json.ts";
import { PatternTimeout, runPattern } from "./patterns/patterns.ts";

export { findJson };

export type JsonSchema = Record<string, unknown>;

const MAX_PROBLEMS = 10;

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
export async function schemaProblems(
  schema: JsonSchema,
  reply: string,
  signal?: AbortSignal,
): Promise<string | undefined> {
  const found = findJson(reply);
  if (!found) return "The reply holds no JSON.";
  try {
    const errors = await runPattern("validate", [withKnownDraft(schema), found.value], signal);
    const leaves = errors.filter(({ keyword }) => !["properties", "items", "$ref", "allOf"].includes(keyword));
    const lines = (leaves.length ? leaves : errors)
      .slice(0, MAX_PROBLEMS)
      .map(({ instanceLocation, error }) => `${instanceLocation}: ${error}`);
    return lines.length ? `The JSON doesn't fit the schema:\n${lines.join("\n")}` : undefined;
  } catch (error) {
    if (signal?.aborted) return "The check was stopped.";
    if (error instanceof PatternTimeout)
      return `The JSON can't be checked against the schema: ${error.message}. Most likely a string doesn't fit its \`pattern\` or \`format\`.`;
    throw new Error(`The schema can't be used: ${messageOf(error)}`);
  }
}
