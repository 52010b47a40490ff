// A model sees a file without its BOM, its carriage returns and its secrets. What it writes gets them back here.
import { diffArrays } from "diff";
import { MASK, type Secret, secretSpans } from "../../config/environment.ts";

/** How a model writes the mask's own characters. */
const LITERAL_MASK = "[secret:literal]";
const DIFF_TIMEOUT_MS = 200;
/** This much of the text before a mask says which value it stands for. */
const MAX_LEAD = 200;

type Range = [start: number, end: number];

const withLf = (text: string) => text.replace(/\r\n?/g, "\n");
const linesOf = (text: string) => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** Throws if a mask would take a value's place. */
export function withoutMasks(text: string): string {
  if (!text.includes(MASK)) return text.replaceAll(LITERAL_MASK, MASK);
  throw new Error(
    `${MASK} stands for a value that is hidden from you, and would be used in its place. Nothing was done. Edit only the text around it, or copy its file with the shell. For these very characters, write ${LITERAL_MASK}.`,
  );
}

/** What names the mask at `at`: all that precedes it on its line, or failing that the last word. */
function keysOf(text: string, at: number): string[] {
  const before = text.slice(Math.max(0, at - MAX_LEAD), at);
  const lead = before.slice(before.lastIndexOf("\n") + 1).trim();
  return [`line ${lead}`, `word ${lead.match(/\w+/g)?.at(-1) ?? ""}`];
}

export class FileView {
  readonly #raw: string;
  /** The file as read_file shows it. */
  readonly #text: string;
  /** From each of these offsets in the view on, the file's offsets are greater by `shift`. */
  readonly #shifts: { at: number; shift: number }[] = [];
  readonly #masks: Range[] = [];
  #valuesByKey: Map<string, Set<string>> | undefined;

  constructor(raw: string, secrets: readonly Secret[]) {
    this.#raw = raw;
    const hidden = [
      ...secretSpans(raw, secrets).map(([start, end]) => ({ start, end, shown: MASK })),
      ...[...raw.matchAll(/^\ufeff|\r\n?/g)].map(({ index, 0: found }) => ({
        start: index,
        end: index + found.length,
        shown: found === "\ufeff" ? "" : "\n",
      })),
    ].sort((a, b) => a.start - b.start);
    let text = "";
    let from = 0;
    for (const { start, end, shown } of hidden) {
      if (start < from) continue;
      text += raw.slice(from, start) + shown;
      from = end;
      this.#shifts.push({ at: text.length, shift: end - text.length });
      if (shown === MASK) this.#masks.push([text.length - MASK.length, text.length]);
    }
    this.#text = text + raw.slice(from);
  }

  /** Where a text occurs. A part of a mask is no part of the file. */
  find(text: string): Range[] {
    const wanted = withLf(text);
    const insideMasks = new Set(
      this.#masks.flatMap(([start]) => Array.from({ length: MASK.length - 1 }, (_, i) => start + 1 + i)),
    );
    const found: Range[] = [];
    for (let at = this.#text.indexOf(wanted); at >= 0; ) {
      const isWhole = !insideMasks.has(at) && !insideMasks.has(at + wanted.length);
      if (isWhole) found.push([at, at + wanted.length]);
      at = this.#text.indexOf(wanted, at + (isWhole ? wanted.length : 1));
    }
    return found;
  }

  /** The file's content once all of it is replaced. */
  rewrite(content: string): string {
    const hasBom = this.#raw.startsWith("\ufeff");
    return this.replace([[0, this.#text.length]], hasBom ? content.replace(/^\ufeff/, "") : content);
  }

  /** The file's content once these ranges of the view are replaced. Lines that stay keep their bytes. */
  replace(ranges: readonly Range[], replacement: string): string {
    const usualEol = this.#usualEol();
    // Carriage returns in a file that has none are meant.
    const lines = linesOf(this.#raw.includes("\r") ? withLf(replacement) : replacement);
    let result = "";
    let from = 0;
    for (const [start, end] of ranges) {
      result += this.#raw.slice(from, this.#offset(start));
      from = this.#offset(end);
      const old = linesOf(this.#text.slice(start, end));
      let at = start;
      let eol = usualEol;
      for (const { added, removed, value } of changesOf(old, lines)) {
        const text = value.join("");
        if (added) {
          result += this.#unmask(result, text, eol);
          continue;
        }
        const raw = this.#raw.slice(this.#offset(at), this.#offset(at + text.length));
        at += text.length;
        eol = /(\r\n?|\n)$/.exec(raw.slice(-2))?.[0] ?? eol;
        if (!removed) result += raw;
      }
    }
    return result + this.#raw.slice(from);
  }

  #usualEol(): string {
    const count = (pattern: RegExp) => this.#raw.match(pattern)?.length ?? 0;
    const [crlf, cr, lf] = [count(/\r\n/g), count(/\r(?!\n)/g), count(/(?<!\r)\n/g)];
    return crlf > lf ? "\r\n" : cr && !lf ? "\r" : "\n";
  }

  /** From an offset in the view to one in the file. */
  #offset(at: number): number {
    let [low, high] = [0, this.#shifts.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#shifts[middle]?.at ?? 0) <= at) low = middle + 1;
      else high = middle;
    }
    return at + (this.#shifts[low - 1]?.shift ?? 0);
  }

  /** Gives each mask in new text the one value that the file has after the same words. */
  #unmask(before: string, text: string, eol: string): string {
    const lead = text.includes(MASK) ? withLf(before.slice(-MAX_LEAD)) : "";
    const whole = lead + text;
    let at = lead.length;
    return text
      .split(/(\[secret\])/)
      .map((piece) => {
        at += piece.length;
        if (piece !== MASK) return withoutMasks(piece).replaceAll("\n", eol);
        const values = keysOf(whole, at - MASK.length).map((key) => this.#values().get(key));
        const [value] = values.find((each) => each?.size === 1) ?? [];
        return value ?? withoutMasks(piece);
      })
      .join("");
  }

  #values(): Map<string, Set<string>> {
    if (this.#valuesByKey) return this.#valuesByKey;
    this.#valuesByKey = new Map();
    // This also finds the mask's characters where the file itself has them.
    for (const [start, end] of this.find(MASK)) {
      const value = this.#raw.slice(this.#offset(start), this.#offset(end));
      for (const key of keysOf(this.#text, start)) this.#valuesByKey.getOrInsert(key, new Set()).add(value);
    }
    return this.#valuesByKey;
  }
}

/**
 * A diff of lines. Where equal lines hide different values, as those of a private key do, and their number
 * changed, nobody can say which were meant: they count as new text, whose masks are then refused.
 */
function changesOf(old: string[], lines: string[]): { value: string[]; added?: boolean; removed?: boolean }[] {
  const wholly = [
    { value: old, removed: true },
    { value: lines, added: true },
  ];
  if (old.length === 1 && lines.length === 1 && old[0] !== lines[0]) return wholly;
  const masked = (all: string[]) =>
    Map.groupBy(
      all.filter((line) => line.includes(MASK)),
      (line) => line,
    );
  const [before, after] = [masked(old), masked(lines)];
  const comparator = (a: string, b: string) => a === b && before.get(a)?.length === after.get(a)?.length;
  return diffArrays(old, lines, { comparator, timeout: DIFF_TIMEOUT_MS }) ?? wholly;
}
