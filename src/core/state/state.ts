// What a journal folds into. It holds no prompt or output: a Ref says where in the journal each is.

import type { Budget } from "../../../protocol/common.ts";
import type { Mode, NodeStatus, Receipt, RunStatus, TaskStatus } from "../../../protocol/enums.ts";
import type { TaskOptions } from "../../../protocol/task-options.ts";
import type { Ref } from "../../../records/journal.ts";
import {
  type EntryBodies,
  type ForkOrigin,
  HOST,
  type NodeChanges,
  type NodePlan,
  type Placement,
  type QuestionFacts,
  type RunFacts,
  type Spent,
  type TaskFacts,
  type TurnEnd,
  type Verdict,
  type Worktree,
} from "./entries.ts";
import type { Point } from "./history.ts";

/** What some work has used, its descendants included. A sum that nobody reported stays undefined. */
export interface Tally extends Spent {
  tasks: number;
  ms: number;
  unmetered: number;
}

/** Where a conversation ends: after a turn, or after so many of its entries. Each turn has the head that it follows. */
export interface Head {
  turn?: TurnRecord;
  shown?: number;
  /** Set after a rewind, a fork or a hand-over: how the agent knows what came before. */
  branch?: "carried" | "briefed";
}

export interface Instance {
  key: string;
  agent: string;
  handle: string;
  cap?: Mode;
  agentMode?: string;
  model?: string;
  /** Those of its latest task, which a follow-up inherits from. */
  options?: TaskOptions;
  createdAt: number;
  updatedAt: number;
  turns: TurnRecord[];
  memory: Ref[];
  /** Its tasks that have not ended, oldest first. */
  open: Task[];
  latest?: Task;
  head?: Head;
  /** Its conversation may be other than its own turns, one after another. */
  branched?: boolean;
  /** The point just before each rewind. */
  rewinds?: (Point & { ref: Ref })[];
  /** For a fork, until its change is merged. */
  forkOrigin?: ForkOrigin;
  worktree?: Worktree;
  used: Tally;
}

export interface Steer {
  id: string;
  ref: Ref;
  receipt?: Receipt;
}

/** A point in a conversation: the first `remembered` of `memory`, and the first `shown` of its turn's entries. */
export interface Place {
  /** The instance's own array of that time. It only grows: whatever shortens a conversation makes a new one. */
  memory: Ref[];
  remembered: number;
  shown: number;
}

export interface Checkpoint extends Place, Pick<EntryBodies["checkpoint"], "when" | "files" | "problem"> {
  id: string;
  turn: TurnRecord;
  at: number;
}

export interface TurnRecord {
  id: string;
  task: Task;
  /** Its task may have gone on to another. */
  agent: string;
  follows: Head | undefined;
  /** The base that its worktree had then. */
  base: string | undefined;
  /** A later turn has gone on in the same conversation. */
  continued?: boolean;
  /** Where the conversation stood after it. */
  end?: Place;
  /** The id of its latest tool call. */
  lastCall?: string;
  /** What it was allowed to do, each with the call that asked. */
  effects?: { call: string | undefined; sandboxed: boolean | undefined }[];
  prompt: Ref;
  safe: boolean;
  status: "running" | TurnEnd;
  startedAt: number;
  endedAt?: number;
  /** Its visible entries, from its start to its end. */
  entries: Ref[];
  streamed: boolean;
  /** Where the conversation stood before it. */
  start: Place;
  /** Only a turn that may have written has any. */
  checkpoints?: Checkpoint[];
  spent?: Spent;
  carried?: InboxItem[];
  placed?: Placement;
  /** The tool that is running. */
  step?: string;
  /** How often it asked its provider again. */
  retries?: number;
}

interface WorkState {
  id: string;
  /** The entry that created it. */
  ref: Ref;
  parent: Work | undefined;
  sponsor: Work | undefined;
  /** Children that have not ended. */
  children: Set<Work> | undefined;
  createdAt: number;
  endedAt: number | undefined;
  /** The entry that ended it. These also give the order in which things ended. */
  end: Ref | undefined;
  error: string | undefined;
  cancelling: { reason: string; abandon?: boolean } | undefined;
  used: Tally;
}

export interface Task extends WorkState {
  is: "task";
  facts: TaskFacts;
  status: TaskStatus;
  instance: Instance | undefined;
  /** Only for a task with no instance. */
  head?: Head;
  /** What its next or running turn is asked. */
  prompt: Ref;
  turns: TurnRecord[];
  /** The end of its last completed turn. */
  output: Ref | undefined;
  /** Earlier replies that are part of its output too. */
  earlier: Ref[] | undefined;
  reruns: number;
  hadEffect: boolean;
  /** It may have changed something other than its workspace. */
  actedOutside: boolean;
  /** One for each reply that was reviewed; `turn` counts from 1. */
  verdicts: (Verdict & { turn: number; at: number })[] | undefined;
  exceptions: number;
  steers: Steer[] | undefined;
  worktree?: Worktree;
  /** All that it ever started. */
  started: Work[] | undefined;
}

export interface RunNode {
  is: "node";
  plan: NodePlan;
  run: Run;
  work: Work | undefined;
  /** How it ended, if it had no task. */
  mark: { status: "completed" | "skipped" | "failed"; error?: string } | undefined;
  /** Set once the user has had it done again. */
  changes?: NodeChanges;
  /** Where it was first started, if it has been done again since. */
  firstStart?: Ref;
}

export interface Run extends WorkState {
  is: "run";
  facts: RunFacts;
  status: RunStatus;
  nodes: Map<string, RunNode>;
  /** Its nodes and those of its sub-runs. */
  size: number;
  /** False while it waits for a confirmation, or if that was refused. */
  confirmed: boolean;
  /** The entry that started it, or that last resumed it after it had ended. */
  attemptStart: Ref;
  values: Map<string, Ref>;
  /** Something in it was undone, and it has yet to go on. */
  outdated?: boolean;
  /** This attempt does one node again, and leaves other failures as they are. */
  redoing?: boolean;
  setAside?: Map<string, RunNode>;
  /** Its phase changes and log lines. */
  notes: Ref[];
  phases: Set<string>;
  phase?: string;
  /** What went wrong although it completed. */
  caveat?: string;
}

export type Work = Task | Run;

/** A message in an inbox. Its text is in the entry at `ref`. */
export interface InboxMessage {
  is: "message";
  sponsor: Work | undefined;
  ref: Ref;
  createdAt: number;
}

export interface InboxItem {
  id: string;
  address: string;
  about: Work | Instance | InboxMessage;
  /** The running turn that has it. */
  carrier?: TurnRecord;
  /** A turn that carried it did not complete. */
  repeat?: boolean;
}

export function emptyTally(): Tally {
  return { tasks: 0, ms: 0, unmetered: 0 };
}

export function addSpent(sum: Spent, more: Spent): void {
  for (const unit of ["input", "output", "usd"] as const) {
    const amount = more[unit];
    if (amount !== undefined) sum[unit] = (sum[unit] ?? 0) + amount;
  }
  if (more.estimated) sum.estimated = true;
}

export class State {
  workdir = "";
  title = "";
  mode: Mode = "ask";
  /** The seq of the entry that last narrowed the mode. */
  narrowedAt = 0;
  client: string | undefined;
  budget: Budget | undefined;
  tier: string | undefined;
  accounts: Record<string, string> | undefined;
  createdAt = 0;
  updatedAt = 0;
  readonly used = emptyTally();
  wakeUpsInARow = 0;

  readonly instances = new Map<string, Instance>();
  readonly work = new Map<string, Work>();
  readonly open = new Set<Work>();
  /** Open work that waits for someone's decision. */
  readonly stuck = new Set<Work>();
  readonly turns = new Map<string, TurnRecord>();
  /** Turns of the main conversation: the main agent's, and slash commands. */
  readonly conversation: TurnRecord[] = [];
  readonly keys = new Map<string, Work>();
  readonly steerKeys = new Map<string, { id: string; turn: TurnRecord }>();
  /** What templates can cite, by lower-case id. */
  readonly names = new Map<string, Task | RunNode>();
  readonly inboxes = new Map<string, Map<string, InboxItem>>();
  readonly items = new Map<string, InboxItem>();
  readonly questions = new Map<string, QuestionFacts>();
  /** Answers to keyed questions. */
  readonly answers = new Map<string, Ref>();
  /** What the user allowed for the rest of the session. */
  readonly allowed = new Set<string>();
  /** The notices that belong to no turn, by run. The session's own are under "". */
  readonly notices = new Map<string, Ref[]>();
  /** Each feature's entries, oldest first. */
  readonly features = new Map<string, Ref[]>();
  /** The ids of schedules, campaigns and the like that stay active with no open work. */
  readonly standing = new Set<string>();

  task(id: string): Task | undefined {
    const work = this.work.get(id);
    return work?.is === "task" ? work : undefined;
  }

  run(id: string): Run | undefined {
    const work = this.work.get(id);
    return work?.is === "run" ? work : undefined;
  }
}

export function instanceKey(agent: string, handle: string): string {
  return handle === HOST ? HOST : `${agent}/${handle}`;
}

/** Where a turn's conversation stands now. */
export function placeOf({ task, entries }: Pick<TurnRecord, "task" | "entries">): Place {
  const memory = task.instance?.memory ?? [];
  return { memory, remembered: memory.length, shown: entries.length };
}

/** A piece of work, then its parent, and so on up. */
export function lineage(work: Work | undefined): Work[] {
  const line: Work[] = [];
  for (let each = work; each; each = each.parent) line.push(each);
  return line;
}

/** A piece of work, and all whose budgets it counts against. */
export function payers(work: Work | undefined): Work[] {
  const line: Work[] = [];
  for (let each = work; each; each = each.parent ?? each.sponsor) line.push(each);
  return line;
}

/** The inbox of whoever asked for this work, or for the run that it is in. */
export function starterOf(work: Work): string | undefined {
  return lineage(work).find(({ facts }) => facts.replyTo)?.facts.replyTo;
}

export function openTree(work: Work): Work[] {
  return [work, ...[...(work.children ?? [])].flatMap(openTree)];
}

export function inMainConversation(task: Task): boolean {
  return task.facts.handle === HOST || task.facts.kind === "command";
}

/** How a person or a model refers to a task's agent. */
export function speakerOf({ facts }: Task): string {
  return facts.handle === HOST ? "host" : facts.handle ? instanceKey(facts.agent, facts.handle) : facts.agent;
}

const NODE_WORDS: Partial<Record<TaskStatus | RunStatus, NodeStatus>> = {
  queued: "pending",
  paused: "running",
  stopped: "cancelled",
};

export function asNodeStatus(status: TaskStatus | RunStatus): NodeStatus {
  return NODE_WORDS[status] ?? (status as NodeStatus);
}

export function nodeStatus(node: RunNode): NodeStatus {
  // A driver can refuse what a completed task gave.
  if (node.mark?.status === "failed") return "failed";
  if (node.work) return asNodeStatus(node.work.status);
  if (node.mark) return node.mark.status;
  if (node.run.endedAt === undefined) return "pending";
  return node.run.status === "stopped" ? "cancelled" : "skipped";
}
