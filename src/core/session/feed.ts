import type { Ref } from "../../../records/journal.ts";
import type { Entry } from "../state/entries.ts";
import { type Delta, deltasOf } from "../state/text-buffer.ts";
import type { Session } from "./session.ts";

export type FeedItem = Exclude<Entry, { type: "text" }> | Delta;

const bySeq = (a: FeedItem, b: FeedItem) => a.seq - b.seq;

/** Stored entries in order of seq. Text that was flushed together is stored turn by turn, so it is sorted back. */
function* stored(session: Session, from: Ref, to: Ref): Generator<FeedItem> {
  let block: Delta[] = [];
  let blockSeq = 0;
  for (const { entry } of session.journal.entries(from, to)) {
    const sameBlock = entry.type === "text" && (entry.cuts[0] ?? 0) < blockSeq;
    if (!sameBlock) {
      yield* block.sort(bySeq);
      block = [];
      blockSeq = entry.seq;
    }
    if (entry.type === "text") for (const delta of deltasOf(entry)) block.push(delta);
    else yield entry;
  }
  yield* block.sort(bySeq);
}

/**
 * One reader's position in a session. There is no queue behind it: catching up and keeping up both read the
 * journal, so a slow reader costs no memory and misses nothing.
 */
export class Feed {
  readonly #session: Session;
  #ref: Ref;
  #seq: number;

  constructor(session: Session, afterSeq: number) {
    this.#session = session;
    const now = session.checkpoint();
    this.#seq = Math.min(afterSeq, now);
    this.#ref = afterSeq >= now ? session.journal.size : session.journal.seek(afterSeq);
  }

  /** Waits for new entries, and returns them once clients may see them. Throws when the session has closed. */
  async next(): Promise<Iterable<FeedItem>> {
    const session = this.#session;
    const { journal } = session;
    for (;;) {
      if (session.closed) throw session.closed;
      if (this.#ref < journal.size) {
        const end = journal.size;
        await journal.synced();
        return this.#unseen(stored(session, this.#ref, end), end);
      }
      const deltas = session.text.after(this.#seq);
      if (deltas.length) return this.#unseen(deltas, this.#ref);
      await session.activity();
      // Whatever else arrives in this turn of the event loop goes out in the same batch.
      await new Promise(setImmediate);
    }
  }

  *#unseen(items: Iterable<FeedItem>, end: Ref): Generator<FeedItem> {
    for (const item of items) {
      if (item.seq <= this.#seq) continue;
      this.#seq = item.seq;
      yield item;
    }
    this.#ref = end;
  }
}

/** All that the running turns have done so far. Call it right after a checkpoint. */
export function runningSoFar(session: Session): Iterable<FeedItem> {
  const refs = [...session.state.open]
    .flatMap((work) => (work.is === "task" ? work.turns.filter(({ status }) => status === "running") : []))
    .flatMap((turn) => turn.entries)
    .sort((a, b) => a - b);
  return (function* () {
    for (const ref of refs) {
      const entry = session.journal.read(ref);
      if (entry.type === "text")
        yield { seq: entry.seq, turn: entry.turn, thinking: Boolean(entry.thinking), text: entry.text };
      else yield entry;
    }
  })();
}
