// SQLite blocks, so the index lives in this thread.
import { rmSync } from "node:fs";
import type { DatabaseSync } from "node:sqlite";
import { parentPort, workerData } from "node:worker_threads";
import type { ParsedParams } from "../../../protocol/methods.ts";
import { search, usage } from "./queries.ts";
import { catchUp, forget, OutdatedIndex, type Snapshot, withIndex } from "./store.ts";

export type Job =
  | { search: ParsedParams<"search.query">; snapshot: Snapshot }
  | { usage: ParsedParams<"usage.summary">; snapshot: Snapshot }
  | { forget: readonly string[] };

const { path, sessions }: { path: string; sessions: string } = workerData;

const SQLITE_CORRUPT = 11;
const SQLITE_NOTADB = 26;

function run(db: DatabaseSync, job: Job): unknown {
  if ("forget" in job) return job.forget.map((id) => forget(db, id));
  catchUp(db, sessions, job.snapshot);
  return "search" in job ? search(db, job.search) : usage(db, job.usage);
}

function answer(job: Job): unknown {
  try {
    return withIndex(path, (db) => run(db, job));
  } catch (error) {
    // The low byte of an extended code is its primary one.
    const code = ((error as { errcode?: number }).errcode ?? 0) & 0xff;
    if (!(error instanceof OutdatedIndex) && code !== SQLITE_CORRUPT && code !== SQLITE_NOTADB) throw error;
    rmSync(path, { force: true });
    return withIndex(path, (db) => run(db, job));
  }
}

parentPort?.on("message", (job: Job) => parentPort?.postMessage(answer(job)));
