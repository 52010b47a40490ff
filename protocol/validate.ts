import * as z from "zod";
import { type ErrorName, refusal } from "./errors.ts";
import { nearest, oneLine, suggest } from "./format/text.ts";
import { isRecord } from "./objects.ts";

export interface Problem {
  path: PropertyKey[];
  message: string;
}

export type Checked<T> = { value: T; problems?: undefined } | { value?: undefined; problems: Problem[] };

const MAX_KEYS_EXPLAINED = 20;
export const MAX_DEPTH = 200;
export const TOO_DEEP = `it is nested more than ${MAX_DEPTH} levels deep.`;
/** Of a file. They are counted as it is read, since a parser takes seconds over all that fits in one. */
export const MAX_VALUES = 200_000;
export const TOO_MANY = `it has more than ${MAX_VALUES} keys, values and list items. Split it into smaller files.`;

/** Code that walks a value calls itself at each level, so depth is bounded where a value comes in. */
export function isTooDeep(value: unknown, room = MAX_DEPTH): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (room === 0) return true;
  for (const each of Array.isArray(value) ? value : Object.values(value)) if (isTooDeep(each, room - 1)) return true;
  return false;
}

export function pathText(path: readonly PropertyKey[]): string {
  return path.map((key, i) => (typeof key === "number" ? `[${key}]` : `${i ? "." : ""}${String(key)}`)).join("");
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return "is required";
  if (issue.code === "invalid_value") {
    const given = oneLine(typeof issue.input === "object" ? JSON.stringify(issue.input) : String(issue.input), 40);
    return `"${given}" is not valid. ${suggest(given, issue.values.map(String))}`;
  }
  if (issue.code !== "unrecognized_keys" || !(issue.inst instanceof z.ZodObject)) return undefined;
  const known = Object.keys(issue.inst.shape);
  return issue.keys
    .slice(0, MAX_KEYS_EXPLAINED)
    .map((key) => `unknown key "${oneLine(key, 40)}". ${suggest(key, known)}`)
    .join(" ");
}

const ITEMS_BEFORE_COMPILING = 300;
const uses = new WeakMap<z.ZodType, { items: number; compiled?: z.ZodType }>();

/** A compiled schema is five times as quick, but compiling takes milliseconds. So it waits until that will pay. */
function quickened<S extends z.ZodType>(schema: S, value: unknown): S {
  const use = uses.get(schema) ?? { items: 0 };
  if (use.compiled) return use.compiled as S;
  uses.set(schema, use);
  for (const field of isRecord(value) ? Object.values(value) : [value])
    use.items += Array.isArray(field) ? field.length : 1;
  if (use.items > ITEMS_BEFORE_COMPILING) use.compiled = z.compile(schema);
  return (use.compiled ?? schema) as S;
}

/** Checks a value as it stands, and says each problem in plain words. */
export function check<S extends z.ZodType>(schema: S, value: unknown): Checked<z.output<S>> {
  const result = quickened(schema, value).safeParse(value, { error: explain });
  if (result.success) return { value: result.data };
  return {
    problems: result.error.issues.map((issue) => ({
      path: issue.code === "unrecognized_keys" ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path,
      message: issue.message,
    })),
  };
}

export function decode(value: unknown): unknown {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

const snakeCase = (key: string) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** Undoes what models and generated clients do to arguments: JSON text for a list, camelCase, null for "absent". */
export function normalize(schema: z.core.$ZodType, value: unknown): unknown {
  if (typeof value === "string" ? !/^\s*[[{]/.test(value) : typeof value !== "object") return value;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) return normalize(schema.unwrap(), value);
  if (schema instanceof z.ZodRecord) return decode(value);
  if (schema instanceof z.ZodArray) {
    const list = decode(value);
    return Array.isArray(list) ? list.map((item) => normalize(schema.element, item)) : value;
  }
  if (!(schema instanceof z.ZodObject)) return value;
  const fields = decode(value);
  if (!isRecord(fields)) return value;
  const known = (key: string) => Object.hasOwn(schema.shape, key);
  return Object.fromEntries(
    Object.entries(fields).flatMap(([given, field]) => {
      const key = !known(given) && known(snakeCase(given)) && !(snakeCase(given) in fields) ? snakeCase(given) : given;
      if (!known(key)) return [[key, field]];
      return field === null ? [] : [[key, normalize(schema.shape[key], field)]];
    }),
  );
}

/** Parses a call's arguments. An unknown one is ignored, unless it is a near miss of a real one. */
export function parseArguments<S extends z.ZodObject>(
  schema: S,
  given: unknown,
  kind: ErrorName = "invalid_params",
): z.output<S> {
  if (isRecord(given) && !isTooDeep(given) && Object.keys(given).every((key) => Object.hasOwn(schema.shape, key))) {
    const clean = quickened(schema, given).safeParse(given);
    if (clean.success) return clean.data;
  }
  const normalized = normalize(schema, Array.isArray(given) && !given.length ? {} : (given ?? {}));
  if (isTooDeep(normalized)) throw refusal(kind, [`params: ${TOO_DEEP}`]);
  const checked = check(schema, normalized);
  const problems = (checked.problems ?? []).map(({ path, message }) => `${pathText(path) || "params"}: ${message}`);
  for (const key of isRecord(normalized) ? Object.keys(normalized) : []) {
    const near = Object.hasOwn(schema.shape, key) ? undefined : nearest(key, Object.keys(schema.shape));
    if (near) problems.unshift(`unknown param "${key}". Did you mean "${near}"?`);
  }
  if (checked.problems || problems.length) throw refusal(kind, problems);
  return checked.value;
}
