import { possibleSecretAtEnd, redact } from "../../config/environment.ts";
import type { Session } from "../session/session.ts";

const MAX_HOLD_MS = 250;

/** A turn's streamed text, with secrets taken out even where one is split between deltas. */
export class TextStream {
  readonly #session: Session;
  readonly #turn: string;
  /** The end of the text, while it could be the start of a secret. */
  #held: { thinking: boolean; text: string; timer: NodeJS.Timeout } | undefined;

  constructor(session: Session, turn: string) {
    this.#session = session;
    this.#turn = turn;
  }

  add(thinking: boolean, delta: string): void {
    const { secrets } = this.#session.setup;
    if (this.#held?.thinking !== thinking) this.release();
    clearTimeout(this.#held?.timer);
    const text = redact((this.#held?.text ?? "") + delta, secrets);
    const safe = text.length - possibleSecretAtEnd(text, secrets);
    this.#held =
      safe < text.length
        ? { thinking, text: text.slice(safe), timer: setTimeout(() => this.release(), MAX_HOLD_MS) }
        : undefined;
    this.#session.stream(this.#turn, thinking, text.slice(0, safe));
  }

  release(): void {
    if (!this.#held) return;
    clearTimeout(this.#held.timer);
    this.#session.stream(this.#turn, this.#held.thinking, this.#held.text);
    this.#held = undefined;
  }
}
