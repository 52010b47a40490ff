// Runs inside QuickJS. All that the guest has to tell the host waits here until the thread collects it.
import { type Fault, lineIn, type Said } from "../messages.ts";

const MAX_LINE = 2000;
const MAX_ERROR = 16_000;
const MAX_LINES = 5000;
const OUTSIDE =
  /^(?:'(?:require|process|fetch|Buffer|XMLHttpRequest|WebSocket|Deno|Bun|std|os|fs|__dirname|__filename|set(?:Timeout|Interval|Immediate))' is not defined|could not load module)/;

const { stringify } = JSON;
let outbox: string[] = [];
let lines = 0;

/** Turned into JSON at once, so that later changes to a value don't reach the host. */
export function say(said: Said): void {
  outbox.push(stringify(said));
}

/** As `say`. A script makes thousands of these, and QuickJS is slow to turn each key of an object into JSON. */
export function sayCall(id: number, name: string, args: unknown[], phase: string | undefined): void {
  const inPhase = phase === undefined ? "" : `,"phase":${stringify(phase)}`;
  outbox.push(`{"type":"call","id":${id},"name":"${name}","args":${stringify(args)}${inPhase}}`);
}

export function collect(): string {
  const all = `[${outbox.join(",")}]`;
  outbox = [];
  return all;
}

function show(value: unknown): string {
  if (typeof value !== "object" || value instanceof Error) return String(value);
  try {
    return stringify(value);
  } catch {
    return String(value);
  }
}

export function note(type: "phase" | "log" | "warning", ...values: unknown[]): void {
  if (++lines <= MAX_LINES) say({ type, text: values.map(show).join(" ").slice(0, MAX_LINE) });
  else if (lines === MAX_LINES + 1) say({ type: "warning", text: `Lines past ${MAX_LINES} are left out.` });
}

const reachesOutside = (error: unknown) => error instanceof ReferenceError && OUTSIDE.test(error.message);

/** An error that no item of a fan-out may swallow: a reach outside, or QuickJS running out of stack or memory. */
export function isFatal(error: unknown): boolean {
  return reachesOutside(error) || (error instanceof Error && error.name === "InternalError");
}

export function faultOf(error: unknown): Fault {
  if (!(error instanceof Error)) return { message: show(error).slice(0, MAX_ERROR) };
  const message = reachesOutside(error)
    ? `${error.message}. The sandbox has no files, network, process, timers or imports.`
    : error.message === "stack overflow"
      ? "Stack overflow: the recursion is too deep."
      : `${error.name === "Error" ? "" : `${error.name}: `}${error.message}`;
  return { message: message.slice(0, MAX_ERROR), line: lineIn(error.stack) };
}

const writes =
  (type: "log" | "warning") =>
  (...values: unknown[]) =>
    note(type, ...values);

export const guestConsole = {
  log: writes("log"),
  info: writes("log"),
  debug: writes("log"),
  warn: writes("warning"),
  error: writes("warning"),
};
