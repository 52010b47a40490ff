import type * as z from "zod";
import { isRecord } from "../../protocol/objects.ts";
import { normalize } from "../../protocol/validate.ts";
import type { Document } from "./json-document.ts";

export const camelCase = (key: string) => key.replace(/_([a-z])/g, (_all, letter) => letter.toUpperCase());

/** A document in which camelCase keys and blank values are understood. Problems still point at what was typed. */
export function normalized(schema: z.ZodType, document: Document): Document {
  return {
    value: normalize(schema, document.value),
    locate(path) {
      let value = document.value;
      const typed = path.map((key) => {
        const spelling = isRecord(value) && typeof key === "string" && !(key in value) ? camelCase(key) : key;
        value = (value as Record<PropertyKey, unknown> | undefined)?.[spelling];
        return spelling;
      });
      return document.locate(typed);
    },
  };
}
