/** Node's timers take no longer delay. */
export const MAX_DELAY_MS = 2 ** 31 - 1;

/** The time that a turn has worked, with a deadline on it. */
export class Stopwatch {
  readonly #seconds: number;
  readonly #onTimeUp: (reason: string) => void;
  #earlierMs = 0;
  #since: number | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(seconds: number, onTimeUp: (reason: string) => void) {
    this.#seconds = seconds;
    this.#onTimeUp = onTimeUp;
    this.resume();
  }

  get running(): boolean {
    return this.#since !== undefined;
  }

  get workedMs(): number {
    return this.#earlierMs + (this.#since === undefined ? 0 : performance.now() - this.#since);
  }

  resume(): void {
    if (this.running) return;
    this.#since = performance.now();
    if (this.#seconds === Infinity) return;
    const leftMs = Math.min(Math.max(0, this.#seconds * 1000 - this.#earlierMs), MAX_DELAY_MS);
    this.#timer = setTimeout(this.#onTimeUp, leftMs, `Timed out after ${this.#seconds} s of work.`);
  }

  pause(): void {
    clearTimeout(this.#timer);
    this.#earlierMs = this.workedMs;
    this.#since = undefined;
  }
}
