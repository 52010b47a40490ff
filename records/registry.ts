import { existsSync, readFileSync, renameSync } from "node:fs";
import { LowSync, type SyncAdapter } from "lowdb";
import { entryOf, isRecord, tryParseJson } from "../protocol/objects.ts";
import { writeDurably } from "./home.ts";

/** lowdb's own file adapter never syncs, and fails on a damaged file. */
function durableFile<Table>(path: string, onDamage: () => void): SyncAdapter<Table> {
  return {
    read() {
      if (!existsSync(path)) return null;
      const table = tryParseJson(readFileSync(path, "utf8"));
      if (isRecord(table)) return table as Table;
      renameSync(path, `${path}.damaged`);
      onDamage();
      return null;
    },
    write: (table) => writeDurably(path, JSON.stringify(table)),
  };
}

/** A small table in one file, read on first use. Each change rewrites and syncs it, so keep it off hot paths. */
export class Registry<Row> {
  readonly #db: LowSync<Record<string, Row>>;
  #loaded = false;

  constructor(path: string, report: (notice: string) => void) {
    const onDamage = () => report(`${path} was damaged. It was set aside as ${path}.damaged.`);
    this.#db = new LowSync(durableFile(path, onDamage), {});
  }

  get rows(): Readonly<Record<string, Row>> {
    if (!this.#loaded) this.#db.read();
    this.#loaded = true;
    return this.#db.data;
  }

  get(key: string): Row | undefined {
    return entryOf(this.rows, key);
  }

  /** Sets rows, and removes those given as undefined. If the write fails, nothing has changed. */
  update(changes: Record<string, Row | undefined>): void {
    const before = this.rows;
    const kept = Object.entries({ ...before, ...changes }).filter(([, row]) => row !== undefined);
    this.#db.data = Object.fromEntries(kept) as Record<string, Row>;
    try {
      this.#db.write();
    } catch (error) {
      this.#db.data = before;
      throw error;
    }
  }
}
