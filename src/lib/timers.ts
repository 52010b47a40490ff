import type { Log } from "./log.ts";

export interface Clock {
  now(): number;
  /** Calls back once, and returns the way to prevent that. */
  after(ms: number, callback: () => void): () => void;
}

export const SYSTEM_CLOCK: Clock = {
  now: () => Date.now(),
  after(ms, callback) {
    const timer = setTimeout(callback, ms);
    return () => clearTimeout(timer);
  },
};

/** A timeout counts neither a laptop's sleep nor a change of the system's time, so the clock is read this often. */
const MAX_WAIT_MS = 10_000;

/**
 * One pending call at a time of day. Setting it again replaces it. It also rings when the clock is set back, since its
 * time was worked out by the old one.
 */
export interface Alarm {
  set(at: number | undefined): void;
}

/** The one timer service of schedules and campaigns. It keeps nothing: its users set it again from their journals. */
export class Timers {
  readonly #clock: Clock;
  readonly #log: Log;

  constructor(clock: Clock, log: Log) {
    this.#clock = clock;
    this.#log = log;
  }

  alarm(ring: () => void): Alarm {
    let cancel: (() => void) | undefined;
    const set = (at: number | undefined) => {
      cancel?.();
      cancel = undefined;
      if (at === undefined || at === Infinity) return;
      const before = this.#clock.now();
      cancel = this.#clock.after(Math.max(0, Math.min(at - before, MAX_WAIT_MS)), () => {
        const now = this.#clock.now();
        if (now >= before && now < at) return set(at);
        try {
          ring();
        } catch (error) {
          this.#log.error({ err: error }, "a timer failed");
        }
      });
    };
    return { set };
  }
}
