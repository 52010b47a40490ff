import type { Agent } from "./backend.ts";
import { Gate } from "./gates.ts";

class Resizable {
  #size = 0;
  readonly gate = new Gate(() => this.#size);

  resize(size: number): Gate {
    const grew = size > this.#size;
    this.#size = size;
    if (grew) this.gate.admit();
    return this.gate;
  }
}

/** The slots that all of a host's sessions share. */
export class Slots {
  readonly #all = new Resizable();
  readonly #pools = new Map<string, Resizable>();
  readonly #byAgent = new Map<string, Resizable>();

  resize(size: number): void {
    this.#all.resize(size);
  }

  /** A pool has its workers' slots, and none until one is heard from. */
  resizePool(name: string, size: number): void {
    this.#pool(name).resize(size);
  }

  /** The gates that a working task of this agent holds, narrowest first. */
  gatesFor({ name: own, basedOn: name = own, concurrency, pool }: Agent): Gate[] {
    const { gate } = pool ? this.#pool(pool) : this.#all;
    if (!concurrency) return [gate];
    const share = this.#byAgent.getOrInsertComputed(name, () => new Resizable());
    return [share.resize(concurrency), gate];
  }

  #pool(name: string): Resizable {
    const pool = this.#pools.getOrInsertComputed(name, () => new Resizable());
    return pool;
  }
}
