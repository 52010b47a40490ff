import type { Agent } from "./backend.ts";
import { Gate } from "./gates.ts";

class Resizable {
  #size = 1;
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
  readonly #byAgent = new Map<string, Resizable>();

  resize(size: number): void {
    this.#all.resize(size);
  }

  /** The gates that a working task of this agent holds, narrowest first. */
  gatesFor({ name: own, basedOn: name = own, concurrency }: Agent): Gate[] {
    if (!concurrency) return [this.#all.gate];
    const share = this.#byAgent.get(name) ?? new Resizable();
    this.#byAgent.set(name, share);
    return [share.resize(concurrency), this.#all.gate];
  }
}
