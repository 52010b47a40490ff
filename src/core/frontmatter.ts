import { createRequire } from "node:module";
import type * as Yaml from "yaml";
import type * as z from "zod";
import { messageOf, RookeryError } from "../../protocol/errors.ts";
import { parseArguments } from "../../protocol/validate.ts";

const FRONTMATTER = /^(\s*)---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|$)/;

/** People write `description: Use when: …`, which other hosts take and YAML doesn't. */
const PROSE_WITH_COLON = /^(description:[ \t]+)([^\s"'|>].*:[ \t].*)$/m;

/** A Markdown file's frontmatter and body. Keys that only other hosts know are ignored. */
export function readFrontmatter<Schema extends z.ZodObject>(
  file: string,
  content: string,
  schema: Schema,
): { head: z.output<Schema>; body: string } {
  const wrong = (line: number, cause: string) =>
    new RookeryError("config_validation_error", `${file}:${line}: ${cause}`);
  const text = content.replace(/\r\n?/g, "\n");
  const [whole, before = "", head = ""] = FRONTMATTER.exec(text) ?? [];
  if (whole === undefined) throw wrong(1, "it must start with frontmatter, between two lines of ---.");
  const opening = before.split("\n").length;
  const yaml: typeof Yaml = createRequire(import.meta.url)("yaml");
  const lineCounter = new yaml.LineCounter();
  const quoted = head.replace(PROSE_WITH_COLON, (_line, key, prose) => key + JSON.stringify(prose.trim()));
  const document = yaml.parseDocument(quoted, { lineCounter, prettyErrors: false });
  const [error] = document.errors;
  if (error) throw wrong(opening + lineCounter.linePos(error.pos[0]).line, `not valid YAML: ${error.message}.`);
  try {
    return { head: parseArguments(schema, document.toJS()), body: text.slice(whole.length).trim() };
  } catch (problem) {
    const cause = messageOf(problem).replaceAll("unknown param", "unknown key");
    const key = /^(?:- )?(?:unknown key ")?([\w-]+)[:"[.]/m.exec(cause)?.[1];
    throw wrong(opening + 1 + head.split("\n").findIndex((line) => line.startsWith(`${key}:`)), cause);
  }
}
