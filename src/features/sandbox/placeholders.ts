import { lstatSync, mkdirSync, rmdirSync } from "node:fs";
import { dirname } from "node:path";

/** The sticky bit tells a placeholder from the user's own folder, even one that a power cut left behind. */
const MODE = 0o1700;

/**
 * Only what exists can be mounted read-only, so an empty folder stands in for each guarded path that is missing.
 * The library would use empty files, which git sees: they would get into checkpoints and commits.
 */
export class Placeholders {
  readonly #held = new Map<string, readonly string[]>();

  hold(id: string, paths: readonly string[]): void {
    this.#held.set(id, paths);
    for (const path of paths) {
      try {
        mkdirSync(dirname(path), { recursive: true });
        mkdirSync(path, MODE);
      } catch {
        // It exists, or can't be made. The library guards both cases.
      }
    }
  }

  release(id: string): void {
    const paths = this.#held.get(id) ?? [];
    this.#held.delete(id);
    // Removing a folder would also remove the mount on it from a command that still runs.
    const needed = new Set([...this.#held.values()].flat());
    for (const path of paths) {
      try {
        if (!needed.has(path) && (lstatSync(path).mode & 0o7777) === MODE) rmdirSync(path);
      } catch {
        // It has gone, or the user has put something in it.
      }
    }
  }
}
