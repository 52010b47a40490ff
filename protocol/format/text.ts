import { distance } from "fastest-levenshtein";

const MAX_NAME = 100;
const MAX_CHOICES_SHOWN = 20;

const squash = (name: string) => name.toLowerCase().replace(/[_-]/g, "");

/** The valid name that `wrong` is probably a slip for. */
export function nearest(wrong: string, names: Iterable<string>): string | undefined {
  if (wrong.length > MAX_NAME) return undefined;
  const typed = squash(wrong);
  let best: string | undefined;
  let bestDistance = typed.length < 3 ? 1 : typed.length < 6 ? 2 : 3;
  for (const name of names) {
    const valid = squash(name);
    if (Math.abs(valid.length - typed.length) >= bestDistance) continue;
    const swapped =
      typed.length > 3 && typed.length === valid.length && [...typed].sort().join() === [...valid].sort().join();
    const gap = Math.min(distance(typed, valid), swapped ? 1 : Infinity);
    if (gap < bestDistance) [best, bestDistance] = [name, gap];
  }
  return best;
}

/** The tail of an "unknown name" message: the likely fix and the valid choices. */
export function suggest(wrong: string, names: Iterable<string>): string {
  const all = [...names].filter(Boolean);
  const near = nearest(wrong, all);
  const shown = all.slice(0, MAX_CHOICES_SHOWN).join(", ") + (all.length > MAX_CHOICES_SHOWN ? ", …" : "");
  return `${near ? `Did you mean "${near}"? ` : ""}${all.length ? `Choices: ${shown}.` : "There are none."}`;
}

/** Cuts to at most `most` characters, never inside a surrogate pair. */
export function cut(text: string, most: number): string {
  return text.length <= most ? text : text.slice(0, most).replace(/[\ud800-\udbff]$/, "");
}

/** As `cut`, but keeps the end. */
export function tailOf(text: string, most: number): string {
  return text.slice(-most).replace(/^[\udc00-\udfff]/, "");
}

export function oneLine(text: string, most = 80): string {
  const line = text
    .slice(0, most * 4)
    .replace(/\s+/g, " ")
    .trim();
  // A slice would keep the whole of a long prompt alive; a joined string is a copy.
  return line.length > most ? [cut(line, most - 1), "…"].join("") : line;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
