/** A deadline that only runs while a turn works. */
export class WorkClock {
  #leftMs: number;
  #since = 0;
  #timer: NodeJS.Timeout | undefined;
  readonly #onTimeUp: () => void;

  constructor(seconds: number, onTimeUp: () => void) {
    // Node's timers take no longer delay.
    this.#leftMs = Math.min(seconds * 1000, 2 ** 31 - 1);
    this.#onTimeUp = onTimeUp;
    this.resume();
  }

  resume(): void {
    this.#since = performance.now();
    this.#timer = setTimeout(this.#onTimeUp, Math.max(0, this.#leftMs));
  }

  pause(): void {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#leftMs -= performance.now() - this.#since;
  }
}
