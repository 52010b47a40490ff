// The index's tables, and how they catch up with the journals.
import { closeSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { tryParseJson } from "../../../protocol/objects.ts";
import { readLines } from "../../../records/lines.ts";
import type { Entry } from "../../core/state/entries.ts";
import { extract, type Progress, type Sink } from "./extract.ts";

/** Raise it when the tables or their content change. An index of another version is built anew. */
const VERSION = 1;

const SCHEMA = `
  CREATE TABLE sessions (id TEXT PRIMARY KEY, position INT, title TEXT, workdir TEXT, progress TEXT);
  CREATE TABLE messages (
    id INTEGER PRIMARY KEY, session TEXT, task_id TEXT, instance TEXT, role TEXT, seq INT, at_ms INT
  );
  CREATE INDEX messages_by_session ON messages (session);
  CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = 'porter unicode61 remove_diacritics 2');
  INSERT INTO words (words, rank) VALUES ('secure-delete', 1);
  CREATE TABLE usage (
    id INTEGER PRIMARY KEY, session TEXT, agent TEXT, model TEXT DEFAULT '', at INT,
    input REAL, output REAL, usd REAL, estimated INT, unmetered INT, unpriced INT
  );
  CREATE INDEX usage_by_session ON usage (session);
  PRAGMA user_version = ${VERSION};`;

export class OutdatedIndex extends Error {}

/** A zero-width space. */
export const GAP = "\u200b";

/** These scripts have no spaces, so each character is made a word, and a word of theirs is found as a phrase. */
export const withGaps = (text: string) =>
  text.replaceAll("\0", " ").replace(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]/gu, `${GAP}$&${GAP}`);

/** How far the records are known to be up to date. */
export interface Snapshot {
  at: number;
  /** The journals' sizes, for the sessions that were open. */
  sizes: Map<string, number>;
}

/** Runs `use` in one transaction. The file is opened each time, so it can be deleted at any time. */
export function withIndex<T>(path: string, use: (db: DatabaseSync) => T): T {
  closeSync(openSync(path, "a", 0o600));
  using db = new DatabaseSync(path);
  db.exec("PRAGMA secure_delete = ON; BEGIN");
  const version = db.prepare("PRAGMA user_version").get()?.user_version;
  if (!version) db.exec(SCHEMA);
  else if (version !== VERSION) throw new OutdatedIndex();
  const answer = use(db);
  db.exec("COMMIT");
  return answer;
}

export function forget(db: DatabaseSync, session: string): void {
  db.prepare("DELETE FROM words WHERE rowid IN (SELECT id FROM messages WHERE session = ?)").run(session);
  db.prepare("DELETE FROM messages WHERE session = ?").run(session);
  db.prepare("DELETE FROM usage WHERE session = ?").run(session);
  db.prepare("DELETE FROM sessions WHERE id = ?").run(session);
}

function sinkFor(db: DatabaseSync, session: string): Sink {
  const message = db.prepare("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?)");
  const words = db.prepare("INSERT INTO words (rowid, text) VALUES (?, ?)");
  const usage = db.prepare("INSERT INTO usage VALUES (NULL, ?, ?, '', ?, ?, ?, ?, ?, ?, ?)");
  const model = db.prepare("UPDATE usage SET model = ? WHERE id = ?");
  return {
    message({ task_id, instance, role, seq, at_ms }, text) {
      words.run(message.run(session, task_id, instance, role, seq, at_ms).lastInsertRowid, withGaps(text));
    },
    usage(agent, at, { input = null, output = null, usd = null, estimated }, gap) {
      const marks = [estimated === true, gap === "unmetered", gap === "unpriced"].map(Number);
      return Number(usage.run(session, agent, at, input, output, usd, ...marks).lastInsertRowid);
    },
    nameModel(rows, name) {
      for (const row of rows) model.run(name, row);
    },
  };
}

function readOn(db: DatabaseSync, directory: string, id: string, from: number, to: number): void {
  const stored = db.prepare("SELECT progress FROM sessions WHERE id = ?").get(id)?.progress;
  const progress: Progress = stored ? JSON.parse(String(stored)) : { tasks: {}, turns: {} };
  const [sink, records] = [sinkFor(db, id), join(directory, "records")];
  const file = openSync(join(directory, "journal.jsonl"), "r");
  let position = from;
  try {
    for (const line of readLines((buffer, length, at) => readSync(file, buffer, 0, length, at), from, to)) {
      position = line.next;
      const entry = tryParseJson(line.text) as Entry | undefined;
      try {
        if (entry?.type) extract(entry, progress, records, sink);
      } catch (error) {
        // A damaged entry is skipped, as it is when its session opens.
        if (!(error instanceof TypeError)) throw error;
      }
    }
  } finally {
    closeSync(file);
  }
  const { title, firstLabel = "", workdir = "" } = progress;
  const row = [id, position, title || firstLabel, workdir, JSON.stringify(progress)];
  db.prepare("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?)").run(...row);
}

export function catchUp(db: DatabaseSync, sessions: string, snapshot: Snapshot): void {
  const rows = db.prepare("SELECT id, position FROM sessions").all();
  const unseen = new Map(rows.map(({ id, position }) => [String(id), Number(position)]));
  for (const entry of readdirSync(sessions, { withFileTypes: true })) {
    const [id, directory] = [entry.name, join(sessions, entry.name)];
    const stat = !entry.isFile() && statSync(join(directory, "journal.jsonl"), { throwIfNoEntry: false });
    if (!stat) continue;
    let position = unseen.get(id) ?? 0;
    unseen.delete(id);
    // It was put back from an older copy.
    if (stat.size < position) {
      forget(db, id);
      position = 0;
    }
    const openedSince = stat.mtimeMs > snapshot.at + 1 && stat.mtimeMs < Date.now() + 1;
    const size = snapshot.sizes.get(id) ?? (openedSince ? position : stat.size);
    try {
      if (size > position) readOn(db, directory, id, position, size);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
      forget(db, id);
    }
  }
  for (const id of unseen.keys()) forget(db, id);
}
