// The JSON in a reply. An agent that was steered says its first answer and then its correction, so the last word counts.
import { isRecord, tryParseJson } from "../../protocol/objects.ts";

const MAX_CANDIDATES = 100;
/** How many brackets of prose may be around the answer. Each level is parsed again. */
const MAX_NESTING = 3;
/** How much of a candidate's line is looked at, on each side. */
const CONTEXT = 40;

interface Span {
  start: number;
  end: number;
}

/** How plainly a piece of JSON is given as the answer. */
const RANK = { punctuation: 0, inSentence: 1, setApart: 2 } as const;

interface Answer extends Span {
  rank: number;
  /** Undefined for a correction that doesn't parse. */
  found: { value: unknown } | undefined;
}

function parse(text: string): { value: unknown } | undefined {
  const value = tryParseJson(text);
  return value === undefined ? undefined : { value };
}

const sizeOf = ({ start, end }: Span) => end - start;

/** Every bracketed stretch that closes, in one pass. JSON has no raw newline in a string, so one ends a stray quote. */
function bracketed(text: string): Span[] {
  const spans: Span[] = [];
  const open: number[] = [];
  let quoted = false;
  for (const { 0: mark, index } of text.matchAll(/\\.|["\n{}[\]]/g)) {
    if (mark === "\n") quoted = false;
    else if (mark === '"') quoted = open.length > 0 && !quoted;
    else if (quoted) continue;
    else if (mark === "{" || mark === "[") open.push(index);
    else if ((mark === "}" || mark === "]") && open.length) spans.push({ start: open.pop() ?? 0, end: index + 1 });
  }
  return spans;
}

/** What needs no brackets: the content of fenced blocks, and a last line that is only `null`, `true` or `false`. */
function blocks(text: string): Span[] {
  const fenced = [...text.matchAll(/```(?:json\w?)?(.*?)```/dgis)].map(({ indices }) => indices?.[1] ?? [0, 0]);
  const spans = fenced.slice(-MAX_CANDIDATES).map(([start = 0, end = 0]) => ({ start, end }));
  const end = text.trimEnd().length;
  const start = text.lastIndexOf("\n", end - 1) + 1;
  return /^(null|true|false)$/.test(text.slice(start, end)) ? [...spans, { start, end }] : spans;
}

function rankOf(text: string, { start, end }: Span): number {
  const before = `\n${text.slice(Math.max(0, start - CONTEXT), start)}`;
  const endsLine = /^[ \t.*`]*(\r?\n|$)/.test(text.slice(end, end + CONTEXT));
  if (endsLine && /\n[ \t*`]*$/.test(before)) return RANK.setApart;
  const piece = text.slice(start, end);
  // As in "see [1]", "- [ ] to do" and `row["id"]`.
  if (/^\[[\d, ]+\]$/.test(piece) || (/^.\s*.$/.test(piece) && !endsLine) || /[\w)\]]$/.test(before))
    return RANK.punctuation;
  return endsLine && /:[ \t*`]*$/.test(before) ? RANK.setApart : RANK.inSentence;
}

function isAlike(one: unknown, other: unknown): boolean {
  if (isRecord(one) && isRecord(other)) return Object.keys(one).some((key) => Object.hasOwn(other, key));
  return Array.isArray(one) && Array.isArray(other);
}

/** JSON that a later sentence only mentions is no correction, unless it has the answer's shape. */
function replaces(later: Answer, earlier: Answer): boolean {
  if (later.rank === RANK.setApart || later.rank > earlier.rank) return true;
  if (later.rank === RANK.inSentence && isAlike(later.found?.value, earlier.found?.value)) return true;
  return later.rank === earlier.rank && sizeOf(later) > sizeOf(earlier);
}

/** The JSON in a reply: all of it, or else the last value that it gives as its answer. */
export function findJson(text: string): { value: unknown } | undefined {
  const whole = parse(text);
  if (whole) return whole;
  const spans = bracketed(text);
  const longest = spans.toSorted((a, b) => sizeOf(b) - sizeOf(a)).slice(0, MAX_CANDIDATES);
  const fenced = new Set(blocks(text));
  const candidates = [...new Set([...fenced, ...longest, ...spans.slice(-MAX_CANDIDATES)])];
  let answer: Answer | undefined;
  let readTo = 0;
  let around: Span[] = [];
  for (const span of candidates.sort((a, b) => a.start - b.start)) {
    around = around.filter(({ end }) => end > span.start);
    if (span.start < readTo || around.length > MAX_NESTING) continue;
    around.push(span);
    const piece = text.slice(span.start, span.end);
    const found = parse(piece);
    const firstKey = fenced.has(span) ? undefined : /^\[?\s*\{\s*"([^"]*)/.exec(piece)?.[1];
    if (!found && firstKey === undefined) continue;
    // A good piece of a broken object is not the answer either.
    readTo = span.end;
    const next = { ...span, found, rank: fenced.has(span) ? RANK.setApart : rankOf(text, span) };
    // A correction that is broken still withdraws what it corrects.
    const withdraws = next.rank === RANK.setApart && isAlike({ [firstKey ?? ""]: 0 }, [answer?.found?.value].flat()[0]);
    if (found ? !answer?.found || replaces(next, answer) : withdraws) answer = next;
  }
  return answer?.found;
}
