// The one reader of the files that set up a project. It keeps the list of what was read, skipped or waits for trust.
import { statSync } from "node:fs";
import { messageOf } from "../../protocol/errors.ts";
import { readUserFile } from "../lib/files.ts";
import { sha256, type Trust } from "./trust.ts";

export interface FileReport {
  path: string;
  kind: "config" | "servers" | "agent" | "instructions" | "skill" | "command";
  status: "read" | "waiting" | "skipped";
  detail?: string;
}

type Parser<Value> = (text: string, path: string) => Value;

interface Loaded {
  stamp: string;
  text: string;
  sha256?: string;
  parsed?: { by: Parser<unknown>; value: unknown };
}

const MAX_CACHED = 10_000;
const MAX_NOTICES = 5;
/** A file's times move in steps, so one that has just changed may change again with the same stamp. */
const SETTLED_MS = 100;

/** The set-up is read again for each request, so an unchanged file costs one `stat`. */
const cache = new Map<string, Loaded>();

function load(path: string): Loaded | undefined {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (!stat?.isFile()) return undefined;
  const stamp = `${stat.ino} ${stat.size} ${stat.ctimeMs}`;
  const kept = cache.get(path);
  if (kept?.stamp === stamp) return kept;
  const loaded = { stamp, text: readUserFile(path) ?? "" };
  if (cache.size >= MAX_CACHED) cache.clear();
  if (Date.now() - stat.ctimeMs > SETTLED_MS) cache.set(path, loaded);
  return loaded;
}

function firstFew(lines: string[], rest: (count: number) => string): string[] {
  return lines.length > MAX_NOTICES ? [...lines.slice(0, MAX_NOTICES), rest(lines.length - MAX_NOTICES)] : lines;
}

export class SetupFiles {
  readonly reports: FileReport[] = [];
  readonly #trust: Trust | undefined;

  constructor(trust?: Trust) {
    this.#trust = trust;
  }

  /** Undefined if the file is missing, waits for trust, or is invalid. The value is shared, so it must not be changed. */
  read<Value>(path: string, kind: FileReport["kind"], { needsTrust = false }, parse: Parser<Value>): Value | undefined {
    try {
      const file = load(path);
      if (!file) return undefined;
      if (needsTrust) {
        file.sha256 ??= sha256(file.text);
        if (!this.#trust?.coversHash(path, file.sha256)) {
          this.reports.push({ path, kind, status: "waiting" });
          return undefined;
        }
      }
      if (file.parsed?.by !== parse) file.parsed = { by: parse, value: parse(file.text, path) };
      this.reports.push({ path, kind, status: "read" });
      return file.parsed.value as Value;
    } catch (error) {
      this.skip(path, kind, messageOf(error));
      return undefined;
    }
  }

  skip(path: string, kind: FileReport["kind"], cause: string): void {
    this.reports.push({ path, kind, status: "skipped", detail: cause.includes(path) ? cause : `${path}: ${cause}` });
  }

  /** A few lines, however many files there are. */
  get notices(): string[] {
    const { waiting = [], skipped = [] } = Object.groupBy(this.reports, ({ status }) => status);
    return [
      ...firstFew(
        waiting.map(({ path }) => `${path} is not in effect. Read it, then run \`rookery trust\`.`),
        (count) => `${count} more files wait for \`rookery trust\`. \`rookery doctor\` lists them.`,
      ),
      ...firstFew(
        skipped.map(({ detail }) => `Skipped ${detail}`),
        (count) => `${count} more files were skipped. \`rookery doctor\` lists them.`,
      ),
    ];
  }
}
