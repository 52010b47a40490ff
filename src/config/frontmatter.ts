import type * as z from "zod";
import { messageOf, RookeryError } from "../../protocol/errors.ts";
import { isRecord } from "../../protocol/objects.ts";
import { parseArguments } from "../../protocol/validate.ts";
import { parseYaml } from "./yaml.ts";

const FRONTMATTER = /^(\s*)---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|$)/;
const KEY = /^([A-Za-z_][\w-]*)[ \t]*:/;
/** A line that YAML reads as a key and one plain string. */
const PLAIN_LINE = /^([a-z][\w-]*): +(?!(?:true|false|null)\s*$)(\p{L}[^:#]*)$/iu;
/** People write `description: Use when: …` and `tools: *`, which other hosts take and YAML doesn't. */
const PROSE_KEYS = new Set(["description", "argumenthint", "whentouse"]);

/** `disallowedTools`, `disallowed-tools` and `Disallowed_Tools` are one key. */
const folded = (key: string) => key.toLowerCase().replace(/[-_]/g, "");

const wrongIn = (file: string, line: number, cause: string) =>
  new RookeryError("config_validation_error", `${file}:${line}: ${cause}`);

/** Most heads are plain lines, and the YAML parser would be most of the time that a thousand files take. */
function plainLines(head: string): Record<string, string> | undefined {
  const pairs = head.split("\n").flatMap((line) => (line ? [PLAIN_LINE.exec(line)] : []));
  const value = Object.fromEntries(pairs.flatMap((pair) => (pair ? [[pair[1], pair[2]?.trim()]] : [])));
  return Object.keys(value).length === pairs.length ? value : undefined;
}

/** Quotes prose that isn't YAML, and keeps the line numbers. Prose goes on until a line starts with a known key. */
function withProseQuoted(head: string, known: ReadonlyMap<string, string>): string {
  const blocks: { key: string; lines: string[] }[] = [];
  for (const line of head.split("\n")) {
    const key = folded(KEY.exec(line)?.[1] ?? "");
    const last = blocks.at(-1);
    const goesOn = !key || (PROSE_KEYS.has(last?.key ?? "") && !known.has(key) && !PROSE_KEYS.has(key));
    if (last && goesOn) last.lines.push(line);
    else blocks.push({ key, lines: [line] });
  }
  const texts = blocks.map(({ key, lines }) => {
    const text = lines.join("\n");
    const prose = text.slice(text.indexOf(":") + 1).trim();
    if (!PROSE_KEYS.has(key) && prose !== "*") return text;
    const bare = prose.replace(/^[|>][+-]?\s+/, "").replace(/^(["'])(.*)\1$/s, "$2");
    return `${KEY.exec(text)?.[0]} ${JSON.stringify(bare)}${"\n".repeat(lines.length - 1)}`;
  });
  return texts.join("\n");
}

export interface ReadOptions {
  /** The file is another tool's, so a key that is close to one of ours is no typo. */
  foreign?: boolean;
  /** A file with no frontmatter is all body. */
  optional?: boolean;
}

const keyTables = new WeakMap<z.ZodObject, Map<string, string>>();
const keysOf = (schema: z.ZodObject) =>
  keyTables.getOrInsertComputed(schema, () => new Map(Object.keys(schema.shape).map((key) => [folded(key), key])));

/** The line of `text` that sets a key, in YAML or TOML. */
export function lineOfKey(text: string, key: string): number {
  const sets = (line: string) => folded(/^\[*([\w-]+)\s*[:=.\]]/.exec(line)?.[1] ?? "") === folded(key);
  return Math.max(1, text.split(/\r\n?|\n/).findIndex(sets) + 1);
}

/** Checks a file's keys, however they are spelled. An error names the key's line in `text`. */
export function checkKeys<Schema extends z.ZodObject>(
  file: string,
  text: string,
  value: unknown,
  schema: Schema,
  { foreign }: ReadOptions,
): z.output<Schema> {
  const known = keysOf(schema);
  const fields = new Map<string, unknown>();
  for (const [given, field] of isRecord(value) ? Object.entries(value) : []) {
    const key = known.get(folded(given)) ?? (foreign ? undefined : given);
    if (key === undefined) continue;
    if (fields.has(key)) throw wrongIn(file, lineOfKey(text, key), `the key "${key}" is given twice.`);
    fields.set(key, field);
  }
  try {
    return parseArguments(schema, isRecord(value) ? Object.fromEntries(fields) : value);
  } catch (problem) {
    const cause = messageOf(problem).replaceAll("unknown param", "unknown key");
    const key = /^(?:- )?(?:unknown key ")?([\w-]+)[:"[.]/m.exec(cause)?.[1];
    throw wrongIn(file, key ? lineOfKey(text, key) : 1, cause);
  }
}

/** A Markdown file's frontmatter and body. Keys that only other hosts know are ignored. */
export function readFrontmatter<Schema extends z.ZodObject>(
  file: string,
  content: string,
  schema: Schema,
  options: ReadOptions = {},
): { head: z.output<Schema>; body: string } {
  const text = content.replace(/\r\n?/g, "\n");
  const [whole = "", before = "", head = ""] = FRONTMATTER.exec(text) ?? [];
  if (!whole && (!options.optional || /^\s*---\s*\n[\w-]+:/.test(text)))
    throw wrongIn(file, 1, "it must start with frontmatter, between two lines of ---.");
  const opening = before.split("\n").length;
  const parse = (yaml: string) =>
    parseYaml(yaml, (offset, cause) => wrongIn(file, opening + yaml.slice(0, offset).split("\n").length, cause)).value;
  let value: unknown;
  try {
    value = plainLines(head) ?? parse(head);
  } catch {
    value = parse(withProseQuoted(head, keysOf(schema)));
  }
  return { head: checkKeys(file, whole, value, schema, options), body: text.slice(whole.length).trim() };
}
