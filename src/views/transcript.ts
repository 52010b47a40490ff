import { hasEnded } from "../../protocol/enums.ts";
import type { MessageRow, TurnRow } from "../../protocol/views.ts";
import { CARRY_ON } from "../core/inbox/inbox.ts";
import { RecordWriter } from "../core/session/record-writer.ts";
import type { Session } from "../core/session/session.ts";
import type { Entry } from "../core/state/entries.ts";
import { turnsUpTo } from "../core/state/history.ts";
import type { Instance, TurnRecord } from "../core/state/state.ts";

/** An agent can stream more than any client could take in one answer. */
const MAX_ROW = 4 * 1024 * 1024;

function grow(text: string | undefined = "", more: string, most: number): string {
  if (text.length > most) return text;
  return text.length + more.length > most ? `${text}${more}\n[The rest is too long to show.]` : text + more;
}

/** Takes back the last characters that a turn streamed, which a steer may have split over several rows. */
function retract(rows: TurnRow[], field: "content" | "reasoning_content", length: number): void {
  let left = length;
  for (const row of rows.toReversed()) {
    const text = row[field];
    if (row.role !== "assistant" || !text || left <= 0) continue;
    row[field] = text.slice(0, -left);
    left -= text.length;
  }
}

/** The first `held` of its entries are part of the conversation. An inherited turn shows no more than those. */
function rowsOf(session: Session, turn: TurnRecord, whole: boolean, held = Infinity, inherited?: true): TurnRow[] {
  let undone: true | undefined;
  const most = whole ? Infinity : MAX_ROW;
  const { task } = turn;
  const records = session.service(RecordWriter);
  const rows: TurnRow[] = [];
  const openCalls = new Map<string, object>();
  const add = (entry: Entry, role: TurnRow["role"], content: string, details?: Partial<TurnRow>): TurnRow => {
    const row = {
      call_id: turn.id,
      task_id: task.id,
      agent: turn.agent,
      undone,
      inherited,
      role,
      content,
      at_ms: entry.at,
      seq: entry.seq,
      ...details,
    };
    rows.push(row);
    return row;
  };
  const assistant = (entry: Entry): TurnRow => {
    const last = rows.at(-1);
    // Text after a tool call reads as a new message.
    const goesOn = last?.role === "assistant" && last.undone === undone && (entry.type !== "text" || !last.tool_calls);
    return goesOn ? last : add(entry, "assistant", "");
  };
  for (const [index, ref] of turn.entries.entries()) {
    if (index >= held && inherited) break;
    if (index >= held) undone = true;
    const entry = session.journal.read(ref);
    if (entry.type === "turn") {
      const prompt = session.promptAt(turn.prompt);
      add(entry, "user", prompt, {
        prompt_path: records.pathOf(task, "prompt.md"),
        preamble: entry.preamble,
        wake: prompt === CARRY_ON || undefined,
      });
    } else if (entry.type === "text") {
      const row = assistant(entry);
      if (entry.thinking) row.reasoning_content = grow(row.reasoning_content, entry.text, most);
      else row.content = grow(row.content, entry.text, most);
    } else if (entry.type === "model.call" && entry.call.retracts) {
      retract(rows, "content", entry.call.retracts.text);
      retract(rows, "reasoning_content", entry.call.retracts.thinking);
    } else if (entry.type === "tool") {
      const call = { id: entry.call, name: entry.name, arguments: JSON.stringify(entry.input) };
      // An external agent may fill in a call after it has begun.
      const begun = openCalls.get(call.id);
      if (begun) Object.assign(begun, call);
      else {
        const row = assistant(entry);
        row.tool_calls = [...(row.tool_calls ?? []), call];
        openCalls.set(call.id, call);
      }
    } else if (entry.type === "tool.ended") {
      openCalls.delete(entry.call);
      const rest = (whole && entry.rest) || (entry.truncated ? "…" : "");
      add(entry, "tool", entry.preview + rest, {
        tool_call_id: entry.call,
        ok: entry.ok,
        diff: entry.diff,
      });
    } else if (entry.type === "steer") {
      add(entry, "user", entry.text, {
        steer: true,
        steer_id: entry.id,
        receipt: task.steers?.find(({ id }) => id === entry.id)?.receipt,
      });
    } else if (entry.type === "notice") {
      const row = assistant(entry);
      row.notices = [...(row.notices ?? []), entry.text];
    } else if (entry.type === "turn.ended") {
      const row = assistant(entry);
      if (!turn.streamed) row.content = entry.output ?? "";
      row.error = entry.error;
      row.interrupted = entry.status === "interrupted" || entry.status === "cancelled" || undefined;
      if (hasEnded(task) && turn === task.turns.at(-1)) row.out_path = records.outcomePath(task);
    }
  }
  const last = rows.at(-1);
  if (last && turn.status === "running" && !inherited) last.live = true;
  return rows;
}

/** The rows of these turns, oldest first. Only as many turns are read as the page needs. */
export function transcript(
  session: Session,
  turns: readonly TurnRecord[],
  page: { before?: number; limit?: number; whole?: boolean } = {},
  instance?: Instance,
): TurnRow[] {
  const { before = Infinity, limit = Infinity, whole = false } = page;
  const found: TurnRow[][] = [];
  let count = 0;
  const held = instance?.branched ? turnsUpTo(instance.head) : undefined;
  const own = held && new Set(turns);
  const inherited = new Set(held?.keys().filter((turn) => !own?.has(turn)));
  for (const turn of [...inherited, ...turns].reverse()) {
    if (count >= limit) break;
    if (before < Infinity && session.read(turn.entries[0] ?? 0).seq >= before) continue;
    // A slash command is no turn of the main agent's.
    const shown = held && turn.task.facts.kind !== "command" ? (held.get(turn) ?? 0) : Infinity;
    const rows = rowsOf(session, turn, whole, shown, inherited.has(turn) || undefined).filter(
      (row) => row.seq < before,
    );
    found.push(rows);
    count += rows.length;
  }
  return found
    .flat()
    .sort((a, b) => a.seq - b.seq)
    .slice(-limit);
}

export function asMessage({ content, at_ms, ...row }: TurnRow): MessageRow {
  return { ...row, text: content, timestamp: new Date(at_ms).toISOString() };
}
