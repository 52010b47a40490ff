// A regular expression can backtrack for years, so those of users and models run on threads, under a time limit.
import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { entryFile } from "../../../records/package-files.ts";
import { FairSemaphore, Permit } from "../semaphore.ts";
import type { JobReply, JobRequest, Jobs } from "./jobs.ts";

const TIMEOUT_SECONDS = 2;
const MAX_THREADS = 4;
const IDLE_MS = 60_000;

/** A schema without these is checked in linear time, and needs no thread. */
const COSTLY_KEYWORD = /"(pattern|patternProperties|format|uniqueItems|\$ref|\$recursiveRef|\$dynamicRef)":/;

export class PatternTimeout extends Error {}

const threads = new FairSemaphore(() => MAX_THREADS);
const idle = new Map<Worker, NodeJS.Timeout>();

function takeThread(): Worker {
  for (const [worker, retirement] of idle) {
    idle.delete(worker);
    clearTimeout(retirement);
    worker.ref();
    return worker;
  }
  return new Worker(entryFile("pattern-thread"), { env: {}, execArgv: [] });
}

function release(worker: Worker): void {
  const retire = () => {
    idle.delete(worker);
    void worker.terminate();
  };
  worker.unref();
  idle.set(worker, setTimeout(retire, IDLE_MS).unref());
}

async function onThread(request: JobRequest, signal?: AbortSignal): Promise<JobReply> {
  // Jobs with one pattern or schema share a turn, so a fan-out with a slow one doesn't starve the rest.
  const permit = new Permit(JSON.stringify(request.args[0]));
  await permit.enter([threads]);
  try {
    signal?.throwIfAborted();
    const worker = takeThread();
    try {
      worker.postMessage(request);
      const [reply] = await once(worker, "message");
      release(worker);
      return reply;
    } catch (error) {
      void worker.terminate();
      throw error;
    }
  } finally {
    permit.leave();
  }
}

/**
 * Runs one of `jobs`, whose first argument is a pattern or a schema. Throws a PatternTimeout if that takes too long.
 *
 * @example await runPattern("find", ["^Answer: (.*)$", stdout])
 */
export async function runPattern<Name extends keyof Jobs>(
  name: Name,
  args: Parameters<Jobs[Name]>,
  signal?: AbortSignal,
): Promise<ReturnType<Jobs[Name]>> {
  if (typeof args[0] !== "string" && !COSTLY_KEYWORD.test(JSON.stringify(args[0])))
    return Reflect.apply((await import("./jobs.ts")).jobs[name], undefined, args);
  const reply = await onThread({ name, args, timeout: TIMEOUT_SECONDS * 1000 }, signal);
  if ("value" in reply) return reply.value as ReturnType<Jobs[Name]>;
  throw reply.timedOut ? new PatternTimeout(`matching took over ${TIMEOUT_SECONDS} seconds`) : new Error(reply.error);
}
