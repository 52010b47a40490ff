import * as z from "zod";
import type { Method } from "./common.ts";
import { ERROR_CODES } from "./errors.ts";
import { events, questionNotices } from "./events.ts";
import { methods } from "./methods.ts";
import { SCHEMA_VERSION } from "./version.ts";

export function jsonSchemaOf(schema: z.ZodType, io: "input" | "output" = "input"): Record<string, unknown> {
  const { $schema: _, ...body } = z.toJSONSchema(schema, {
    io,
    target: "draft-7",
    override: ({ jsonSchema }) => {
      // Results may gain fields, and a generated client must not refuse them.
      if (io === "output" && jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
      // Many regex engines, those of model APIs among them, know no Unicode classes.
      if (jsonSchema.pattern?.includes("\\p{")) delete jsonSchema.pattern;
    },
  });
  return body;
}

const schemasOf = (table: Record<string, z.ZodType>) =>
  Object.fromEntries(Object.entries(table).map(([name, schema]) => [name, jsonSchemaOf(schema, "output")]));

export function openRpcDocument(): Record<string, unknown> {
  return {
    openrpc: "1.3.2",
    info: { title: "Rookery", version: SCHEMA_VERSION },
    methods: Object.entries<Method>(methods).map(([name, { summary, params, result, scoped }]) => ({
      name,
      summary,
      paramStructure: "by-name",
      params: Object.entries<z.ZodType>(params.shape)
        .map(([param, schema]) => ({
          name: param,
          required: !schema.safeParse(undefined).success,
          schema: jsonSchemaOf(schema),
        }))
        // OpenRPC wants the required params first.
        .sort((a, b) => Number(b.required) - Number(a.required)),
      result: { name: "result", schema: jsonSchemaOf(result, "output") },
      "x-scoped": scoped ?? false,
    })),
    components: {
      errors: Object.fromEntries(Object.entries(ERROR_CODES).map(([message, code]) => [message, { code, message }])),
    },
    "x-events": schemasOf(events),
    "x-notifications": schemasOf(questionNotices),
  };
}
