// The whole contract between the run manager and a way of ordering work.

import type { Budget } from "../../protocol/common.ts";
import type { Mode } from "../../protocol/enums.ts";
import type { TaskOptions } from "../../protocol/task-options.ts";
import type { Session } from "../core/session/session.ts";
import type { NodePlan } from "../core/state/entries.ts";
import type { Run, Work } from "../core/state/state.ts";

export interface WorkerRequest {
  agent: string;
  prompt: string;
  label?: string;
  instance?: string;
  /** No wider than the run's own mode. Left out, it is the run's. */
  permissions?: Mode;
  /** In place of `permissions`: this mode, or the run's if that is narrower. */
  atMost?: Mode;
  /** The user gave this mode to this one node, so it holds even above the run's. */
  granted?: Mode;
  options?: TaskOptions;
}

export type NodeAccess = Pick<WorkerRequest, "permissions" | "atMost" | "granted">;

/** A driver and its input. The definition is stored with the run, so it must be plain JSON. */
export interface RunPlan<Definition = unknown> {
  driver: string;
  definition: Definition;
  label: string;
  /** The nodes known beforehand. Others are added as they are reached. */
  nodes?: NodePlan[];
  source?: string;
  /** What it was started with, in one line. */
  given?: string;
  budget?: Budget;
  concurrency?: number;
}

/**
 * A driver's only way to act. Each effect has a key, is journaled, and happens once: when a run resumes,
 * its driver starts from the top and gets the recorded outcomes back.
 */
export interface RunContext {
  readonly session: Session;
  readonly run: Run;
  /** Aborts when the run is stopped or suspended. */
  readonly signal: AbortSignal;
  /** Resolves with the ended task, whatever its outcome. `request` is called only if it has yet to start. */
  task(node: string, request: () => WorkerRequest): Promise<Work>;
  subRun(node: string, plan: () => RunPlan | Promise<RunPlan>, access?: NodeAccess): Promise<Work>;
  /** Calls a function and stores its JSON result. One that is cut off before it returns is called again. */
  call<Value>(key: string, compute: () => Value | Promise<Value>): Promise<Value>;
  /** Asks the user. The question, and its answer, outlive a restart. */
  ask(key: string, question: string, choices: string[]): Promise<string>;
  addNodes(nodes: NodePlan[]): void;
  /** Ends a node that has no task. */
  mark(node: string, status: "completed" | "skipped" | "failed", error?: string): void;
}

export interface Driver<Definition = never> {
  /** Returns the run's result, or undefined for the outputs of its terminal nodes. A throw fails the run. */
  drive(context: RunContext, definition: Definition): Promise<unknown>;
}
