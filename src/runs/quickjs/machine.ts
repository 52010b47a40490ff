// One QuickJS, in a WebAssembly memory of its own. Only text goes in and out.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import variant from "@jitl/quickjs-wasmfile-release-sync";
import {
  type EmscriptenModuleLoader,
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSEmscriptenModule,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from "quickjs-emscripten-core";
import { entryFile, IS_BUILT } from "../../../records/package-files.ts";
import { convert } from "./conversions.ts";
import { type Fault, type Input, lineIn, type Program, tooSlow, UNTRUSTED } from "./messages.ts";

/** Node's types leave WebAssembly out. */
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Memory: new (pages: { initial: number; maximum: number }) => { buffer: ArrayBuffer; grow(pages: number): number };
};

const PAGES_PER_MEGABYTE = 16;
/** The build of QuickJS starts with this much. */
const MIN_MEGABYTES = 16;
const STACK_BYTES = 512 * 1024;
const JOBS_AT_A_TIME = 100;

const wasmModule = new WebAssembly.Module(
  readFileSync(createRequire(import.meta.url).resolve("@jitl/quickjs-wasmfile-release-sync/wasm")),
);

/** QuickJS is given one script, so that untrusted code has no module of ours to import. */
async function guestScript(): Promise<string> {
  const input = entryFile("sandbox-guest");
  if (IS_BUILT) return readFileSync(input, "utf8");
  const { build } = await import("rolldown");
  return (await build({ input, write: false, output: { format: "iife", name: "guest" } })).output[0].code;
}
const guestSource = `(() => { ${await guestScript()}\nreturn guest; })()`;

/** QuickJS's own memory limit doesn't hold in this build. A memory that can't grow does. */
class CappedMemory extends WebAssembly.Memory {
  exhausted = false;

  override grow(pages: number): number {
    // A refused step is tried again in smaller ones, so only the last try counts.
    this.exhausted = true;
    const before = super.grow(pages);
    this.exhausted = false;
    return before;
  }
}

/** Emscripten copies text in a character at a time. */
function withNativeText(base: QuickJSSyncVariant, memory: CappedMemory): QuickJSSyncVariant {
  const native = {
    lengthBytesUTF8: (text: string) => Buffer.byteLength(text),
    stringToUTF8(text: string, at: number, bytes: number) {
      if (!at) throw new Error("There is no room for the text.");
      const room = Buffer.from(memory.buffer, at, bytes);
      room[room.write(text)] = 0;
    },
  };
  return {
    ...base,
    async importModuleLoader() {
      const load = (await base.importModuleLoader()) as EmscriptenModuleLoader<QuickJSEmscriptenModule>;
      return async () => Object.assign(await load(), native);
    },
  };
}

export class Stopped extends Error {
  readonly fault: Fault;

  constructor(fault: Fault) {
    super(fault.message);
    this.fault = fault;
  }
}

/** It is never disposed of piece by piece: its whole memory is dropped. */
export class Machine {
  readonly megabytes: number;
  readonly #memory: CappedMemory;
  readonly #context: QuickJSContext;
  readonly #guest: Record<"begin" | "fail" | "receive" | "collect", QuickJSHandle>;
  #seconds = Infinity;
  #deadline = Infinity;
  #late = false;

  private constructor(megabytes: number, memory: CappedMemory, context: QuickJSContext) {
    this.megabytes = megabytes;
    this.#memory = memory;
    this.#context = context;
    context.runtime.setMaxStackSize(STACK_BYTES);
    context.runtime.setInterruptHandler(() => this.#overLimit());
    const guest = context.unwrapResult(context.evalCode(guestSource, "<rookery>", { type: "global", strict: true }));
    const part = (name: string) => context.getProp(guest, name);
    const converter = context.newFunction("convert", (request) =>
      context.newString(convert(context.getString(request))),
    );
    context.unwrapResult(context.callFunction(part("installWebGlobals"), context.undefined, converter));
    this.#guest = { begin: part("begin"), fail: part("fail"), receive: part("receive"), collect: part("collect") };
  }

  static async create(megabytes: number): Promise<Machine> {
    const wasmMemory = new CappedMemory({
      initial: MIN_MEGABYTES * PAGES_PER_MEGABYTE,
      maximum: Math.min(Math.max(megabytes, MIN_MEGABYTES), 2048) * PAGES_PER_MEGABYTE,
    });
    // The variant's types describe its CommonJS build.
    const custom = newVariant(variant as unknown as QuickJSSyncVariant, { wasmModule, wasmMemory });
    const quickJs = await newQuickJSWASMModuleFromVariant(withNativeText(custom, wasmMemory));
    return new Machine(megabytes, wasmMemory, quickJs.newContext());
  }

  load({ kind, source, seconds }: Program): void {
    const context = this.#context;
    this.#seconds = seconds;
    this.#guarded(() => {
      const loaded = context.evalCode(source, UNTRUSTED, { type: kind === "module" ? "module" : "global" });
      if (loaded.error) this.#call("fail", loaded.error);
      else this.#call("begin", context.newString(kind), loaded.value);
    });
  }

  /** Hands the guest one input, and runs until all of it waits. */
  receive(input: Input): void {
    const { runtime } = this.#context;
    this.#guarded(() => {
      const texts = input.map((text = "") => this.#context.newString(text));
      for (const handle of [this.#call("receive", ...texts), ...texts]) handle.dispose();
      do this.#unwrap(runtime.executePendingJobs(JOBS_AT_A_TIME));
      while (runtime.hasPendingJob() && !this.#overLimit());
    });
  }

  collect(): string {
    return this.#guarded(() => this.#collected());
  }

  #collected(): string {
    return this.#call("collect").consume((text) => this.#context.getString(text));
  }

  #overLimit(): boolean {
    this.#late ||= performance.now() > this.#deadline;
    return this.#late || this.#memory.exhausted;
  }

  #call(name: "begin" | "fail" | "receive" | "collect", ...args: QuickJSHandle[]): QuickJSHandle {
    return this.#unwrap(this.#context.callFunction(this.#guest[name], this.#context.undefined, args));
  }

  #unwrap<Value>(result: { value: Value; error?: undefined } | { error: QuickJSHandle }): Value {
    if (!result.error) return result.value;
    const { message = "The sandbox failed.", stack } = this.#context.dump(result.error) ?? {};
    throw new Stopped({ message: String(message), line: lineIn(stack) });
  }

  #guarded<Value>(work: () => Value): Value {
    this.#deadline = performance.now() + this.#seconds * 1000;
    let fault: Fault | undefined;
    try {
      const value = work();
      if (!this.#late && !this.#memory.exhausted) return value;
    } catch (error) {
      // Some of QuickJS's own functions recurse without looking at its stack limit.
      const overflow = error instanceof RangeError && "Stack overflow: the recursion is too deep.";
      fault = error instanceof Stopped ? error.fault : { message: overflow || `The sandbox failed: ${error}` };
    }
    const limit = this.#memory.exhausted
      ? `It ran out of memory: limits.scriptMegabytes is ${this.megabytes}.`
      : this.#late && tooSlow(this.#seconds);
    throw new Stopped({ message: limit || (fault?.message ?? ""), line: fault?.line ?? this.#lastLine() });
  }

  /** Where the code was stopped, if the guest got as far as noting it. */
  #lastLine(): number | undefined {
    try {
      this.#context.runtime.executePendingJobs(JOBS_AT_A_TIME);
      return JSON.parse(this.#collected()).findLast((said: Fault) => said.line)?.line;
    } catch {
      return undefined;
    }
  }
}
