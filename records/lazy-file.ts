import { closeSync, constants, fdatasync, ftruncateSync, openSync, writeSync } from "node:fs";
import { promisify } from "node:util";

const datasync = promisify(fdatasync);

/** An append-only file that is open only while it is used, so that any number of idle ones cost no descriptor. */
export class LazyFile {
  readonly #path: string;
  #keepOpen: () => boolean;
  #descriptor: number | undefined;
  #users = 0;
  /** Only the first use creates it. A file that was deleted meanwhile must not come back without its start. */
  #create = constants.O_CREAT;

  /** While `keepOpen` holds, the descriptor stays between uses, and a shortage of descriptors can't fail a write. */
  constructor(path: string, keepOpen: () => boolean) {
    this.#path = path;
    this.#keepOpen = keepOpen;
  }

  use<T>(work: (descriptor: number) => T): T {
    const descriptor = this.#acquire();
    try {
      return work(descriptor);
    } finally {
      this.#release();
    }
  }

  /** Writes all of the bytes, or cuts the file back to `sizeBefore`. */
  append(bytes: Buffer, sizeBefore: number): void {
    this.use((descriptor) => {
      try {
        for (let done = 0; done < bytes.length; ) done += writeSync(descriptor, bytes, done);
      } catch (error) {
        // Part of a refused call must not come back to life at the next start.
        ftruncateSync(descriptor, sizeBefore);
        throw error;
      }
    });
  }

  /** This covers what was written through earlier descriptors too. */
  async sync(): Promise<void> {
    await datasync(this.#acquire()).finally(() => this.#release());
  }

  /** A sync that is under way keeps the descriptor until it ends. */
  close(): void {
    this.#keepOpen = () => false;
    this.#closeIfUnused();
  }

  #acquire(): number {
    this.#descriptor ??= openSync(this.#path, constants.O_RDWR | constants.O_APPEND | this.#create, 0o600);
    this.#create = 0;
    this.#users++;
    return this.#descriptor;
  }

  #release(): void {
    this.#users--;
    this.#closeIfUnused();
  }

  #closeIfUnused(): void {
    if (this.#users || this.#descriptor === undefined || this.#keepOpen()) return;
    closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }
}
