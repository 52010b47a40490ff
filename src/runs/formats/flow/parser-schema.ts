import type { Diagnostics } from "../../../config/diagnostics.ts";
import type { Fields } from "../../drivers/flow/flow.ts";
import type { FieldSyntax } from "./syntax.ts";

const JSON_TYPES = { str: "string", int: "integer", float: "number", bool: "boolean" };

function descriptionOf({ description, values, default_value_prompt }: FieldSyntax): string | undefined {
  const meanings = (values ?? []).map(({ value, description, examples }) => {
    const meaning = [description, examples?.length && `(for example: ${examples.join("; ")})`].filter(Boolean);
    return meaning.length ? `${value}: ${meaning.join(" ")}` : undefined;
  });
  return [description, ...meanings, default_value_prompt].filter(Boolean).join("\n") || undefined;
}

function shapeOf(field: FieldSyntax, diagnostics: Diagnostics): Fields {
  const { type, values, fields, items } = field;
  const lacks = (key: string) => {
    diagnostics.problem(`a field of type ${type} needs "${key}".`);
    return {};
  };
  if (type === "enum" || type === "literal")
    return values ? { enum: values.map(({ value }) => value) } : lacks("values");
  if (type === "object") return fields ? objectSchema(fields, diagnostics.at("fields")) : lacks("fields");
  if (type !== "array") return { type: JSON_TYPES[type] };
  if (!items) return lacks("items");
  return { type, items: { ...shapeOf(items, diagnostics.at("items")), description: descriptionOf(items) } };
}

/** A parser's fields as a JSON Schema. Any field may be null, so that a model needn't make up what it doesn't know. */
export function objectSchema(fields: readonly FieldSyntax[], diagnostics: Diagnostics): Fields {
  const properties = new Map<string, Fields>();
  fields.forEach((field, i) => {
    const { name = "" } = field;
    if (!name) diagnostics.at(i).problem("a field needs a name.");
    else if (properties.has(name)) diagnostics.at(i, "name").problem(`the field "${name}" is listed twice.`);
    const shape = shapeOf(field, diagnostics.at(i));
    const orNull = Array.isArray(shape.enum) ? { enum: [...shape.enum, null] } : { type: [shape.type, "null"] };
    properties.set(name, { ...shape, ...orNull, description: descriptionOf(field) });
  });
  return {
    type: "object",
    properties: Object.fromEntries(properties),
    required: fields.filter(({ required }) => required !== false).map(({ name }) => name),
    additionalProperties: false,
  };
}
