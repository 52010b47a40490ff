import type { Waiting } from "../../../protocol/views.ts";
import { FairSemaphore } from "../../lib/semaphore.ts";
import type { Agent } from "./backend.ts";

class Resizable {
  #size = 0;
  readonly semaphore: FairSemaphore;

  constructor(waiting: (size: number) => Waiting) {
    this.semaphore = new FairSemaphore(() => this.#size, waiting);
  }

  resize(size: number): FairSemaphore {
    const grew = size > this.#size;
    this.#size = size;
    if (grew) this.semaphore.admit();
    return this.semaphore;
  }
}

export const slotUnder =
  (limit: string) =>
  (size: number): Waiting => ({ reason: "slot", detail: `${limit} is ${size}` });

const workerIn =
  (pool: string) =>
  (size: number): Waiting => ({ reason: "worker", detail: `pool "${pool}" ${size ? "is full" : "has none"}` });

/** The slots that all of a host's sessions share. */
export class Slots {
  readonly #all = new Resizable(slotUnder("limits.concurrency"));
  readonly #pools = new Map<string, Resizable>();
  readonly #byAgent = new Map<string, Resizable>();

  resize(size: number): void {
    this.#all.resize(size);
  }

  /** A pool has its workers' slots, and none until one is heard from. */
  resizePool(name: string, size: number): void {
    this.#pool(name).resize(size);
  }

  /** The semaphores that a working task of this agent holds, narrowest first. */
  semaphoresFor({ name: own, basedOn: name = own, concurrency, pool }: Agent): FairSemaphore[] {
    const { semaphore } = pool ? this.#pool(pool) : this.#all;
    if (!concurrency) return [semaphore];
    const share = this.#byAgent.getOrInsertComputed(
      name,
      () => new Resizable(slotUnder(`the concurrency of "${name}"`)),
    );
    return [share.resize(concurrency), semaphore];
  }

  #pool(name: string): Resizable {
    return this.#pools.getOrInsertComputed(name, () => new Resizable(workerIn(name)));
  }
}
