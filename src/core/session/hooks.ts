// The points at which a feature takes part in the core's work.
import type { SessionRow, Waiting } from "../../../protocol/views.ts";
import type { Home } from "../../../records/home.ts";
import type { Action } from "../state/entries.ts";
import type { Head, Task } from "../state/state.ts";
import type { Sandbox } from "../turn/command.ts";
import type { RunningTurn } from "../turn/turn.ts";
import type { Agent, ToolOutput } from "./backend.ts";
import type { Services } from "./services.ts";
import type { Session } from "./session.ts";

/** A directory outside a session's own that is deleted with it. */
export interface Leftover {
  path: string;
  remove(): Promise<void>;
}

/** A tool of another program, which a flow can call with no model. */
export interface ExternalTool {
  server: string;
  tool: string;
}

export interface ExternalTools {
  /** The tools that `name` may mean, each with the schemas of its arguments. */
  list(
    session: Session,
    name: string,
  ): Promise<{ tools: (ExternalTool & { name: string; takes: Record<string, unknown> })[]; failures: string[] }>;
  /** The action to approve, and the call to make once it is approved. */
  prepare(
    session: Session,
    tool: ExternalTool,
    args: Record<string, unknown>,
  ): { action: Action; call(signal: AbortSignal): Promise<unknown> };
}

/** A slash command that stands for a prompt. */
export interface PromptCommand {
  usage: string;
  summary: string;
  expand(args: string): string;
}

/** Hooks run in the order of the features. One that has nothing to do returns no promise, so that no task waits. */
export interface Hooks {
  /** A session has opened, and none of its work has been resumed yet. */
  beforeRecovery?(session: Session): void;
  /** True keeps the session open, and has the next host open it. */
  hasUnfinished?(session: Session): boolean;
  /** The task has its slot. A rejection fails it. */
  beforeTurn?(session: Session, task: Task, agent: Agent): Promise<void> | undefined;
  /** The turn may change files once this settles: before each such action, or before the prompt if it won't say. */
  beforeWrite?(session: Session, turn: RunningTurn): Promise<void> | undefined;
  /** The backend has let go, and the turn's end is about to be recorded. */
  afterTurn?(session: Session, turn: RunningTurn): Promise<void> | undefined;
  /** A builtin agent is about to use its workspace. */
  beforeTool?(session: Session, task: Task): Promise<void> | undefined;
  /** The conversation up to `head` in words, for an agent that takes it up and knows nothing of it. */
  brief?(session: Session, task: Task, head: Head | undefined): Promise<string | undefined>;
  afterTool?(session: Session, task: Task, output: ToolOutput, notice: (text: string) => void): void;
  /** The task's children have ended, and its own end is about to be recorded. */
  beforeEnd?(session: Session, task: Task): Promise<void> | undefined;
  /** Why a queued task that has its slot hasn't started. */
  waitReason?(task: Task): Waiting | undefined;
  /** What to add when a task's outcome is told in words. */
  outcomeNote?(session: Session, task: Task): string;
  diffFile?(session: Session, task: Task): string | undefined;
  /** Throws the reason to keep a session, which may not be open. */
  beforeDelete?(home: Home, sessionId: string): Promise<void>;
  /** Throws the reason to keep the session, if one of them has something to lose. */
  leftovers?(session: Session): Promise<Leftover[]>;
  afterDelete?(services: Services, sessionIds: readonly string[]): void;
  /** After `gc`: deletes what sessions share, if none that remains needs it. Gives the bytes. */
  prune?(home: Home, remaining: () => SessionRow[], dryRun: boolean): Promise<number>;
  externalTools?: ExternalTools;
  promptCommands?(session: Session): [name: string, command: PromptCommand][];
  /** What confines the commands that agents cause. */
  sandbox?(services: Services): Sandbox | undefined;
}

/** The first answer that a feature gives. */
export function firstHook<T>({ services }: Session, ask: (hooks: Hooks) => T | undefined): T | undefined {
  for (const hooks of services.hooks) {
    const answer = ask(hooks);
    if (answer !== undefined) return answer;
  }
}

/** Runs a hook of each feature in turn. There is a promise only if one of them has work to do. */
export function runHooks(
  all: readonly Hooks[],
  run: (hooks: Hooks) => Promise<void> | undefined,
): Promise<void> | undefined {
  for (const [index, hooks] of all.entries()) {
    const running = run(hooks);
    if (running) return running.then(() => runHooks(all.slice(index + 1), run));
  }
}

export function outcomeNote(session: Session, task: Task): string {
  return session.services.hooks.flatMap((hooks) => hooks.outcomeNote?.(session, task) || []).join("\n");
}
