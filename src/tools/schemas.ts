// A tool's arguments as a model is shown them. The zod schema still checks each call.
import type * as z from "zod";
import { isRecord } from "../../protocol/objects.ts";
import { jsonSchemaOf } from "../../protocol/openrpc.ts";

type Schema = Record<string, unknown>;

const schemas = new Map<z.ZodType, Schema>();

/** Only keywords that every API takes. llama.cpp refuses most patterns and long bounds, and Gemini `const`. */
function portable(schema: unknown): Schema {
  if (!isRecord(schema)) return {};
  const { type, description, required, properties, items, anyOf } = schema;
  const keywords = {
    type,
    description,
    enum: "const" in schema ? [schema.const] : schema.enum,
    default: schema.default,
    properties:
      isRecord(properties) &&
      Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, portable(each)])),
    required,
    items: items && portable(items),
    anyOf: Array.isArray(anyOf) && anyOf.map(portable),
  };
  return Object.fromEntries(Object.entries(keywords).filter(([, value]) => value));
}

export function inputSchemaOf(params: z.ZodType): Schema {
  return schemas.getOrInsertComputed(params, () => portable(jsonSchemaOf(params)));
}
