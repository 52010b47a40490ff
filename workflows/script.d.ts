// The globals of a workflow script. To have an editor use them, start the script with
// /// <reference path="…/node_modules/rookery/workflows/script.d.ts" />

/** The type of `export const meta`, which must be a plain literal. */
interface WorkflowMeta {
  name: string;
  description?: string;
  /** Shown before they are reached. */
  phases?: (string | { title: string })[];
  /**
   * A JSON Schema for each argument, with `required: true` where it must be given. Defaults are filled in,
   * and any other name is refused. Text typed after the workflow's name goes to the first.
   */
  args?: Record<string, Record<string, unknown>>;
}

interface AgentOptions {
  /** Its name in the progress view, and the source of its handle. */
  label?: string;
  /** In place of the last `phase()`. Use it inside `pipeline`, where stages overlap. */
  phase?: string;
  /** A JSON Schema for the reply. A worker that misses it is told why, twice at most. */
  schema?: Record<string, unknown>;
  /** The reply is any JSON value. */
  json?: boolean;
  /** PROVIDER/MODEL, an alias, a role or a roster agent. The `workflow` role if left out. */
  model?: string;
  effort?: "low" | "medium" | "high";
  /** A roster agent, of any vendor. */
  agent?: string;
  /** explorer, reviewer, planner, verifier, writer, builder (which may write), or one of the user's. */
  agentType?: string;
  /** Read, Grep, Glob, Edit, Write, Bash, WebFetch. Without it the worker can only read. */
  allowedTools?: string[];
  /** The only files and folders that a builtin worker's Edit and Write may change. */
  writes?: string[];
  systemPrompt?: string;
  /** Of work, not of waiting. 10 minutes if left out. */
  timeoutMs?: number;
  maxToolCalls?: number;
  /** Calls with the same id go on with one conversation, in turn. */
  conversationId?: string;
  /** Works in a git worktree and branch of its own, which the user merges. */
  isolation?: "worktree";
}

/** What the run was started with. */
// biome-ignore lint/suspicious/noExplicitAny: any JSON
declare const args: any;

/** One worker, which sees only `prompt`. Null if it failed. Throws on misuse, at a cap, or when the budget is spent. */
// biome-ignore lint/suspicious/noExplicitAny: the schema decides
declare function agent<Value = any>(
  prompt: string,
  options: AgentOptions & ({ schema: Record<string, unknown> } | { json: true }),
): Promise<Value | null>;
declare function agent(prompt: string, options?: AgentOptions): Promise<string | null>;

/** Runs all at once, and waits for all. Results are in order; one that throws gives null. */
declare function parallel<Value>(thunks: (() => Value | Promise<Value>)[]): Promise<(Value | null)[]>;

/**
 * Takes each item through the stages without waiting for other items. The first stage's `previous` is the item.
 * A throw makes that item null and skips its later stages. A null from a failed worker does not.
 */
// biome-ignore-start lint/suspicious/noExplicitAny: each stage decides
declare function pipeline<Item>(
  items: Item[],
  ...stages: ((previous: any, item: Item, index: number) => unknown)[]
): Promise<any[]>;
// biome-ignore-end lint/suspicious/noExplicitAny: each stage decides

/** Workers that start from here on are counted under this title. */
declare function phase(title: string): void;
declare function log(...values: unknown[]): void;
declare const console: Record<"log" | "info" | "debug" | "warn" | "error", (...values: unknown[]) => void>;

/** The token budget, as of the last outcome that the script has had. */
declare const budget: {
  /** Null without one. */
  readonly total: number | null;
  /** Output tokens. */
  spent(): number;
  /** What is left once input is paid for too. Infinity without a budget. */
  remaining(): number;
};

/** A saved workflow of any format, within this run's limits. Throws if it fails. */
declare function workflow<Value = unknown>(which: string | { scriptPath: string }, args?: unknown): Promise<Value>;

/** The files that differ from the merge base with `base` (the main branch if left out), uncommitted ones too. */
declare function changes(options?: { base?: string }): Promise<{
  base: string;
  /** The commit to compare with. */
  since: string;
  files: { path: string; status: "added" | "changed" | "deleted" | "untracked" }[];
}>;

/**
 * Runs a shell command that is safe to repeat, such as the tests, with no model in between. It needs the same
 * leave as Bash. `output` is the end of what it printed, if it failed.
 */
declare function runCheck(command: string): Promise<{ ok: boolean; output: string }>;

/**
 * Takes this run's finished workers that have a worktree as rival attempts, and runs `check` (or else the config's
 * `mergeCheck`) in each. The user can then compare them in the panel, and keep one. `diff` is cut at 20,000 characters.
 */
declare function compareAttempts(check?: string): Promise<{
  command?: string;
  attempts: {
    task_id: string;
    label: string;
    error?: string;
    /** Left out if it changed nothing. */
    stat?: string;
    diff: string;
    check?: { ok: boolean; output: string };
    duration_ms: number;
    usage: {
      input_tokens?: number;
      output_tokens?: number;
      cost_usd?: number;
      estimated?: boolean;
      unmetered_turns: number;
    };
  }[];
}>;
