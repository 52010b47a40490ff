import { once } from "node:events";
import { existsSync } from "node:fs";
import { Worker } from "node:worker_threads";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import type { Home } from "../../../records/home.ts";
import { entryFile } from "../../../records/package-files.ts";
import type { Job } from "./thread.ts";

/** Gives the index's thread one job at a time. The thread starts with the first. */
export class Indexer {
  readonly #path: string;
  readonly #sessions: string;
  readonly #stopped = new AbortController();
  #worker: Worker | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(home: Home) {
    this.#path = home.file("search.db");
    this.#sessions = home.sessions;
  }

  run<Answer>(job: Job): Promise<Answer> {
    const answer = this.#queue.then(() => this.#send<Answer>(job));
    this.#queue = answer.catch(() => {});
    return answer;
  }

  async forget(ids: readonly string[]): Promise<void> {
    if (existsSync(this.#path)) await this.run({ forget: ids });
  }

  async stop(): Promise<void> {
    this.#stopped.abort();
    await this.#worker?.terminate();
  }

  async #send<Answer>(job: Job): Promise<Answer> {
    const { signal } = this.#stopped;
    try {
      signal.throwIfAborted();
      const workerData = { path: this.#path, sessions: this.#sessions };
      this.#worker ??= new Worker(entryFile("search-thread"), { workerData, execArgv: [] });
      this.#worker.ref();
      this.#worker.postMessage(job);
      const [answer] = await once(this.#worker, "message", { signal });
      this.#worker.unref();
      return answer;
    } catch (error) {
      if (signal.aborted) throw new RookeryError("disconnected", "The host is stopping.");
      this.#worker = undefined;
      throw new RookeryError("storage_error", `The index ${this.#path} failed: ${messageOf(error)}`);
    }
  }
}
