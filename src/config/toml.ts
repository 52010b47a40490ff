import { parse, TomlError } from "smol-toml";
import type * as z from "zod";
import { checkKeys } from "./frontmatter.ts";

/** Another tool's TOML file. Keys that the schema lacks are ignored. */
export function readToml<Schema extends z.ZodObject>(file: string, content: string, schema: Schema): z.output<Schema> {
  const text = content.replace(/\r\n?/g, "\n");
  try {
    // The parser's tables have no prototype.
    return checkKeys(file, text, structuredClone(parse(text)), schema, { foreign: true });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw new Error(`${file}:${error.line}: ${error.message.split("\n", 1)[0]}.`);
  }
}
