import type { Waiting } from "../../protocol/views.ts";

/** A first-in, first-out queue with O(1) steps, which Array's shift is not. */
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
  permit: Permit;
  semaphores: readonly FairSemaphore[];
  done: (() => void) | undefined;
}

/**
 * A counting semaphore whose limit may change. Waiters are served group by group in rotation, so groups share fairly.
 */
export class FairSemaphore {
  inside = 0;
  /** The reason to show for whoever waits on it. */
  readonly waiting: () => Waiting;
  readonly #limit: () => number;
  readonly #queues = new Map<string, Queue<Request>>();
  readonly #rotation = new Queue<string>();

  constructor(limit: () => number, waiting: (limit: number) => Waiting = () => ({ reason: "slot" })) {
    this.waiting = () => waiting(limit());
    this.#limit = limit;
  }

  get hasRoom(): boolean {
    return this.inside < this.#limit();
  }

  park(request: Request): void {
    const { group } = request.permit;
    if (!this.#queues.has(group)) this.#rotation.push(group);
    this.#queues.getOrInsertComputed(group, () => new Queue()).push(request);
  }

  /** Lets waiters in while there is room. Call it when the limit has risen. */
  admit(): void {
    while (!this.#rotation.empty && this.hasRoom) {
      const group = this.#rotation.shift() as string;
      const queue = this.#queues.get(group) as Queue<Request>;
      const request = queue.shift() as Request;
      if (queue.empty) this.#queues.delete(group);
      else this.#rotation.push(group);
      if (request.done && request.permit.enterOrPark(request)) request.done();
    }
  }
}

const isFull = (semaphore: FairSemaphore) => !semaphore.hasRoom;

/** One holder's permits. It enters a set all at once or not at all, so waiting never blocks others. */
export class Permit {
  group: string;
  /** The semaphore that it waits on. */
  blockedBy: FairSemaphore | undefined;
  #held: readonly FairSemaphore[] = [];
  #request: Request | undefined;

  constructor(group: string) {
    this.group = group;
  }

  /** Returns nothing if there was room at once. The promise also resolves on `withdraw`. */
  enter(semaphores: readonly FairSemaphore[]): Promise<void> | undefined {
    if (!semaphores.length) return undefined;
    const request: Request = { permit: this, semaphores, done: undefined };
    if (this.enterOrPark(request)) return undefined;
    this.#request = request;
    return new Promise((resolve) => {
      request.done = resolve;
    });
  }

  enterOrPark(request: Request): boolean {
    const full = request.semaphores.find(isFull);
    this.blockedBy = full;
    if (full) {
      full.park(request);
      return false;
    }
    this.seize(request.semaphores);
    return true;
  }

  /** Enters whether or not there is room, for work that is running already. */
  seize(semaphores: readonly FairSemaphore[]): void {
    for (const semaphore of semaphores) semaphore.inside++;
    this.#held = this.#held.length ? [...this.#held, ...semaphores] : semaphores;
  }

  withdraw(): void {
    if (!this.#request) return;
    this.blockedBy = undefined;
    this.#request.done?.();
    this.#request.done = undefined;
    this.#request = undefined;
  }

  /** Leaves these semaphores, or all. The widest is served first, or a narrow one's waiters would jump its queue. */
  leave(semaphores?: readonly FairSemaphore[]): void {
    this.withdraw();
    const left = semaphores ? this.#held.filter((semaphore) => semaphores.includes(semaphore)) : this.#held;
    this.#held = semaphores ? this.#held.filter((semaphore) => !semaphores.includes(semaphore)) : [];
    for (const semaphore of left) semaphore.inside--;
    for (let i = left.length; i--; ) left[i]?.admit();
  }
}
