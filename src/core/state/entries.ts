// The journal's vocabulary. This is a stored format: add to it, but never change what a field means.

import type { Budget } from "../../../protocol/common.ts";
import type { ApprovalChoice, Mode, Receipt, RunStatus } from "../../../protocol/enums.ts";
import type { RunNote } from "../../../protocol/progress.ts";
import { HOST_HANDLE } from "../../../protocol/target.ts";
import type { TaskOptions } from "../../../protocol/task-options.ts";
import type { Change } from "../../lib/git.ts";

/** The main agent's handle, key and inbox address. */
export const HOST = HOST_HANDLE;
/** The inbox that wakes nobody. Its items go with the user's next turn to the main agent. */
export const HANDOFF = "@handoff";

export interface Access {
  /** The widest mode allowed. Without it, the work follows its session's mode. */
  cap?: Mode;
  /** The user gave `cap`, so it holds even above the session's mode. The fold makes it false once it is revoked. */
  granted?: boolean;
  /** An ancestor had no tool but these. */
  tools?: string[];
}

/** Where a task or a run stands in the tree. */
export interface Origin extends Access {
  /** The task or run that can't end before this does, and whose cancel reaches it. */
  parent?: string;
  /** For work with no parent: the main agent's turn whose budget and mode it follows from. */
  sponsor?: string;
  /** The inbox that gets the outcome: an instance's key, a task's id, or HANDOFF. */
  replyTo?: string;
  depth: number;
  budget?: Budget;
  /** Asking again under the same key gives the same work back. */
  key?: string;
  /** The name that its run, or later templates, know it by. */
  node?: string;
}

/** What the worktree `id` held at one time, as a change from the user's own files. */
export interface Contribution {
  id: string;
  from: string;
  to: string;
}

export interface Worktree {
  /** The task that it was made for. */
  id: string;
  repository: string;
  path: string;
  /** The session's directory, as it lies in the worktree. */
  workdir: string;
  branch: string;
  /** The `from` that it was made with. */
  from?: string;
  /** Its commands get this as `PORT`. */
  port?: number;
  base: string;
  head: string;
  /** Only an `open` one can be merged. Another starts again, from HEAD, for a follow-up. */
  state: "open" | "unchanged" | "merged" | "discarded";
  /** The task that it last started for. */
  startedBy?: string;
  /** The changes that it took in from other worktrees, and the commit that it stood on before. */
  takes?: Contribution[];
  origin?: string;
  files: string[];
  stat?: string;
  /** Names the change that was last shown. */
  snapshot?: string;
  /** Why it could not be committed or removed. */
  problem?: string;
}

/** A workspace's files at one moment: the tracked ones, and the untracked ones that git doesn't ignore. */
export interface Files {
  /** The top level of the session's checkout. */
  repository: string;
  /** The top level of the workspace: the same, or a worktree. */
  root: string;
  tree: string;
  /** Untracked paths that were there, and are not in the tree: large files, and repositories of their own. */
  omitted?: string[];
}

/** Where a fork's worktree starts: with these files, which count as its change against `base` if there is one. */
export interface ForkOrigin {
  files: Files;
  base?: string;
}

export interface Branching {
  agent: string;
  handle: string;
  /** The memory goes along, with `item` added. Otherwise the agent starts afresh, and gets a brief. */
  carries: boolean;
  item?: unknown;
}

export interface Verdict {
  verdict: "accomplished" | "not_accomplished" | "unverified";
  /** What is lacking, or why it couldn't be checked. */
  missing?: string;
  /** It failed its schema. */
  malformed?: boolean;
}

export interface TaskFacts extends Origin {
  id: string;
  /** `chat`: a person's turn. `wake`: an inbox's. `command`: a slash command. `node`: a run's task. */
  kind: "chat" | "wake" | "command" | "spawn" | "node";
  agent: string;
  handle?: string;
  label: string;
  options?: TaskOptions;
}

export interface NodePlan {
  id: string;
  agent: string;
  label?: string;
  dependsOn?: string[];
  phase?: string;
  /** Its output is for the driver, and no part of the run's result. */
  internal?: boolean;
  /** The key of the instance that it was told to use. */
  lane?: string;
}

/** What the user put in the place of a node's own. */
export interface NodeChanges {
  prompt?: string;
  /** The records that the prompt may name. */
  readable?: string[];
  agent?: string;
}

/** What one run lets go of, so that it is done again. The lists hold node ids. */
export interface Undo {
  run: string;
  redo?: { node: string; changes: NodeChanges };
  reset?: string[];
  removed?: string[];
  /** Out of the run until its driver adds them again, and then back with their outcomes. */
  setAside?: string[];
  /** Keys of stored values. */
  values?: string[];
}

export interface RunFacts extends Origin {
  id: string;
  driver: string;
  label: string;
  attempt: number;
  /** What it was started with, in one line. */
  given?: string;
  /** The workflow file that it was made from. */
  source?: string;
  /** The most tasks at a time. */
  concurrency?: number;
  /** The user is asked this before anything runs. */
  confirm?: string;
  /** Its nodes' ids are names in the session, which later templates can cite. */
  sharesNames?: boolean;
  /** The run that was ended to make way for this one. */
  replans?: string;
}

export interface Action {
  kind: "edit" | "shell" | "network" | "tool" | "agent";
  /** The path, command, address or name that is asked about. */
  subject: string;
  description: string;
  diff?: string;
  /** Outside the workdir, or somewhere that changes what runs later. Only `full` does this unasked. */
  guarded?: boolean;
  /** A command that runs in the sandbox, and whether it may write the workspace there. */
  sandboxed?: "read" | "write";
  /** The commands or paths that rules are tried on, if `subject` is not simply one. */
  targets?: string[];
}

export interface QuestionFacts {
  id: string;
  /** The task or run that asks, or the session for an MCP client. */
  work: string;
  turn?: string;
  /** A keyed question belongs to a run and outlives a restart. Any other ends with its turn. */
  key?: string;
  action?: Action;
  question?: string;
  choices?: string[];
}

export interface Answer {
  choice?: ApprovalChoice;
  text?: string;
  expired?: boolean;
}

export interface Spent {
  input?: number;
  output?: number;
  usd?: number;
  /** Some of it was worked out from the length of the text, since it wasn't reported. */
  estimated?: boolean;
  /** A model whose reply had no price. */
  unpriced?: string;
}

/** One request to a model's API. Its usage is counted by a `usage` entry, and only told here. */
export interface ModelCall extends Spent {
  provider: string;
  model: string;
  ms: number;
  cacheRead?: number;
  cacheWrite?: number;
  finish?: string;
  /** The HTTP status, or else the kind of error. */
  failed?: string;
  /** How many characters it had streamed when it failed. They are no part of the turn. */
  retracts?: { text: number; thinking: number };
}

/** An inbox item other than a task's outcome, such as a wake-up or a report. */
export interface Message {
  /** The inbox, as for `replyTo`. */
  to: string;
  /** The host's own words. With `path`, it is all that a handoff block shows. */
  headline: string;
  text: string;
  path?: string;
  /** The turn whose mode and budget hold for the wake-up. */
  sponsor?: string;
}

/** Where a remote turn is, and how many of the worker's reports on it are in the journal. */
export interface Placement {
  worker: string;
  name: string;
  lease: string;
  seen: number;
}

/** A running turn's wait before it asks its provider again. */
export interface Retry {
  reason: string;
  /** Epoch ms. */
  until: number;
}

export type TurnEnd = "completed" | "failed" | "cancelled" | "interrupted";

export interface EntryBodies {
  session: {
    workdir?: string;
    title?: string;
    mode?: Mode;
    budget?: Budget;
    tier?: string | null;
    /** The program that the session belongs to, if it is not the user's own. */
    client?: string;
    /** The ids of grants that the user takes back. */
    revoke?: string[];
    /** Fingerprints of the model keys and addresses in its client's environment. */
    accounts?: Record<string, string>;
  };
  instance: { agent: string; handle: string; cap?: Mode; options?: TaskOptions };
  "instance.set": { agent: string; handle: string; agentMode?: string | null; model?: string | null };
  "instance.forgot": { agent: string; handle: string };
  /** `files` is the workspace just before, and `changes` what the rewind does to it. */
  "instance.rewound": Branching & { id: string; checkpoint: string; files?: Files; changes: Change[] };
  /** A new instance, from a checkpoint of the instance `source` or else from its present. */
  "instance.forked": Branching & {
    source: string;
    checkpoint?: string;
    settings: { cap?: Mode; model?: string; agentMode?: string; options?: TaskOptions; forkOrigin?: ForkOrigin };
  };
  /** A backend's own note about a conversation: a model message, a vendor's session id. */
  memory: { instance: string; item: unknown; replace?: boolean };

  task: { facts: TaskFacts; prompt: string };
  /** `queued` asks for another turn, with a new `prompt` or else the last one. */
  "task.status": {
    task: string;
    status: "queued" | "interrupted" | "exception";
    prompt?: string;
    error?: string;
    /** The host decided this by itself after a cut-off. */
    rerun?: boolean;
    /** The next reply adds to the last, and doesn't replace it. */
    adds?: boolean;
  };
  verdict: { task: string } & Verdict;
  /** A task goes to another agent. The other fields carry over its former agent's limits and role. */
  "task.moved": {
    task: string;
    agent: string;
    handle?: string;
    options: TaskOptions;
    /** Set if there is a conversation so far: whether its memory goes along, or else a brief. */
    carries?: boolean;
  } & Pick<Access, "cap" | "tools">;
  /** The worktree that a task works in, as it now stands. */
  worktree: { task: string; tree: Worktree };
  "task.ended": { task: string; status: "completed" | "failed" | "cancelled"; error?: string };
  cancel: { work: string; reason: string; abandon?: boolean };

  /**
   * `safe`: the turn can change nothing without an `effect` entry being synced first.
   * `sandboxed`: the same holds for all but its workspace.
   */
  turn: { id: string; task: string; safe: boolean; sandboxed?: boolean; preamble?: string; carries?: string[] };
  /** From here on the turn outlives the host: the next one rejoins it. */
  "turn.placed": { turn: string; placed: Placement };
  /** `cuts` holds each streamed delta's seq and length in turn, so that a replay can start between two. */
  text: { turn: string; text: string; thinking?: boolean; cuts: number[] };
  tool: { turn: string; call: string; name: string; input: unknown };
  /** `rest` is what follows the preview. */
  "tool.ended": {
    turn: string;
    call: string;
    ok: boolean;
    preview: string;
    rest?: string;
    truncated: boolean;
    diff?: string;
  };
  /** `sandboxed`: it changes nothing but the task's workspace. */
  effect: { turn: string; sandboxed?: boolean };
  /** A step says how far the conversation was when its files were read. `problem` says why there are none. */
  checkpoint: {
    turn: string;
    when: "before" | "step" | "after";
    remembered?: number;
    shown?: number;
    files?: Files;
    problem?: string;
  };
  usage: { turn: string } & Spent;
  "model.call": { turn: string; call: ModelCall };
  carried: { turn: string; item: string };
  steer: { id: string; turn: string; text: string; key?: string };
  receipt: { steer: string; turn: string; receipt: Receipt };
  "turn.ended": { turn: string; status: TurnEnd; output?: string; error?: string; workedMs?: number };
  notice: {
    text: string;
    turn?: string;
    task?: string;
    run?: string;
    quietMs?: number;
    needsUser?: boolean;
    retry?: Retry;
  };

  question: { facts: QuestionFacts };
  answer: { question: string; kind: "approval" | "clarify" } & Answer;

  run: { facts: RunFacts; definition: unknown; nodes: NodePlan[] };
  /** `again` clears the nodes that didn't complete, so that the driver does them anew. */
  "run.status": {
    run: string;
    status: Exclude<RunStatus, "completed" | "failed" | "stopped">;
    again?: boolean;
    /** Its budget from now on. */
    budget?: Budget;
    /** For a redo: in this run, and in those inside it that lead to the node. */
    undo?: Undo[];
  };
  /** A driver found that something which was set aside is out of date. */
  "run.undone": Undo;
  "run.nodes": { run: string; nodes: NodePlan[] };
  /** A node that ends without a task. */
  "run.node": { run: string; node: string; status: "completed" | "skipped" | "failed"; error?: string };
  /** The result of a function that a driver called. */
  "run.value": { run: string; key: string; value: unknown };
  "run.note": { run: string; note: RunNote };
  "run.ended": { run: string; status: "completed" | "failed" | "stopped"; result?: unknown; error?: string };

  /** A change to something that a feature above the core keeps, and folds by itself: a campaign, a schedule. */
  feature: {
    feature: string;
    id: string;
    change: unknown;
    /** Whether it keeps its session open and the host running, from this entry on. */
    standing?: boolean;
    /** Part of the entry, so that no crash can fall between a change and the news of it. */
    message?: Message;
    /** The user is notified of this. */
    alert?: { event: string; text: string };
  };
}

export type EntryType = keyof EntryBodies;
export type Body = { [Type in EntryType]: { type: Type } & EntryBodies[Type] }[EntryType];
export type Entry = Body & { seq: number; at: number };
export type EntryOf<Type extends EntryType> = Extract<Entry, { type: Type }>;

/** Entries are this far apart, so that each event of one entry has a seq of its own. */
export const SEQ_STEP = 4;
