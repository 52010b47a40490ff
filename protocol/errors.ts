import { cut } from "./format/text.ts";

export const ERROR_CODES = {
  parse_error: -32700,
  invalid_request: -32600,
  method_not_found: -32601,
  invalid_params: -32602,
  internal_error: -32603,
  session_not_found: -32001,
  turn_in_progress: -32003,
  model_not_available: -32008,
  config_validation_error: -32011,
  subscription_capacity_exceeded: -32016,
  not_found: -32040,
  forbidden: -32041,
  limit_exceeded: -32042,
  storage_error: -32043,
  disconnected: -32044,
  turn_failed: -32099,
  turn_cancelled: -32099,
} as const;

export type ErrorName = keyof typeof ERROR_CODES;

/** A refusal meant for the caller. `message` is for people; `kind` and `code` are for programs. */
export class RookeryError extends Error {
  readonly kind: ErrorName;
  readonly code: number;
  readonly data: { detail: string };
  /** The causes one by one, where there are several. */
  problems: readonly string[];

  constructor(kind: ErrorName, detail: string) {
    super(detail);
    this.name = "RookeryError";
    this.kind = kind;
    this.code = ERROR_CODES[kind];
    this.data = { detail };
    this.problems = [detail];
  }
}

export function messageOf(error: unknown): string {
  if (error instanceof Error) return error.message;
  return typeof error === "string" ? error : JSON.stringify(error);
}

const MAX_PROBLEMS_SHOWN = 50;
const MAX_WORD = 500;

const shortened = (word: string) => (word.length > MAX_WORD ? `${cut(word, MAX_WORD)}…` : word);

/** A message that searches many names for a near one is given as a function, and only made if it will be shown. */
export type Wording = string | (() => string);

export function worded(message: Wording, problemsSoFar: number): string {
  return typeof message === "string" ? message : problemsSoFar < MAX_PROBLEMS_SHOWN ? message() : "";
}

/** One error for all problems, so that the caller can fix them in one go. */
export function refusal(kind: ErrorName, problems: readonly string[]): RookeryError {
  // A problem often quotes the input, which can be of any length.
  const shown = problems.slice(0, MAX_PROBLEMS_SHOWN).map((problem) => problem.replace(/\S+/g, shortened));
  if (problems.length === 1) return new RookeryError(kind, shown.join(""));
  const lines = shown.map((problem) => `- ${problem}`);
  if (problems.length > lines.length) lines.push(`- and ${problems.length - lines.length} more`);
  const error = new RookeryError(kind, `${problems.length} problems:\n${lines.join("\n")}`);
  return Object.assign(error, { problems: shown });
}

export function overLimit(name: string, value: number, what: string): RookeryError {
  return new RookeryError("limit_exceeded", `${what}: limits.${name} is ${value}. Raise it in config.json.`);
}
