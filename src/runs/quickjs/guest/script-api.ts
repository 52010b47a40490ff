// Runs inside QuickJS: the globals of a workflow script. What a script can observe depends only on
// how it was started and on the outcomes delivered so far, so a replay takes the same path.
import { CALL_NAMES, type Delivery, LOCATE, lineIn, type ScriptStart, UNTRUSTED } from "../messages.ts";
import { faultOf, isFatal, note, say, sayCall } from "./outbox.ts";

type Stage = (previous: unknown, item: unknown, index: number) => unknown;
type CallName = (typeof CALL_NAMES)[number];

/** mulberry32 */
function seededRandom(seed: number): () => number {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

function dateOn(now: () => number): DateConstructor {
  const Real = Date;
  Real.now = now;
  Real.prototype.constructor = new Proxy(Real, {
    construct: (_, given, target) => Reflect.construct(Real, given.length ? given : [now()], target),
    apply: () => new Real(now()).toString(),
  });
  return Real.prototype.constructor as DateConstructor;
}

const kindOf = (value: unknown) => (value === null ? "null" : value instanceof Promise ? "a promise" : typeof value);

const fatalRefusals = new Set<unknown>();

function dropped(error: unknown): null {
  if (isFatal(error) || fatalRefusals.has(error)) throw error;
  say({ type: "dropped", ...faultOf(error) });
  return null;
}

/** Sets the globals, and returns the way to hand in outcomes. */
export function installScriptApi(start: ScriptStart): (delivery: Delivery) => void {
  const waiting = new Map<number, { resolve(value: unknown): void; reject(error: Error): void; line?: number }>();
  const used = { input: 0, output: 0 };
  let { now } = start;
  let calls = 0;
  let phase: string | undefined;

  /** `line` is kept, so that a refusal which comes later has the line of the call. */
  function call(name: CallName, first: unknown, second: unknown, line = lineIn(new Error().stack)): Promise<unknown> {
    const args = second === undefined ? [first] : [first, second];
    const id = ++calls;
    if (id > start.maxCalls) {
      const message = `The script made over ${start.maxCalls} calls, far more than limits.tasksPerRun allows.`;
      if (id === start.maxCalls + 1) say({ type: "threw", message, line });
      return new Promise(() => {});
    }
    sayCall(id, name, args, phase);
    return new Promise((resolve, reject) => waiting.set(id, { resolve, reject, line }));
  }

  function checkList(name: string, list: unknown): asserts list is unknown[] {
    if (!Array.isArray(list)) throw new TypeError(`${name}() takes an array, and got ${kindOf(list)}.`);
    if (list.length <= start.fanOut) return;
    throw new RangeError(`${name}() got ${list.length} items: limits.fanOut is ${start.fanOut}.`);
  }

  function checkFunctions(list: unknown[], wanted: string): void {
    const wrong = list.findIndex((each) => typeof each !== "function");
    if (wrong >= 0) throw new TypeError(`${wanted}, and got ${kindOf(list[wrong])}.`);
  }

  async function through(stages: Stage[], item: unknown, index: number): Promise<unknown> {
    try {
      let value = item;
      for (let i = 0; i < stages.length; i++) value = await (stages[i] as Stage)(value, item, index);
      return value;
    } catch (error) {
      return dropped(error);
    }
  }

  const names = new Map<unknown, CallName>();
  for (const name of CALL_NAMES) {
    const global = (first: unknown, second: unknown) => call(name, first, second);
    names.set(global, name);
    Object.assign(globalThis, { [name]: global });
  }
  Math.random = seededRandom(start.seed);
  Object.assign(globalThis, {
    Date: dateOn(() => now),
    args: start.args,
    [LOCATE](line: number, callee: unknown) {
      // The script may have a function of its own by that name.
      const name = names.get(callee);
      return name ? (first: unknown, second: unknown) => call(name, first, second, line) : callee;
    },
    parallel(thunks: unknown) {
      checkList("parallel", thunks);
      checkFunctions(thunks, "parallel() takes functions, such as () => agent(…)");
      return Promise.all(thunks.map((thunk) => through([() => (thunk as () => unknown)()], undefined, 0)));
    },
    pipeline(items: unknown, ...stages: Stage[]) {
      checkList("pipeline", items);
      checkFunctions(stages, "pipeline() takes its stages as functions");
      return Promise.all(items.map((item, index) => through(stages, item, index)));
    },
    phase(title: unknown) {
      phase = String(title).slice(0, 200);
      note("phase", phase);
    },
    log: (...values: unknown[]) => note("log", ...values),
    budget: Object.freeze({
      total: start.tokens,
      spent: () => used.output,
      // The cap counts input too, so what is left for output is less than total - spent().
      remaining: () => Math.max(0, (start.tokens ?? Infinity) - used.input - used.output),
    }),
  });

  return ({ id, value, error, fatal, at = 0, input = 0, output = 0 }) => {
    const caller = waiting.get(id);
    waiting.delete(id);
    now = Math.max(now, at);
    used.input += input;
    used.output += output;
    if (error === undefined) return caller?.resolve(value);
    const refusal = Object.assign(new Error(error), { stack: `${UNTRUSTED}:${caller?.line}` });
    if (fatal) fatalRefusals.add(refusal);
    caller?.reject(refusal);
  };
}
