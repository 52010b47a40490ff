/** The size of a batch. Between batches sockets are served, and quick tasks end and free their memory. */
const BATCH_SIZE = 64;

/** Starts things in the order in which they were added, until `signal` aborts. */
export class BatchedStart<Item> {
  readonly #start: (item: Item) => void;
  readonly #signal: AbortSignal;
  #line: Item[] = [];
  #next = 0;

  constructor(signal: AbortSignal, start: (item: Item) => void) {
    this.#signal = signal;
    this.#start = start;
  }

  get waiting(): number {
    return this.#line.length - this.#next;
  }

  add(items: readonly Item[]): void {
    const isIdle = !this.#line.length;
    for (const item of items) this.#line.push(item);
    if (isIdle) this.#batch();
  }

  readonly #batch = (): void => {
    for (let room = BATCH_SIZE; this.waiting && !this.#signal.aborted; room--) {
      if (!room) return void setImmediate(this.#batch);
      this.#start(this.#line[this.#next++] as Item);
    }
    this.#line = [];
    this.#next = 0;
  };
}
