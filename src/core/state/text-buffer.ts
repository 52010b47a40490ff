import type { Body } from "./entries.ts";

export interface Delta {
  seq: number;
  turn: string;
  thinking: boolean;
  text: string;
}

/** Streamed text that clients may already have, and that the journal will get in one piece per turn. */
export class TextBuffer {
  size = 0;
  #deltas: Delta[] = [];
  #byTurn = new Map<string, Delta[]>();
  /** Deltas up to here were handed out, so they can't grow any more. */
  #sealedSeq = 0;

  add(turn: string, thinking: boolean, text: string, nextSeq: () => number): void {
    this.size += text.length;
    const ofTurn = this.#byTurn.get(turn) ?? [];
    const last = ofTurn.at(-1);
    if (last && last.seq > this.#sealedSeq && last.thinking === thinking) {
      last.text += text;
      return;
    }
    const delta = { seq: nextSeq(), turn, thinking, text };
    this.#deltas.push(delta);
    ofTurn.push(delta);
    this.#byTurn.set(turn, ofTurn);
  }

  after(seq: number): Delta[] {
    this.#sealedSeq = this.#deltas.at(-1)?.seq ?? this.#sealedSeq;
    return this.#deltas.slice(this.#deltas.findLastIndex((delta) => delta.seq <= seq) + 1);
  }

  drain(): Body[] {
    const bodies: Extract<Body, { type: "text" }>[] = [];
    for (const deltas of this.#byTurn.values()) {
      for (const { turn, thinking, text, seq } of deltas) {
        let body = bodies.at(-1);
        if (body?.turn !== turn || Boolean(body.thinking) !== thinking) {
          body = { type: "text", turn, text: "", thinking: thinking || undefined, cuts: [] };
          bodies.push(body);
        }
        body.text += text;
        body.cuts.push(seq, text.length);
      }
    }
    this.size = 0;
    this.#deltas = [];
    this.#byTurn = new Map();
    return bodies;
  }
}

/** The deltas that a stored text entry was made of. */
export function deltasOf({ turn, text, thinking = false, cuts }: Extract<Body, { type: "text" }>): Delta[] {
  const deltas: Delta[] = [];
  for (let i = 0, start = 0; i < cuts.length; i += 2) {
    const end = start + (cuts[i + 1] ?? 0);
    deltas.push({ seq: cuts[i] ?? 0, turn, thinking, text: text.slice(start, end) });
    start = end;
  }
  return deltas;
}
