import type { Waiting } from "../../protocol/views.ts";

/** A first-in, first-out line with O(1) steps, which Array's shift is not. */
class Queue<T> {
  #items: (T | undefined)[] = [];
  #head = 0;

  get empty(): boolean {
    return this.#head === this.#items.length;
  }

  push(item: T): void {
    this.#items.push(item);
  }

  shift(): T | undefined {
    const item = this.#items[this.#head];
    this.#items[this.#head++] = undefined;
    if (this.#head > 1024 && this.#head * 2 > this.#items.length) {
      this.#items = this.#items.slice(this.#head);
      this.#head = 0;
    }
    return item;
  }
}

interface Request {
  hold: Permit;
  gates: readonly FairSemaphore[];
  done: (() => void) | undefined;
}

/**
 * Anything that only so many turns may be inside at once: a lane, the host's slots, one agent's share,
 * a run (none while it is paused). Waiters are served group by group in rotation, so runs share fairly.
 */
export class FairSemaphore {
  inside = 0;
  /** What it means to stand in line here. */
  readonly waiting: () => Waiting;
  readonly #limit: () => number;
  readonly #lines = new Map<string, Queue<Request>>();
  readonly #rotation = new Queue<string>();

  constructor(limit: () => number, waiting: (limit: number) => Waiting = () => ({ reason: "slot" })) {
    this.waiting = () => waiting(limit());
    this.#limit = limit;
  }

  get hasRoom(): boolean {
    return this.inside < this.#limit();
  }

  park(request: Request): void {
    const { group } = request.hold;
    let line = this.#lines.get(group);
    if (!line) {
      line = new Queue();
      this.#lines.set(group, line);
      this.#rotation.push(group);
    }
    line.push(request);
  }

  /** Lets waiters in while there is room. Call it when the limit has risen. */
  admit(): void {
    while (!this.#rotation.empty && this.hasRoom) {
      const group = this.#rotation.shift() as string;
      const line = this.#lines.get(group) as Queue<Request>;
      const request = line.shift() as Request;
      if (line.empty) this.#lines.delete(group);
      else this.#rotation.push(group);
      if (request.done && request.hold.enterOrPark(request)) request.done();
    }
  }
}

const isFull = (gate: FairSemaphore) => !gate.hasRoom;

/** One turn's permits in semaphores. It enters a set all at once or not at all, so waiting never blocks others. */
export class Permit {
  group: string;
  /** The semaphore whose queue it stands in. */
  blockedBy: FairSemaphore | undefined;
  #held: readonly FairSemaphore[] = [];
  #request: Request | undefined;

  constructor(group: string) {
    this.group = group;
  }

  /** Returns nothing if there was room at once. The promise also resolves on `withdraw`. */
  enter(gates: readonly FairSemaphore[]): Promise<void> | undefined {
    if (!gates.length) return undefined;
    const request: Request = { hold: this, gates, done: undefined };
    if (this.enterOrPark(request)) return undefined;
    this.#request = request;
    return new Promise((resolve) => {
      request.done = resolve;
    });
  }

  enterOrPark(request: Request): boolean {
    const full = request.gates.find(isFull);
    this.blockedBy = full;
    if (full) {
      full.park(request);
      return false;
    }
    this.seize(request.gates);
    return true;
  }

  /** Enters whether or not there is room, for a turn that is running already. */
  seize(gates: readonly FairSemaphore[]): void {
    for (const gate of gates) gate.inside++;
    this.#held = this.#held.length ? [...this.#held, ...gates] : gates;
  }

  withdraw(): void {
    if (!this.#request) return;
    this.blockedBy = undefined;
    this.#request.done?.();
    this.#request.done = undefined;
    this.#request = undefined;
  }

  /** Leaves these semaphores, or all. The widest is served first, or a narrow one's waiters would jump its queue. */
  leave(gates?: readonly FairSemaphore[]): void {
    this.withdraw();
    const left = gates ? this.#held.filter((gate) => gates.includes(gate)) : this.#held;
    this.#held = gates ? this.#held.filter((gate) => !gates.includes(gate)) : [];
    for (const gate of left) gate.inside--;
    for (let i = left.length; i--; ) left[i]?.admit();
  }
}
