// A script's `args`: as they were given, or checked against what its `meta.args` declares.
import { messageOf, RookeryError, refusal } from "../../../../protocol/errors.ts";
import { nearest } from "../../../../protocol/format/text.ts";
import { isRecord } from "../../../../protocol/objects.ts";
import { decode, pathText } from "../../../../protocol/validate.ts";
import { PatternTimeout, runPattern } from "../../../lib/patterns/patterns.ts";
import type { WorkflowArguments } from "../../library/format.ts";
import type { Meta } from "./source.ts";

type Declared = NonNullable<Meta["args"]>;

const TRAILING_PAIR = /^(\w+)=(?:"([^"]*)"|(\S+))$/;

export function argsSchemaOf(declared: Declared) {
  const entries = Object.entries(declared);
  return {
    type: "object" as const,
    properties: Object.fromEntries(entries.map(([name, { required: _, ...schema }]) => [name, schema])),
    required: entries.flatMap(([name, { required }]) => (required === true ? [name] : [])),
    additionalProperties: false,
  };
}

/** Text as typed after a slash command: the first argument, then NAME=VALUE for declared others. */
function fromText(declared: Declared, input: string): Record<string, unknown> {
  const whole = decode(input);
  if (isRecord(whole)) return whole;
  const words = [...input.matchAll(/\w{1,64}="[^"]*"|\S+/g)];
  const named: Record<string, unknown> = {};
  let end = input.length;
  for (const word of words.reverse()) {
    const [, name, quoted, bare] = TRAILING_PAIR.exec(word[0]) ?? [];
    // A typo in a name is refused later; "set DEBUG=1" is just text.
    if (!name || !(Object.hasOwn(declared, name) || nearest(name, Object.keys(declared)))) break;
    named[name] = quoted ?? bare;
    end = word.index;
  }
  const [first = ""] = Object.keys(declared);
  // No shell has taken the quotes off `/audit "the diff"`.
  const rest = input
    .slice(0, end)
    .trim()
    .replace(/^"([^"]*)"$/, "$1");
  return rest ? { [first]: rest, ...named } : named;
}

/** A command line has only text. */
function typed(value: unknown, type: unknown): unknown {
  if (typeof value !== "string" || type === undefined || type === "string") return value;
  const decoded = decode(value);
  return type === "array" && !Array.isArray(decoded) ? value.split(/\s*,\s*/).filter(Boolean) : decoded;
}

export async function argumentsFor(
  { name, args: declared }: Meta,
  given: WorkflowArguments,
  checkOnly: boolean,
): Promise<unknown> {
  const decoded = decode(given.args);
  const args = typeof decoded === "object" && decoded !== null ? decoded : given.args;
  if (!declared) return args === undefined ? given.input : args;
  const texts = [given.input, args].map((each) => (typeof each === "string" ? fromText(declared, each) : (each ?? {})));
  if (!texts.every(isRecord)) throw new RookeryError("invalid_params", `${name}: args must be an object.`);
  const fields = texts
    .flatMap(Object.entries)
    .flatMap(([key, value]) => (value === null ? [] : [[key, typed(value, declared[key]?.type)]]));
  const schema = argsSchemaOf(declared);
  const wanted = checkOnly ? { ...schema, required: [] } : schema;
  const { value, problems } = await runPattern("parse", [wanted, Object.fromEntries(fields)]).catch((error) => {
    if (error instanceof PatternTimeout)
      throw new RookeryError("invalid_params", `${name}: args can't be checked against meta.args: ${error.message}.`);
    throw new RookeryError("config_validation_error", `${name}: meta.args can't be used: ${messageOf(error)}`);
  });
  if (!problems) return value;
  throw refusal(
    "invalid_params",
    problems.map(({ path, message }) => `${name}: args.${pathText(path)}: ${message}`),
  );
}
