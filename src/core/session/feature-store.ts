import type { EntryBodies, EntryOf } from "../state/entries.ts";
import type { Session } from "./session.ts";

export type Consequences = Pick<EntryBodies["feature"], "standing" | "message" | "alert">;
export type Stamp = Pick<EntryOf<"feature">, "id" | "at" | "seq">;

/** One feature's items, such as schedules. Each is a pure fold over its changes in the journal. */
export class FeatureStore<Thing, Change> {
  readonly things = new Map<string, Thing>();
  readonly #session: Session;
  readonly #feature: string;
  readonly #fold: (thing: Thing | undefined, change: Change, stamp: Stamp) => Thing | undefined;

  /** `fold` returns the updated item, or nothing if it was deleted. */
  constructor(
    session: Session,
    feature: string,
    fold: (thing: Thing | undefined, change: Change, stamp: Stamp) => Thing | undefined,
  ) {
    this.#session = session;
    this.#feature = feature;
    this.#fold = fold;
    for (const ref of session.state.features.get(feature) ?? []) this.#apply(session.read<"feature">(ref));
  }

  record(id: string, change: Change, consequences?: Consequences): void {
    const entry = { type: "feature" as const, feature: this.#feature, id, change, ...consequences };
    this.#session.append(entry);
    // Appending has stamped it.
    this.#apply(entry as EntryOf<"feature">);
  }

  #apply(entry: EntryOf<"feature">): void {
    const thing = this.#fold(this.things.get(entry.id), entry.change as Change, entry);
    if (thing) this.things.set(entry.id, thing);
    else this.things.delete(entry.id);
  }
}
