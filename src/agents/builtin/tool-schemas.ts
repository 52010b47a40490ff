// Providers refuse a whole request over one tool's schema, so each is put into the form that they all take. That may
// allow more than the original, which is safe: a tool checks its own arguments.
import type { BoundTool } from "../../core/session/backend.ts";

export type ToolSpec = Pick<BoundTool, "name" | "description" | "inputSchema">;

type Schema = Record<string, unknown>;

/** References are written out up to this many schemas, since each level of them can double the size. */
const MAX_SCHEMAS = 1000;
const MAX_DEPTH = 32;

const UNIONS = ["anyOf", "oneOf", "allOf"];
const HOLDS_SCHEMAS = new Set([...UNIONS, "items", "prefixItems", "additionalProperties", "contains", "not"]);
const HOLDS_NAMED_SCHEMAS = new Set(["properties", "patternProperties"]);
const LEFT_OUT = ["$schema", "$id", "$ref", "$defs", "definitions", "propertyNames", "if", "then", "else"];
const PLAIN = new Set(["type", "description", "properties", "required", "items", "enum", "anyOf"]);

const isSchema = (value: unknown): value is Schema =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const asSchema = (value: unknown): Schema => (isSchema(value) ? value : {});
const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

function lookUp(root: Schema, ref: string): Schema {
  const [start, ...path] = ref.split("/");
  if (start !== "#") return {};
  const keys = path.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  return asSchema(keys.reduce<unknown>((at, key) => (at as Schema | undefined)?.[key], root));
}

/** One object with the properties of all alternatives. It requires what each of them does. */
function asOneObject(schema: Schema): Schema {
  const { anyOf, oneOf, allOf, not: _not, enum: _enum, ...rest } = schema;
  const branches = (list: unknown) => asList(list).map((each) => asOneObject(asSchema(each)));
  const alternatives = [...branches(anyOf), ...branches(oneOf)];
  const always = [rest, ...branches(allOf)];
  const variants = new Map<string, Map<string, unknown>>();
  for (const { properties } of [...always, ...alternatives])
    for (const [name, value] of Object.entries(asSchema(properties)))
      variants.getOrInsert(name, new Map()).set(JSON.stringify(value), value);
  const properties = Object.fromEntries(
    [...variants].map(([name, found]) => [
      name,
      found.size > 1 ? { anyOf: [...found.values()] } : [...found.values()][0],
    ]),
  );
  const inAll = asList(alternatives[0]?.required).filter((name) =>
    alternatives.every(({ required }) => asList(required).includes(name)),
  );
  const required = [...new Set([...always.flatMap((each) => asList(each.required)), ...inAll])];
  return { ...rest, type: "object", properties, required: required.length ? required : undefined };
}

/** `plain` keeps only names, types and descriptions. */
export function portableSchema(root: Schema, { unsupported = [] as readonly string[], plain = false } = {}): Schema {
  const leftOut = new Set([...LEFT_OUT, ...unsupported]);
  let count = 0;

  function convert(value: unknown, refs: readonly string[], depth: number): unknown {
    if (depth > MAX_DEPTH) return {};
    if (Array.isArray(value)) return value.map((each) => convert(each, refs, depth + 1));
    if (!isSchema(value)) return value;
    count++;
    const { $ref, ...own } = value;
    if (typeof $ref === "string") {
      const target = lookUp(root, $ref);
      const isCut = refs.includes($ref) || count > MAX_SCHEMAS;
      return convert({ ...(isCut ? { type: target.type } : target), ...own }, [...refs, $ref], depth + 1);
    }
    const inner = (each: unknown) => convert(each, refs, depth + 1);
    const schema: Schema = {};
    for (const [key, held] of Object.entries(own)) {
      if (leftOut.has(key) || (plain && !PLAIN.has(key))) continue;
      if (HOLDS_NAMED_SCHEMAS.has(key))
        schema[key] = Object.fromEntries(Object.entries(asSchema(held)).map(([name, each]) => [name, inner(each)]));
      else schema[key] = HOLDS_SCHEMAS.has(key) ? inner(held) : held;
    }
    if ([schema.type].flat().includes("array")) schema.items ??= {};
    return schema;
  }

  return asOneObject(asSchema(convert(root, ["#"], 0)));
}
