const CUT = "\\n[The rest was cut: the message was over limits.messageBytes.]";

/** Reads a line of JSON that is too long to hold, and keeps only the start of each long string, so that it still parses. */
export class AbridgedLine {
  text = "";
  /** How many characters it was given. */
  seen = 0;
  readonly #maxString: number;
  /** The length so far of the string that it is in. */
  #length: number | undefined;
  #afterBackslash = false;
  #hexDigitsLeft = 0;
  #cutting = false;

  constructor(maxString: number) {
    this.#maxString = maxString;
  }

  add(chunk: string): void {
    this.seen += chunk.length;
    let from = 0;
    for (let at = 0; at < chunk.length; at++) {
      const char = chunk[at];
      if (this.#length === undefined) {
        if (char === '"') this.#length = 0;
      } else if (this.#afterBackslash) {
        this.#afterBackslash = false;
        if (char === "u") this.#hexDigitsLeft = 4;
      } else if (this.#hexDigitsLeft) {
        this.#hexDigitsLeft--;
      } else if (char === '"') {
        if (this.#cutting) from = at;
        this.#cutting = false;
        this.#length = undefined;
      } else {
        this.#afterBackslash = char === "\\";
        if (this.#length++ !== this.#maxString) continue;
        this.text += chunk.slice(from, at) + CUT;
        this.#cutting = true;
      }
    }
    if (!this.#cutting) this.text += chunk.slice(from);
  }
}
