import { fdatasyncSync, fstatSync, ftruncateSync, readSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, RookeryError } from "../protocol/errors.ts";
import { tryParseJson } from "../protocol/objects.ts";
import { syncDirectory } from "./home.ts";
import { LazyFile } from "./lazy-file.ts";
import { FIRST_READ, NEWLINE, readLines } from "./lines.ts";

export const FORMAT_VERSION = 1;

/** Where an entry is in its journal. State keeps these in place of prompts and outputs. */
export type Ref = number;

export interface Stored<Entry> {
  entry: Entry;
  ref: Ref;
  next: Ref;
}

const RECENT_BYTES = 2 * 1024 * 1024;
const BYTES_PER_LANDMARK = 64 * 1024;
const MAX_UNSYNCED_MS = 1000;
/** Instant tasks follow one another in microtasks; this is how long they may keep sockets and timers waiting. */
const MAX_BURST_MS = 8;
const BATCH_BYTES = 256 * 1024;
const NO_BYTES: Buffer = Buffer.alloc(0);
const ONE_LINE = Buffer.alloc(FIRST_READ);

const parse = (text: string) => (tryParseJson(text) ?? undefined) as { seq?: unknown; format?: unknown } | undefined;

/** An append-only JSON Lines file. Appends are batched into one write, and waiters share one fdatasync. */
export class Journal<Entry extends { seq: number }> {
  /** The end of all that was appended, written or not. */
  size = 0;
  syncedSize = 0;
  syncCount = 0;
  damagedLines = 0;
  readonly path: string;
  readonly #file: LazyFile;
  readonly #onFailure: (error: RookeryError) => void;
  readonly #landmarks: { seq: number; ref: Ref }[] = [];
  readonly #recent = new Map<Ref, Entry>();
  #recentFrom = 0;
  /** Its first `size - #writtenSize` bytes are what has yet to be written. */
  #batch = NO_BYTES;
  #writtenSize = 0;
  #writing: Promise<void> | undefined;
  #syncing: Promise<void> | undefined;
  #lazySync: NodeJS.Timeout | undefined;
  #burstStart = 0;
  #unusable: RookeryError | undefined;
  #closed = false;

  /**
   * After `onFailure` the journal takes nothing more: memory is ahead of the disk, and must be loaded again.
   * It holds a descriptor only while `isBusy`.
   */
  constructor(path: string, onFailure: (error: RookeryError) => void, isBusy: () => boolean) {
    this.path = path;
    this.#file = new LazyFile(path, isBusy);
    this.#onFailure = onFailure;
  }

  /** Reads the file through. An entry that can't be parsed, or that `apply` throws on, counts as damage. */
  load(apply: (entry: Entry, ref: Ref) => void): void {
    const fileSize = this.#file.use((descriptor) => fstatSync(descriptor).size);
    for (const line of readLines(this.#readAt, 0, fileSize)) {
      this.size = line.next;
      const value = parse(line.text);
      if (typeof value?.format === "number") {
        if (value.format <= FORMAT_VERSION) continue;
        throw new RookeryError(
          "storage_error",
          `${this.path} has format ${value.format}, and this Rookery reads up to ${FORMAT_VERSION}. Upgrade Rookery.`,
        );
      }
      try {
        if (typeof value?.seq !== "number") throw new Error("not an entry");
        this.#mark(value.seq, line.offset);
        apply(value as Entry, line.offset);
      } catch {
        this.damagedLines++;
      }
    }
    // A line without its end was cut off in mid-write, so nobody was told of it.
    if (this.size < fileSize) {
      this.#file.use((descriptor) => ftruncateSync(descriptor, this.size));
      this.damagedLines++;
    }
    this.#writtenSize = this.#recentFrom = this.size;
    if (this.size > 0) return;
    this.#queue(JSON.stringify({ format: FORMAT_VERSION }));
    syncDirectory(dirname(this.path));
  }

  append(entry: Entry): Ref {
    if (this.#unusable) throw this.#unusable;
    const ref = this.size;
    this.#queue(JSON.stringify(entry));
    this.#mark(entry.seq, ref);
    if (this.size - this.#recentFrom > RECENT_BYTES) {
      this.#recent.clear();
      this.#recentFrom = ref;
    }
    this.#recent.set(ref, entry);
    return ref;
  }

  read(ref: Ref): Entry {
    const entry = this.#recent.get(ref) ?? this.entries(ref, this.size, ONE_LINE).next().value?.entry;
    if (!entry) throw new RookeryError("storage_error", `${this.path} has no entry at byte ${ref}.`);
    return entry;
  }

  *entries(from: Ref, to = this.size, lent?: Buffer): Generator<Stored<Entry>, undefined> {
    if (this.#closed) throw this.#unusable;
    if (to > this.#writtenSize) this.#write();
    for (const line of readLines(this.#readAt, from, to, lent)) {
      const value = this.#recent.get(line.offset) ?? parse(line.text);
      if (typeof value?.seq === "number") yield { entry: value as Entry, ref: line.offset, next: line.next };
      // The reader may have paused here while the journal was closed.
      if (this.#closed) throw this.#unusable;
    }
  }

  /** A place from which reading meets every entry after `seq`. */
  seek(seq: number): Ref {
    return this.#landmarks.findLast((landmark) => landmark.seq <= seq)?.ref ?? 0;
  }

  /** Resolves once all that was appended would survive the death of this process. */
  written(): Promise<void> {
    return this.#unusable ? Promise.reject(this.#unusable) : (this.#writing ?? Promise.resolve());
  }

  /** Resolves once all that was appended would survive the death of this machine. */
  async synced(): Promise<void> {
    const wanted = this.size;
    while (this.syncedSize < wanted) {
      this.#syncing ??= this.#sync().finally(() => {
        this.#syncing = undefined;
      });
      await this.#syncing;
    }
  }

  /** Writes and syncs what it can; after this, the file may be opened again at once. */
  close(reason: RookeryError): void {
    if (this.#closed) return;
    clearTimeout(this.#lazySync);
    try {
      if (this.#unusable || this.syncedSize === this.size) return;
      this.#write();
      this.#file.use(fdatasyncSync);
      this.syncedSize = this.size;
    } finally {
      this.abandon(reason);
    }
  }

  /** Lets go of the file without touching it. */
  abandon(reason: RookeryError): void {
    this.#unusable ??= reason;
    if (this.#closed) return;
    this.#closed = true;
    this.#file.close();
  }

  readonly #readAt = (buffer: Buffer, length: number, position: number): number =>
    this.#file.use((descriptor) => readSync(descriptor, buffer, 0, length, position));

  #mark(seq: number, ref: Ref): void {
    if (ref - (this.#landmarks.at(-1)?.ref ?? 0) >= BYTES_PER_LANDMARK) this.#landmarks.push({ seq, ref });
  }

  #queue(line: string): void {
    const used = this.size - this.#writtenSize;
    // No UTF-16 unit takes more than three bytes.
    const most = used + 3 * line.length + 1;
    if (most > this.#batch.length) {
      const larger = Buffer.allocUnsafe(Math.max(most, 2 * used, BATCH_BYTES));
      this.#batch.copy(larger, 0, 0, used);
      this.#batch = larger;
    }
    const length = this.#batch.write(line, used);
    this.#batch[used + length] = NEWLINE;
    this.size += length + 1;
    if (this.#writing) return;
    this.#writing = this.#nextChance().then(() => {
      this.#writing = undefined;
      this.#write();
    });
    // A failure reaches `onFailure` and those who wait; most appends have nobody waiting.
    this.#writing.catch(() => {});
    this.#lazySync ??= setTimeout(() => {
      this.#lazySync = undefined;
      // A session that has gone quiet holds nothing but its state.
      if (this.size === this.#writtenSize) this.#batch = NO_BYTES;
      this.#recent.clear();
      this.synced().catch(() => {});
    }, MAX_UNSYNCED_MS).unref();
  }

  #nextChance(): Promise<void> {
    if (!this.#burstStart) {
      this.#burstStart = performance.now();
      setImmediate(() => {
        this.#burstStart = 0;
      });
    }
    const overdue = performance.now() - this.#burstStart > MAX_BURST_MS;
    // The next tick comes once all that follows from one outcome has been appended, and before any other event.
    return new Promise(overdue ? setImmediate : process.nextTick);
  }

  #write(): void {
    if (this.#unusable) throw this.#unusable;
    const length = this.size - this.#writtenSize;
    if (!length) return;
    try {
      this.#file.append(this.#batch.subarray(0, length), this.#writtenSize);
    } catch (error) {
      throw this.#fail(error);
    }
    this.#writtenSize = this.size;
  }

  async #sync(): Promise<void> {
    await this.written().catch(() => {});
    // Closing syncs too.
    if (this.syncedSize === this.size) return;
    this.#write();
    const size = this.#writtenSize;
    await this.#file.sync().catch((error) => {
      throw this.#fail(error);
    });
    this.syncCount++;
    this.syncedSize = Math.max(this.syncedSize, size);
  }

  #fail(cause: unknown): RookeryError {
    const error = new RookeryError(
      "storage_error",
      `Could not store to ${this.path} (${messageOf(cause)}). Free some space; the session then resumes when it is used.`,
    );
    if (!this.#unusable) {
      this.#unusable = error;
      this.#onFailure(error);
    }
    return error;
  }
}
