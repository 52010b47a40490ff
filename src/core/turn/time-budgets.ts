import { MAX_DELAY_MS, type Stopwatch } from "../../lib/stopwatch.ts";
import type { Session } from "../session/session.ts";
import { timeBudgetsOver } from "../state/budgets.ts";
import type { Tally, TurnRecord } from "../state/state.ts";

/** Turns that work side by side drain `budget.seconds` together, so one timer watches them all. */
export class TimeBudgets {
  readonly #session: Session;
  readonly #turns = new Map<TurnRecord, { clock: Stopwatch; stop(): void }>();
  #timer: NodeJS.Timeout | undefined;

  constructor(session: Session) {
    this.#session = session;
  }

  watch(turn: TurnRecord, clock: Stopwatch, fail: (reason: string) => void): void {
    if (!timeBudgetsOver(this.#session.state, turn.task).length) return;
    this.#turns.set(turn, { clock, stop: () => fail("The budget is spent: budget.seconds ran out.") });
    this.check();
  }

  /** Call it when a clock starts again. One that stops only makes the timer early. */
  check(): void {
    clearTimeout(this.#timer);
    const drains = new Map<Tally, { leftMs: number; stops: (() => void)[] }>();
    for (const [turn, { clock, stop }] of this.#turns) {
      if (turn.status !== "running") {
        this.#turns.delete(turn);
        continue;
      }
      for (const { budget, used } of timeBudgetsOver(this.#session.state, turn.task)) {
        const drain = drains.getOrInsertComputed(used, () => ({
          leftMs: (budget.seconds ?? 0) * 1000 - used.ms,
          stops: [],
        }));
        drain.leftMs -= clock.workedMs;
        if (clock.running) drain.stops.push(stop);
      }
    }
    let nextMs = Infinity;
    for (const { leftMs, stops } of drains.values()) {
      if (leftMs > 0) nextMs = Math.min(nextMs, leftMs / stops.length);
      else for (const stop of stops) stop();
    }
    if (nextMs < Infinity) this.#timer = setTimeout(() => this.check(), Math.min(nextMs, MAX_DELAY_MS)).unref();
  }
}
