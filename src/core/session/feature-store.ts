import { RookeryError } from "../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import type { EntryBodies, EntryOf } from "../state/entries.ts";
import type { Session } from "./session.ts";

export type Consequences = Pick<EntryBodies["feature"], "standing" | "message" | "alert">;
export type Stamp = Pick<EntryOf<"feature">, "id" | "at" | "seq">;
/** Returns the updated item, or nothing if it was deleted. */
type Fold<Thing, Change> = (thing: Thing | undefined, change: Change, stamp: Stamp) => Thing | undefined;

/** One feature's items, such as schedules. Each is a pure fold over its changes in the journal. */
export class FeatureStore<Thing, Change> {
  readonly things = new Map<string, Thing>();
  readonly #session: Session;
  readonly #feature: string;
  readonly #fold: Fold<Thing, Change>;

  constructor(session: Session, feature: string, fold: Fold<Thing, Change>) {
    this.#session = session;
    this.#feature = feature;
    this.#fold = fold;
    for (const ref of session.state.features.get(feature) ?? []) this.#apply(session.read<"feature">(ref));
  }

  get all(): Thing[] {
    return [...this.things.values()];
  }

  /** By its id, with or without the session's prefix, or else the latest with that name. */
  find(name: string, nameOf: (thing: Thing) => string): Thing {
    const { all, things } = this;
    const found =
      things.get(name) ?? all.findLast((each) => nameOf(each) === name) ?? things.get(`${this.#session.id}-${name}`);
    if (found) return found;
    const hint = suggest(name, new Set(all.map(nameOf)));
    throw new RookeryError("not_found", `There is no ${this.#feature} "${oneLine(name)}". ${hint}`);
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
