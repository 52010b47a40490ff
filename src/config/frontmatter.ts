import type * as z from "zod";
import { messageOf, RookeryError } from "../../protocol/errors.ts";
import { parseArguments } from "../../protocol/validate.ts";
import { parseYaml } from "./yaml.ts";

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
  const quoted = head.replace(PROSE_WITH_COLON, (_line, key, prose) => key + JSON.stringify(prose.trim()));
  const { value } = parseYaml(quoted, (offset, cause) =>
    wrong(opening + quoted.slice(0, offset).split("\n").length, cause),
  );
  try {
    return { head: parseArguments(schema, value), body: text.slice(whole.length).trim() };
  } catch (problem) {
    const cause = messageOf(problem).replaceAll("unknown param", "unknown key");
    const key = /^(?:- )?(?:unknown key ")?([\w-]+)[:"[.]/m.exec(cause)?.[1];
    throw wrong(opening + 1 + head.split("\n").findIndex((line) => line.startsWith(`${key}:`)), cause);
  }
}
