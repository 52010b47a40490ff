import { setImmediate as nextTurn } from "node:timers/promises";
import type { Ref } from "../../../../records/journal.ts";
import type { Delivery } from "../../quickjs/messages.ts";

const MAX_AT_A_TIME = 256;
const MAX_BATCH = 4 * 1024 * 1024;

export interface Outcome {
  /** The entry that recorded it. */
  position: Ref;
  read(): Omit<Delivery, "id">;
}

/**
 * Hands a script the outcomes of its calls in the order that the journal has them. A live run and its replay
 * both do so, and therefore take the same path.
 */
export class Outcomes {
  /**
   * When outcomes are already recorded, the script's answer to one may be a call whose outcome comes before
   * the next. So it must be heard out after each.
   */
  oneByOne = false;
  /** Those that are expected, and that the script has not had. */
  owed = 0;
  readonly #ready: (Outcome & { id: number })[] = [];
  #failure: { error: unknown } | undefined;
  #wake = () => {};

  constructor(signal: AbortSignal) {
    signal.addEventListener("abort", () => this.#fail(signal.reason));
  }

  expect(id: number, outcome: Promise<Outcome>): void {
    this.owed++;
    outcome.then(
      ({ position, read }) => {
        this.#ready.push({ id, position, read });
        this.#wake();
      },
      (error) => this.#fail(error),
    );
  }

  async next(): Promise<Delivery[]> {
    if (!this.#ready.length && !this.#failure) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    // All that the journal has by now gets here within this turn of the event loop.
    await nextTurn();
    if (this.#failure) throw this.#failure.error;
    this.#ready.sort((a, b) => b.position - a.position);
    const batch: Delivery[] = [];
    for (let size = 0; batch.length < (this.oneByOne ? 1 : MAX_AT_A_TIME) && size < MAX_BATCH; ) {
      const outcome = this.#ready.pop();
      if (!outcome) break;
      const delivery = { id: outcome.id, ...outcome.read() };
      size += typeof delivery.value === "string" ? delivery.value.length : 0;
      batch.push(delivery);
    }
    this.owed -= batch.length;
    return batch;
  }

  #fail(error: unknown): void {
    this.#failure ??= { error };
    this.#wake();
  }
}
