import type { DatabaseSync } from "node:sqlite";
import { oneLine } from "../../../protocol/format/text.ts";
import type { Hit, UsageRow } from "../../../protocol/methods/search.ts";
import type { ParsedParams, Result } from "../../../protocol/methods.ts";
import { GAP, withGaps } from "./store.ts";

const MAX_SNIPPET = 400;
/** Every time zone's midnight falls on a quarter of an hour. */
const QUARTER_MS = 15 * 60_000;

/** Each word or "quoted phrase" becomes an FTS5 string, in which nothing is an operator. */
function matchOf(query: string): string {
  const terms = withGaps(query).match(/"[^"]+"|\S+/g) ?? [""];
  return terms.map((term) => `"${term.replaceAll('"', " ")}"`).join(" ");
}

export function search(db: DatabaseSync, params: ParsedParams<"search.query">): Result<"search.query"> {
  const { query, limit, offset, session_key, session_id: session = session_key ?? null } = params;
  const match = matchOf(query);
  const from = "FROM words JOIN messages m ON m.id = words.rowid WHERE words MATCH ?1 AND (?2 IS NULL OR session = ?2)";
  const total = Number(db.prepare(`SELECT count(*) AS total ${from}`).get(match, session)?.total);
  const page = db.prepare(`SELECT m.id ${from} ORDER BY at_ms DESC, m.id DESC LIMIT ?3 OFFSET ?4`);
  const detail = db.prepare(`
    SELECT session AS session_id, title, workdir, task_id, instance, role, seq, at_ms,
      snippet(words, 0, '', '', '…', 24) AS snippet
    FROM words JOIN messages m ON m.id = words.rowid JOIN sessions s ON s.id = session
    WHERE words MATCH ? AND words.rowid = CAST(? AS INTEGER)`);
  const hits = page.all(match, session, limit, offset).map(({ id = null }) => {
    const hit = detail.get(match, id) as Hit;
    return { ...hit, snippet: oneLine(hit.snippet.replaceAll(GAP, ""), MAX_SNIPPET) };
  });
  return { hits, total };
}

type Sums = Record<"input" | "output" | "usd" | "estimated" | "unmetered" | "unpriced", number | null>;

function add(sum: Omit<UsageRow, "key">, more: Sums): void {
  if (more.input !== null) sum.input_tokens = (sum.input_tokens ?? 0) + more.input;
  if (more.output !== null) sum.output_tokens = (sum.output_tokens ?? 0) + more.output;
  if (more.usd !== null) sum.cost_usd = (sum.cost_usd ?? 0) + more.usd;
  if (more.estimated) sum.estimated = true;
  if (more.unpriced) sum.unpriced = true;
  sum.unmetered_turns += more.unmetered ?? 0;
}

export function usage(db: DatabaseSync, params: ParsedParams<"usage.summary">): Result<"usage.summary"> {
  const { by, since_ms = 0, session_key, session_id: session = session_key ?? null } = params;
  const grouped = db.prepare(`
    SELECT ${by === "day" ? `CAST(at / ${QUARTER_MS} AS INTEGER)` : by} AS key, sum(input) AS input,
      sum(output) AS output, sum(usd) AS usd, max(estimated) AS estimated, sum(unmetered) AS unmetered,
      max(unpriced) AS unpriced
    FROM usage NOT INDEXED WHERE at >= ?1 AND (?2 IS NULL OR session = ?2) GROUP BY key`);
  const titled = db.prepare("SELECT title FROM sessions WHERE id = ?");
  const rows = new Map<string, UsageRow>();
  const total = { unmetered_turns: 0 };
  for (const sums of grouped.all(since_ms, session) as (Sums & { key: string })[]) {
    const key = by === "day" ? localDay(new Date(Number(sums.key) * QUARTER_MS)) : sums.key;
    const title = by === "session" ? String(titled.get(key)?.title) : undefined;
    add(rows.getOrInsert(key, { key, title, unmetered_turns: 0 }), sums);
    add(total, sums);
  }
  const dearestFirst = (a: UsageRow, b: UsageRow) =>
    (b.cost_usd ?? 0) - (a.cost_usd ?? 0) || (b.input_tokens ?? 0) - (a.input_tokens ?? 0);
  return { rows: by === "day" ? [...rows.values()] : [...rows.values()].sort(dearestFirst), total };
}

const localDay = (date: Date) =>
  new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
