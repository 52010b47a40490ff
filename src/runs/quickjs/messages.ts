// What passes between the host, a sandbox's thread, and the guest code inside QuickJS.

/** The name that untrusted code has in QuickJS's stack traces. */
export const UNTRUSTED = "<untrusted>";

export interface Program {
  /** A `module` has a default export to call. A `script` is an expression that gives an async function. */
  kind: "module" | "script";
  source: string;
  seconds: number;
  megabytes: number;
}

/** JSON, and its `value` apart if that is plain text, which QuickJS would be slow to parse. */
export type Input = [json: string, value?: string];

/** A script's `NAME(…)` on line N is run as `LOCATE(N, NAME)(…)`. That is much cheaper than a stack trace. */
export const LOCATE = "__rookeryAt";
export const CALL_NAMES = ["agent", "workflow", "changes", "runCheck", "compareAttempts"] as const;

/** Each input is handed to the guest in turn, once all that the one before set going has run. */
export interface ToThread {
  program?: Program;
  inputs: Input[];
}

export interface Fault {
  message: string;
  line?: number;
}

export type FromThread = { output: string } | { fault: Fault };

export interface ScriptStart {
  args: unknown;
  seed: number;
  now: number;
  tokens: number | null;
  fanOut: number;
  maxCalls: number;
}

/** The outcome of a script's call. It moves the script's clock and its budget on. */
export interface Delivery {
  id: number;
  value?: unknown;
  error?: string;
  /** The error goes through `parallel` and `pipeline`. */
  fatal?: boolean;
  at?: number;
  input?: number;
  output?: number;
}

export type Said =
  | { type: "returned"; value?: unknown }
  | ({ type: "threw" } & Fault)
  | { type: "call"; id: number; name: (typeof CALL_NAMES)[number]; args: unknown[]; phase?: string }
  | { type: "phase" | "log" | "warning"; text: string }
  | ({ type: "dropped" } & Fault);

export function lineIn(stack: unknown): number | undefined {
  const [, line] = new RegExp(`${UNTRUSTED}:(\\d+)`).exec(String(stack)) ?? [];
  return line ? Number(line) : undefined;
}

export function located(file: string, { message, line }: Fault): string {
  return `${file}${line ? `:${line}` : ""}: ${message}`;
}

export function tooSlow(seconds: number): string {
  return `It computed for too long without waiting for anything: limits.scriptSeconds is ${seconds}. Is a loop endless?`;
}
