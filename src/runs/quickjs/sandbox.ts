// Untrusted JavaScript runs in QuickJS on a thread of its own, so that nothing it does can stall the host.
import { Worker } from "node:worker_threads";
import * as z from "zod";
import type { Limits } from "../../../protocol/config.ts";
import { entryFile } from "../../../records/package-files.ts";
import {
  CALL_NAMES,
  type FromThread,
  type Input,
  located,
  type Program,
  type Said,
  type ToThread,
  tooSlow,
} from "./messages.ts";

const MAX_IDLE_THREADS = 2;
const IDLE_MS = 60_000;
/** QuickJS doesn't look at the clock inside some built-ins. This long after its limit, the thread is ended. */
const GRACE_SECONDS = 2;

export const NEVER_SETTLES = "It waits for a promise that nothing can settle.";

export interface Untrusted {
  source: string;
  /** What errors call it. */
  file: string;
  limits: Pick<Limits, "scriptSeconds" | "scriptMegabytes">;
  signal?: AbortSignal;
}

interface Thread {
  worker: Worker;
  /** Goes up whenever the thread takes the next input. */
  pulse: Int32Array;
  retire?: NodeJS.Timeout;
}

const fault = { message: z.string(), line: z.number().optional() };

/** Untrusted code shares its built-ins with the guest, so what the guest says is untrusted too. */
const allSaid: z.ZodType<Said[]> = z.compile(
  z.array(
    z.discriminatedUnion("type", [
      z.object({ type: z.literal("returned"), value: z.unknown().optional() }),
      z.object({ type: z.literal("threw"), ...fault }),
      z.object({ type: z.literal("dropped"), ...fault }),
      z.object({ type: z.enum(["phase", "log", "warning"]), text: z.string().max(2000) }),
      z.object({
        type: z.literal("call"),
        id: z.number(),
        name: z.enum(CALL_NAMES),
        args: z.array(z.unknown()),
        phase: z.string().max(200).optional(),
      }),
    ]),
  ),
);

/** What a C string can't carry. */
const NEEDS_ESCAPES = /[\0\ud800-\udfff]/u;

function encode(input: object): Input {
  const { value } = input as { value?: unknown };
  if (typeof value !== "string" || NEEDS_ESCAPES.test(value)) return [JSON.stringify(input)];
  return [JSON.stringify({ ...input, value: undefined }), value];
}

const idle = new Set<Thread>();

function takeThread(): Thread {
  for (const thread of idle) {
    idle.delete(thread);
    clearTimeout(thread.retire);
    return thread;
  }
  const pulse = new Int32Array(new SharedArrayBuffer(4));
  const worker = new Worker(entryFile("sandbox-thread"), {
    workerData: pulse,
    env: {},
    execArgv: [],
    resourceLimits: { stackSizeMb: 32 },
  });
  const thread = { worker, pulse };
  worker.on("error", () => idle.delete(thread));
  return thread;
}

/** One program. `send` gives it inputs, and resolves with all that it said before it had to wait again. */
export class Sandbox {
  readonly #code: Untrusted;
  #program: Program | undefined;
  #thread: Thread | undefined;
  /** False while it computes, and for good once it was stopped. */
  #reusable = false;

  constructor(kind: Program["kind"], code: Untrusted) {
    const { scriptSeconds: seconds, scriptMegabytes: megabytes } = code.limits;
    this.#code = code;
    this.#program = { kind, source: code.source, seconds, megabytes };
  }

  async send(inputs: readonly object[]): Promise<Said[]> {
    const { file, signal } = this.#code;
    signal?.throwIfAborted();
    const message = { program: this.#program, inputs: inputs.map(encode) };
    this.#thread ??= takeThread();
    this.#program = undefined;
    this.#reusable = false;
    const reply = await this.#ask(this.#thread, message);
    if ("fault" in reply) throw new Error(located(file, reply.fault));
    this.#reusable = true;
    try {
      return allSaid.parse(JSON.parse(reply.output));
    } catch {
      throw new Error(`${file}: It changed a built-in that the sandbox depends on.`);
    }
  }

  close(): void {
    const thread = this.#thread;
    if (!thread) return;
    this.#thread = undefined;
    const end = () => {
      idle.delete(thread);
      void thread.worker.terminate();
    };
    if (this.#reusable && idle.size < MAX_IDLE_THREADS) {
      thread.worker.postMessage("release");
      thread.worker.unref();
      thread.retire = setTimeout(end, IDLE_MS).unref();
      idle.add(thread);
    } else end();
  }

  #ask({ worker, pulse }: Thread, message: ToThread): Promise<FromThread> {
    const { signal, limits } = this.#code;
    return new Promise((resolve) => {
      const settle = (reply: FromThread) => {
        clearInterval(watch);
        worker.off("message", settle).off("error", fail);
        signal?.removeEventListener("abort", abort);
        resolve(reply);
      };
      const fail = (error: Error) => settle({ fault: { message: `The sandbox failed: ${error.message}` } });
      const abort = () => settle({ fault: { message: "It was stopped." } });
      let last = Atomics.load(pulse, 0);
      let stillFor = 0;
      const watch = setInterval(() => {
        const beat = Atomics.load(pulse, 0);
        // Until its first beat the thread is only starting.
        stillFor = beat === last && beat ? stillFor + 1 : 0;
        last = beat;
        if (stillFor >= limits.scriptSeconds + GRACE_SECONDS)
          settle({ fault: { message: tooSlow(limits.scriptSeconds) } });
      }, 1000);
      worker.on("message", settle).on("error", fail).postMessage(message);
      signal?.addEventListener("abort", abort);
    });
  }
}
