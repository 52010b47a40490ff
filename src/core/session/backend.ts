// The whole contract between the host and a kind of agent.

import type { AgentConfig, Config } from "../../../protocol/config.ts";
import type { Mode, Receipt } from "../../../protocol/enums.ts";
import type { TaskOptions } from "../../../protocol/task-options.ts";
import type { Environment } from "../../config/environment.ts";
import type { Log } from "../../lib/log.ts";
import type { Media } from "../../lib/media.ts";
import type { Processes } from "../../lib/processes.ts";
import type { Action, ModelCall, Spent } from "../state/entries.ts";
import type { Sandbox, SandboxRules } from "../turn/command.ts";
import type { FileScope } from "./paths.ts";

/** `tool` and `pattern` may have wildcards. With no pattern, a rule covers every call. */
export interface ToolRule {
  tool: string;
  pattern?: string;
  effect: "allow" | "ask" | "deny";
}

/** What an agent file can say that a config entry can't. */
export interface FileTraits {
  file?: string;
  /** A call must pass each list. In a list, the last rule that matches counts. */
  rules?: ToolRule[][];
  /** The mode that its tools need. A script's worker gets as much of it as the run has. */
  needs?: Mode;
  isolation?: "worktree";
  /** Model calls in one turn. */
  maxSteps?: number;
  /** A limit in the file that can't be honoured, so the agent doesn't run. */
  refusal?: string;
  /** Where it differs from what the file asks for. */
  notes?: string[];
}

/** An agent's config, with what the host has to know before it loads the backend. */
export type Agent<Kind extends AgentConfig["kind"] = AgentConfig["kind"]> = AgentConfig &
  FileTraits & {
    kind: Kind;
    stateful: boolean;
    /** For an agent type: the agent whose backend, login and concurrency it shares. */
    basedOn?: string;
    /** For an agent type: the mode that it asks for in a workflow whose step names none. */
    requests?: Mode;
    /** It can be held to a permission mode. */
    confined: boolean;
    /** It changes nothing except through `Turn.authorize`, so the journal shows all its side effects. */
    mediated?: boolean;
    /** All that it uses is counted as it works, so every budget can be enforced on it. */
    metered?: boolean;
    /** Why it can't be used now, and how to fix that. */
    unavailable?: string;
  };

/** An agent in a directory, with no conversation yet. */
export interface AgentEnv<Kind extends AgentConfig["kind"] = AgentConfig["kind"]> {
  readonly agent: Agent<Kind>;
  readonly workdir: string;
  readonly mode: Mode;
  readonly config: Config;
  /** The user's environment, secrets included. A child process gets `childEnv` instead. */
  readonly env: Environment;
  readonly processes: Processes;
  readonly log: Log;
  /** For an agent whose own process runs in the sandbox. */
  readonly confinement?: { sandbox: Sandbox | undefined; rules: SandboxRules; records: readonly string[] };
  /** `shared`: for a process that serves several instances, so its ROOKERY_TOKEN stands for none of them. */
  childEnv(pass: readonly string[] | undefined, shared: boolean): Record<string, string>;
}

/** An agent in one conversation. */
export interface InstanceContext<Kind extends AgentConfig["kind"] = AgentConfig["kind"]> extends AgentEnv<Kind> {
  /** Unique in the host, and the same for all turns of an instance. */
  readonly conversation: string;
  /** The model and the agent's own mode, where someone chose one. */
  readonly model: string | undefined;
  readonly agentMode: string | undefined;
  /** The session's effort tier: a mode to take if the agent has one of that name. */
  readonly tier: string | undefined;
  /** After a rewind or a fork: the conversation that this one came from still ends where it did then. */
  readonly branchesFromEnd: boolean;
  /** The backend's own notes on this conversation, oldest first. They are kept in the journal. */
  recall(): unknown[];
  remember(item: unknown, options?: { replace: boolean }): void;
}

export interface PendingSteer {
  id: string;
  text: string;
}

export interface ToolOutput {
  ok: boolean;
  text: string;
  diff?: string;
  /** The files that it changed, as absolute paths. */
  changed?: string[];
  /** Images and PDFs for the model. */
  files?: Media[];
}

/** A tool as one turn has it. */
export interface BoundTool {
  name: string;
  description: string;
  inputSchema: Record<string, unknown>;
  /** Calls that only read, or only delegate, may run side by side. */
  concurrent: boolean;
  /** A call that waits for other work returns once `waitSignal` aborts, and that work goes on. */
  call(input: unknown, waitSignal?: AbortSignal): Promise<ToolOutput>;
}

export type Decision = { allowed: true } | { allowed: false; reason: string; feedback?: string };

/** One prompt, and everything that a backend may do while it answers. */
export interface Turn<Kind extends AgentConfig["kind"] = AgentConfig["kind"]> extends InstanceContext<Kind> {
  readonly taskId: string;
  readonly prompt: string;
  /** Inbox items and the handoff block, to be read before the prompt. */
  readonly preamble: string | undefined;
  /** The same for a turn that runs again after it was cut off, and for no other. */
  readonly promptId: string;
  readonly isHost: boolean;
  /** If it is cut off now, its task goes on by itself. */
  readonly mayContinue: boolean;
  readonly options: TaskOptions;
  readonly signal: AbortSignal;
  readonly fileScope: FileScope;
  readonly recordDir: string;

  text(delta: string): void;
  thinking(delta: string): void;
  toolStarted(call: string, name: string, input: unknown): void;
  toolEnded(call: string, output: ToolOutput): void;
  notice(text: string): void;
  /** Says that the turn waits, for this reason, to try again at `until` (epoch ms). It also gives the notice. */
  retrying(reason: string, until: number): void;
  /** Adds to the turn's usage. Give what is new, never a running total. */
  spent(usage: Spent): void;
  modelCalled(call: ModelCall): void;
  /** Throws if a budget above this turn is used up. */
  checkBudget(): void;
  redact(text: string): string;
  /** Has `cleanup` run, and waited for, before the turn counts as ended. */
  defer(cleanup: () => Promise<void>): void;

  tools(): Promise<BoundTool[]>;
  /** Instances, open work and unread news, for a context that is about to be summarised. */
  contextSummary(): string;
  /** The other task that an earlier prompt belongs to, if it was stopped, given up, or left unanswered. */
  droppedRequest(promptId: string): { id: string; notice: string } | undefined;
  /** The notices of requests dropped since the last completed turn, for an agent that keeps its own conversation. */
  droppedNotices(): string;
  /** The earlier turns in words, for an agent that could not be given them. Unset if the preamble has them. */
  brief(): Promise<string | undefined>;
  /** Applies the mode, asks the user if it says so, and journals the side effect before it is allowed. */
  authorize(action: Action): Promise<Decision>;

  /** Steers that have no receipt yet, oldest first. */
  readonly steers: readonly PendingSteer[];
  onSteer(listener: (steer: PendingSteer) => void): void;
  receipt(steer: PendingSteer, receipt: Exclude<Receipt, "unread">): void;
  /** Closes the turn to steering and says true, unless a steer is pending: then the backend must go on. */
  finish(): boolean;
}

export interface Probe {
  status: "ready" | "attention" | "missing" | "unknown";
  detail: string;
  steerable: boolean;
  model?: string;
}

export interface Menus {
  modes: { id: string; name?: string }[];
  models: { value: string; name?: string }[];
}

export interface Backend<Kind extends AgentConfig["kind"] = AgentConfig["kind"]> {
  /** Returns the reply, or throws. Once `turn.signal` aborts it has `cancelGraceMs` to settle. */
  run(turn: Turn<Kind>): Promise<string>;
  readonly cancelGraceMs: number;
  steerable(instanceContext: InstanceContext<Kind>): boolean | Promise<boolean>;
  /** With `start`, may launch the agent to find out. */
  probe(agentEnv: AgentEnv<Kind>, start: boolean): Promise<Probe>;
  /** Whether a running turn, whose mode has just narrowed from `before`, may go on to do unasked what it now must not. */
  exceedsMode?(turn: Turn<Kind>, before: Mode): boolean;
  menus?(instanceContext: InstanceContext<Kind>): Promise<Menus>;
  /** Frees what is held for a conversation. It may come back later. */
  release?(conversation: string): Promise<void>;
  close?(): Promise<void>;
}

/** Thrown by a backend whose turn was ended by the host for no fault of its own. It is treated like a restart. */
export class CutOff extends Error {}

/** Thrown by a backend whose agent's process died during a turn. */
export class Crashed extends Error {}

/** Thrown by a backend that has given up on a provider that is down. */
export class Outage extends Error {}

/** Thrown by a backend whose provider takes no more requests for a while. */
export class QuotaSpent extends CutOff {
  /** How long, if the provider said. */
  readonly waitMs: number | undefined;
  /** Waiting won't help: someone has to pay. */
  readonly noCredit: boolean;

  constructor(message: string, waitMs?: number, noCredit = false) {
    super(message);
    this.waitMs = waitMs;
    this.noCredit = noCredit;
  }
}
