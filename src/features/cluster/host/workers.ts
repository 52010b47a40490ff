import { EventEmitter, once } from "node:events";
import { ANY_POOL } from "../../../../protocol/enums.ts";
import type { Slots } from "../../../core/session/slots.ts";
import type { Beat } from "../transport/wire.ts";

/** Seconds of silence, counted only while NATS answers, after which a worker or a turn is given up. */
export const LOST_AFTER = 10;

export type Worker = Beat & { silence: number };

/** The workers that a host has heard from lately. Their slots are the sizes of its pools' semaphores. */
export class Workers {
  readonly #slots: Slots;
  readonly #byId = new Map<string, Worker>();
  readonly #gone = new Set<string>();
  readonly #pools = new Set<string>([ANY_POOL]);
  readonly #news = new EventEmitter().setMaxListeners(0);
  #secondsListened = 0;

  constructor(slots: Slots) {
    this.#slots = slots;
  }

  get all(): Worker[] {
    return [...this.#byId.values()];
  }

  /** Those that take new work. */
  inPool(pool: string): Worker[] {
    return this.all.filter((worker) => worker.state === "ready" && (pool === ANY_POOL || worker.pool === pool));
  }

  slotsIn(pool: string): number {
    return this.inPool(pool).reduce((sum, worker) => sum + worker.concurrency, 0);
  }

  heard(beat: Beat): void {
    const before = this.#byId.get(beat.id)?.state;
    this.#byId.set(beat.id, { ...beat, silence: 0 });
    this.#gone.delete(beat.id);
    this.#pools.add(beat.pool);
    if (beat.state === "left") this.#drop(beat.id);
    if (beat.state !== before) this.#changed();
  }

  /** A second has passed. Returns the workers that are now lost. */
  tick(): Worker[] {
    const lost = this.all.filter((worker) => ++worker.silence >= LOST_AFTER);
    for (const { id } of lost) this.#drop(id);
    if (++this.#secondsListened === LOST_AFTER || lost.length) this.#changed();
    return lost;
  }

  /** Undefined if it is gone. A host that has only just connected waits to hear from it. */
  async find(id: string, signal: AbortSignal): Promise<Worker | undefined> {
    const known = () => this.#byId.has(id) || this.#gone.has(id) || this.#secondsListened >= LOST_AFTER;
    await this.until(known, signal);
    return this.#byId.get(id);
  }

  async until(holds: () => unknown, signal: AbortSignal): Promise<void> {
    while (!holds()) await once(this.#news, "change", { signal });
  }

  #drop(id: string): void {
    this.#byId.delete(id);
    // Only needed until every living worker has been heard.
    if (this.#secondsListened < LOST_AFTER) this.#gone.add(id);
  }

  #changed(): void {
    for (const pool of this.#pools) this.#slots.resizePool(pool, this.slotsIn(pool));
    this.#news.emit("change");
  }
}
