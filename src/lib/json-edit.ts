// Changes one value in a JSON file with comments. jsonc-parser's own `modify` moves and drops the comments near it.
import { createScanner, type Node, parseTree } from "jsonc-parser";

const endOf = (node: Node) => node.offset + node.length;
const splice = (text: string, start: number, end: number, added = "") => text.slice(0, start) + added + text.slice(end);
const lineStart = (text: string, at: number) => text.slice(0, at).search(/(?<![^\r\n])[^\r\n]*$/);
const indentAt = (text: string, at: number) => /^[ \t]*/.exec(text.slice(lineStart(text, at)))?.[0] ?? "";
const eolOf = (text: string) => /\r\n?|\n/.exec(text)?.[0] ?? "\n";
const stringify = (value: unknown) => Buffer.from(JSON.stringify(value)).toString("latin1");

function commaAfter(text: string, property: Node): number | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(endOf(property));
  scanner.scan();
  return text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
}

/** Cuts a range out, and its line too if nothing else is on it. */
function cutOut(text: string, start: number, end: number): string {
  const [rest = "", eol] = /^[ \t]*(\r\n?|\n)?/.exec(text.slice(end)) ?? [];
  const isFirst = !text.slice(lineStart(text, start), start).trim();
  if (isFirst) return splice(text, eol ? lineStart(text, start) : start, end + rest.length);
  return splice(text, text[start - 1] === " " ? start - 1 : start, end);
}

function remove(text: string, property: Node): string {
  const comma = commaAfter(text, property);
  if (comma !== undefined) return cutOut(splice(text, comma, comma + 1), property.offset, endOf(property));
  const previous = property.parent?.children?.at(-2);
  const before = previous && commaAfter(text, previous);
  const rest = cutOut(text, property.offset, endOf(property));
  return before === undefined ? rest : splice(rest, before, before + 1);
}

function append(text: string, object: Node, key: string, json: string): string {
  const last = object.children?.at(-1);
  const hasComma = last && commaAfter(text, last) !== undefined;
  const property = `${stringify(key)}: ${json}${hasComma ? "," : ""}`;
  const close = endOf(object) - 1;
  // After the last comment, which so stays beside what it is about.
  const at = text.slice(0, close).search(/(?<![ \t\r\n])[ \t\r\n]*$/);
  const lineEnd = text.slice(at, close).search(/[\r\n]/);
  const outer = indentAt(text, object.offset);
  const indent = last ? indentAt(text, last.offset) : outer + (/^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ");
  const eol = eolOf(lineEnd < 0 ? text : text.slice(at));
  const added =
    lineEnd >= 0
      ? splice(text, at + lineEnd, at + lineEnd, eol + indent + property)
      : splice(text, at, at, last ? ` ${property}` : eol + indent + property + eol + outer);
  return last && !hasComma ? splice(added, endOf(last), endOf(last), ",") : added;
}

function set(text: string, path: readonly string[], json: string | undefined): string {
  let node = parseTree(text, [], { allowTrailingComma: true });
  if (!node) {
    const eol = eolOf(text);
    return json ? set(`${text}${/[^\r\n]$/.test(text) ? eol : ""}{}${eol}`, path, json) : text;
  }
  for (const [depth, key] of path.entries()) {
    // Of two properties with one name, the last counts.
    const property: Node | undefined = node.children?.findLast(({ children }) => children?.[0]?.value === key);
    const value: Node | undefined = property?.children?.[1];
    const isLeaf = depth === path.length - 1;
    if (!property || !value) {
      if (!json) return text;
      return isLeaf ? append(text, node, key, json) : set(append(text, node, key, "{}"), path, json);
    }
    if (isLeaf) return json ? splice(text, value.offset, endOf(value), json) : set(remove(text, property), path, json);
    node = value;
  }
  return text;
}

/** Sets a property of a valid document, or removes it for `null`. All other bytes stay. */
export function setJsonValue(content: Buffer, path: readonly string[], value: string | null): Buffer {
  // In Latin-1 each byte is one character, so even a comment that isn't UTF-8 comes back as it was.
  const text = content.toString("latin1");
  const bom = text.startsWith("\xef\xbb\xbf") ? text.slice(0, 3) : "";
  return Buffer.from(bom + set(text.slice(bom.length), path, value === null ? undefined : stringify(value)), "latin1");
}
