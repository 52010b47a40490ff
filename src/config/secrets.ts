import { readdirSync, readFileSync, type Stats, statSync } from "node:fs";
import { basename, join } from "node:path";
import type { Secret } from "./environment.ts";
import { isSecretFile, secretsIn } from "./secret-files.ts";

const MAX_FILE_BYTES = 256 * 1024;
const MAX_SCANNED_DIRECTORIES = 200;
const RESCAN_MS = 2000;
/** A file's time has coarse steps, so one that changed this lately may change again unnoticed. */
const SETTLE_MS = 50;
const SKIPPED_DIRECTORY = /^(node_modules|\.git|\.?venv|__pycache__|vendor|target|dist)$/;

/** What can't be read here can't be read by an agent either. */
function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/**
 * The values that a session masks: its environment's, and those of files such as `.env`. Files near the top of the
 * working directory are found by a scan, and any other when a tool reads it. A value stays masked once it is known.
 */
export class Secrets {
  readonly #known = new Map<string, Secret>();
  readonly #changedAt = new Map<string, number>();
  readonly #listings = new Map<string, { files: string[]; directories: string[] }>();
  readonly #workdir: () => string;
  #values: Secret[] | undefined;
  #scannedAt = -Infinity;

  constructor(workdir: () => string) {
    this.#workdir = workdir;
  }

  get values(): readonly Secret[] {
    if (performance.now() - this.#scannedAt > RESCAN_MS) {
      this.scan(this.#workdir());
      this.#scannedAt = performance.now();
    }
    this.#values ??= [...this.#known.values()];
    return this.#values;
  }

  add(secrets: readonly Secret[]): void {
    const { size } = this.#known;
    for (const secret of secrets) this.#known.set(JSON.stringify(secret), secret);
    if (this.#known.size > size) this.#values = undefined;
  }

  /** Takes in a file's secrets, if it is of a kind that has any. `link` is another path that leads to it. */
  addFile(path: string, link = path): void {
    if (!isSecretFile(basename(path)) && !isSecretFile(basename(link))) return;
    const stat = attempt(() => statSync(path));
    if (!stat?.isFile() || stat.size > MAX_FILE_BYTES || !this.#hasChanged(path, stat)) return;
    const bytes = attempt(() => readFileSync(path));
    // PowerShell writes UTF-16, which grep reads.
    const encoding = { 255: "utf-16le", 254: "utf-16be" }[bytes?.[0] ?? 0];
    this.add(secretsIn(new TextDecoder(encoding).decode(bytes)));
  }

  /** A diff from git also shows values that its files no longer hold. */
  addDiff(diff: string): void {
    for (const section of diff.split(/^diff --(?:git|cc) /m).slice(1)) {
      const name = basename(section.slice(0, section.indexOf("\n")).replace(/"$/, ""));
      if (isSecretFile(name)) this.add(secretsIn(section.slice(0, MAX_FILE_BYTES).replace(/^[-+ ]/gm, "")));
    }
  }

  scan(root: string): void {
    const queue = [root];
    for (const directory of queue) {
      const { files, directories } = this.#list(directory);
      for (const file of files) this.addFile(file);
      queue.push(...directories.slice(0, MAX_SCANNED_DIRECTORIES - queue.length));
    }
  }

  #list(directory: string) {
    const stat = attempt(() => statSync(directory));
    const listed = this.#listings.get(directory);
    if (stat && !this.#hasChanged(directory, stat) && listed) return listed;
    const listing = { files: [] as string[], directories: [] as string[] };
    for (const entry of attempt(() => readdirSync(directory, { withFileTypes: true })) ?? []) {
      if (entry.isDirectory() ? SKIPPED_DIRECTORY.test(entry.name) : !isSecretFile(entry.name)) continue;
      listing[entry.isDirectory() ? "directories" : "files"].push(join(directory, entry.name));
    }
    this.#listings.set(directory, listing);
    return listing;
  }

  #hasChanged(path: string, { ctimeMs }: Stats): boolean {
    if (this.#changedAt.get(path) === ctimeMs) return false;
    if (Date.now() - ctimeMs > SETTLE_MS) this.#changedAt.set(path, ctimeMs);
    return true;
  }
}
