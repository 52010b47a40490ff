import type { Mode, Receipt } from "../../../protocol/enums.ts";
import { cut } from "../../../protocol/format/text.ts";
import { redact } from "../../config/environment.ts";
import { shortDiff } from "../../lib/diff.ts";
import type { FairSemaphore, Permit } from "../../lib/semaphore.ts";
import { Stopwatch } from "../../lib/stopwatch.ts";
import { contextSummary } from "../inbox/handoff.ts";
import { evaluatePolicy, isInsideSandbox } from "../rules/policy.ts";
import type { Agent, Backend, BoundTool, Decision, PendingSteer, ToolOutput, Turn } from "../session/backend.ts";
import { firstHook, runHooks } from "../session/hooks.ts";
import { type FileScope, recordsOf, sessionScope } from "../session/paths.ts";
import { askUser, Questions } from "../session/questions.ts";
import { RecordWriter } from "../session/record-writer.ts";
import type { Session } from "../session/session.ts";
import { checkBudgets, checkPrices } from "../state/budgets.ts";
import { type Action, type Body, HOST, type ModelCall, type Retry, type Spent } from "../state/entries.ts";
import { lineOf, needsBrief } from "../state/history.ts";
import { narrower } from "../state/modes.ts";
import type { Task, TurnRecord, Work } from "../state/state.ts";
import { mayContinue } from "../task/continuing.ts";
import { droppedNotice } from "./dropped-requests.ts";
import { SessionInstanceContext } from "./instance-context.ts";
import { outcomeOfError, outcomeOfReply, steersOwed, type TurnOutcome } from "./outcome.ts";
import { TextStream } from "./redacting-stream.ts";
import { TimeBudgets } from "./time-budgets.ts";

const MAX_PREVIEW = 4000;

export interface TurnStart {
  record: TurnRecord;
  agent: Agent;
  backend: Backend;
  preamble: string | undefined;
  permit: Permit;
  slots: readonly FairSemaphore[];
}

/** On a worker: the host whose turn it is. It has the say that mode, user and budgets have here. */
export interface RemoteAuthority {
  readonly overBudget: string | undefined;
  authorize(turn: RunningTurn, action: Action): Promise<Decision>;
}

/** A session's running turns, and the way from each to its tools. */
export class RunningTurns {
  readonly byTask = new Map<Task, RunningTurn>();
  toolsFor: (turn: RunningTurn) => Promise<BoundTool[]> = async () => [];
  remoteAuthority: ((turn: RunningTurn) => RemoteAuthority | undefined) | undefined;

  on(instanceKey: string, session: Session): RunningTurn | undefined {
    const task = session.state.instances.get(instanceKey)?.turns.at(-1)?.task;
    return task && this.byTask.get(task);
  }
}

/** A turn while it runs: all that its backend reports goes from here into the journal. */
export class RunningTurn extends SessionInstanceContext implements Turn {
  readonly task: Task;
  readonly record: TurnRecord;
  readonly backend: Backend;
  readonly preamble: string | undefined;
  steers: PendingSteer[] = [];
  openToSteers = true;
  readonly cleanups: (() => Promise<void>)[] = [];
  /** The work that its tools wait for. */
  awaited: Work[] = [];
  /** Epoch ms of its last sign of life; undefined while it waits. */
  quietSince: number | undefined;
  /** Its latest wait to try again, unless it has shown life since. */
  retry: Retry | undefined;
  readonly #start: TurnStart;
  #controller: AbortController | undefined;
  #stopped: TurnOutcome | undefined;
  #settle: ((outcome: TurnOutcome) => void) | undefined;
  #over = false;
  #grace: NodeJS.Timeout | undefined;
  #clock: Stopwatch | undefined;
  #waits = 0;
  #textStream: TextStream | undefined;
  #onSteer: ((steer: PendingSteer) => void) | undefined;

  constructor(session: Session, start: TurnStart) {
    const { task } = start.record;
    super(session, start.agent, task.instance, task.facts);
    this.task = task;
    this.record = start.record;
    this.backend = start.backend;
    this.preamble = start.preamble;
    this.#start = start;
    this.quietSince = start.record.startedAt;
    if (task.steers) this.steers = steersOwed(session, start.record);
  }

  get taskId(): string {
    return this.task.id;
  }

  get prompt(): string {
    return this.session.promptAt(this.record.prompt);
  }

  get promptId(): string {
    return `${this.task.id}@${this.record.prompt}`;
  }

  get mayContinue(): boolean {
    return mayContinue(this.task);
  }

  get isHost(): boolean {
    return this.task.facts.handle === HOST;
  }

  get options() {
    return this.task.facts.options ?? {};
  }

  override get workdir(): string {
    return this.task.worktree?.workdir ?? super.workdir;
  }

  override get model(): string | undefined {
    return this.task.facts.options?.model ?? super.model;
  }

  override get tier(): string | undefined {
    return this.task.facts.options?.effort ?? super.tier;
  }

  override get config() {
    const toolCalls = this.task.facts.options?.maxToolCalls;
    return toolCalls ? { ...super.config, limits: { ...super.config.limits, toolCalls } } : super.config;
  }

  /** Made on first use: it costs more than the rest of an instant task. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#stopped) this.#controller.abort(new Error(this.#stopped.error));
    return this.#controller.signal;
  }

  get recordDir(): string {
    return this.session.service(RecordWriter).pathOf(this.task);
  }

  get fileScope(): FileScope {
    return { ...sessionScope(this.session, recordsOf(this.session, this.task)), workdir: this.workdir };
  }

  /** Runs the backend, and gives up on it if it outstays its grace after a stop. */
  run(): Promise<TurnOutcome> {
    if (this.#stopped) return Promise.resolve(this.#stopped);
    const limit = this.task.facts.options?.timeout ?? this.agent.timeout ?? Infinity;
    if (this.task.facts.kind !== "command") {
      const fail = (error: string) => this.stop({ status: "failed", error });
      this.#clock = new Stopwatch(limit, fail);
      this.session.service(TimeBudgets).watch(this.record, this.#clock, fail);
      if (this.#stopped) return Promise.resolve(this.#stopped);
    }
    return new Promise((resolve) => {
      this.#settle = resolve;
      const settle = (outcome: () => TurnOutcome) => {
        this.#findSecrets();
        resolve(this.#stopped ?? outcome());
      };
      this.backend.run(this).then(
        (output) => settle(() => outcomeOfReply(this.session, this.task, output)),
        (error) => settle(() => outcomeOfError(this.session, this.task, error)),
      );
    });
  }

  stop(outcome: TurnOutcome): void {
    if (this.#stopped || this.#over) return;
    this.#stopped = outcome;
    this.openToSteers = false;
    this.#controller?.abort(new Error(outcome.error));
    this.#start.permit.withdraw();
    this.#dropQuestions();
    for (const work of this.awaited) this.session.signal(work);
    this.#grace = setTimeout(() => this.#settle?.(outcome), this.backend.cancelGraceMs);
  }

  /** From here on, whatever a straggling backend reports is dropped. */
  end(): void {
    this.#textStream?.release();
    this.#over = true;
    this.openToSteers = false;
    this.#clock?.pause();
    clearTimeout(this.#grace);
    this.#dropQuestions();
    for (const work of this.awaited) this.session.signal(work);
  }

  defer(cleanup: () => Promise<void>): void {
    this.cleanups.push(cleanup);
  }

  get workedMs(): number {
    return Math.ceil(this.#clock?.workedMs ?? 0);
  }

  get stopped(): boolean {
    return this.#over || this.#stopped !== undefined;
  }

  text(delta: string): void {
    this.#stream(false, delta);
  }

  thinking(delta: string): void {
    this.#stream(true, delta);
  }

  toolStarted(call: string, name: string, input: unknown): void {
    this.#report({
      type: "tool",
      turn: this.record.id,
      call,
      name: this.redact(name),
      input: JSON.parse(this.redact(JSON.stringify(input ?? {}))),
    });
  }

  toolEnded(call: string, output: ToolOutput): void {
    const { ok, text, diff } = output;
    for (const hooks of this.session.services.hooks)
      hooks.afterTool?.(this.session, this.task, output, (notice) => this.notice(notice));
    const whole = this.redact(text);
    const preview = cut(whole, MAX_PREVIEW);
    this.#report({
      type: "tool.ended",
      turn: this.record.id,
      call,
      ok,
      preview,
      rest: whole.slice(preview.length) || undefined,
      truncated: text.length > MAX_PREVIEW,
      diff: diff && shortDiff(this.redact(diff)),
    });
  }

  notice(text: string): void {
    this.#report({ type: "notice", turn: this.record.id, text: this.redact(text) });
  }

  retrying(reason: string, until: number): void {
    const retry = { reason: this.redact(reason), until: Math.round(until) };
    const seconds = Math.max(0, until - this.session.services.now()) / 1000;
    const text = `${retry.reason.trimEnd().replace(/(?<![.!?])$/, ".")} Trying again in ${seconds.toFixed(1)} s.`;
    this.#report({ type: "notice", turn: this.record.id, text, retry });
    this.retry = retry;
    // Silence that was announced is no stall.
    this.quietSince &&= until;
  }

  spent(usage: Spent): void {
    this.#report({ type: "usage", turn: this.record.id, ...usage });
  }

  modelCalled(call: ModelCall): void {
    this.#report({ type: "model.call", turn: this.record.id, call });
  }

  override remember(item: unknown, options?: { replace: boolean }): void {
    if (!this.#over && !this.session.closed) super.remember(item, options);
  }

  checkBudget(): void {
    const overBudget = this.session.service(RunningTurns).remoteAuthority?.(this)?.overBudget;
    if (overBudget) throw new Error(overBudget);
    checkBudgets(this.session.state, this.task);
    checkPrices(this.session.state, this.task, this.config);
  }

  redact(text: string): string {
    this.#findSecrets();
    return redact(text, this.session.setup.secrets);
  }

  tools(): Promise<BoundTool[]> {
    return this.session.service(RunningTurns).toolsFor(this);
  }

  contextSummary(): string {
    return this.isHost ? contextSummary(this.session) : "";
  }

  droppedRequest(promptId: string) {
    const task = this.session.state.task(promptId.slice(0, promptId.lastIndexOf("@")));
    const notice = task && droppedNotice(task, this.task);
    return notice ? { id: task.id, notice } : undefined;
  }

  droppedNotices(): string {
    const since: TurnRecord[] = [];
    for (const { turn } of lineOf(this.record.follows)) {
      if (!turn || turn.status === "completed") break;
      since.unshift(turn);
    }
    // A turn that failed may never have reached the agent.
    const tasks = new Set(since.filter(({ status }) => status !== "failed").map(({ task }) => task));
    return [...tasks].flatMap((task) => droppedNotice(task, this.task) ?? []).join("\n");
  }

  async brief(): Promise<string | undefined> {
    const { session, task, record } = this;
    if (needsBrief(record.follows)) return undefined;
    return firstHook(session, (hooks) => hooks.brief?.(session, task, record.follows));
  }

  async authorize(action: Action, ceiling?: Mode): Promise<Decision> {
    const { session } = this;
    const mode = narrower(this.mode, ceiling);
    const decided = await session.service(RunningTurns).remoteAuthority?.(this)?.authorize(this, action);
    if (decided && !decided.allowed) return decided;
    const ruling = decided ? "allow" : evaluatePolicy(session, action, mode, this.fileScope);
    if (typeof ruling === "object") return { allowed: false, reason: ruling.denied };
    if (ruling === "ask" && !this.stopped) {
      const refusal = await this.whileWaiting(() => askUser(session, this.record, action));
      if (refusal) return refusal;
    }
    if (action.kind !== "agent" && action.kind !== "network" && mode !== "read-only") await this.beforeWrite();
    // Starting an agent is no side effect of this task: a rerun gets the same child back.
    if (action.kind !== "agent" && action.sandboxed !== "read")
      this.#report({ type: "effect", turn: this.record.id, sandboxed: isInsideSandbox(action) || undefined });
    await session.journal.synced();
    return this.stopped ? { allowed: false, reason: "The turn has ended." } : { allowed: true };
  }

  /** To be awaited before anything that may change the workspace. */
  beforeWrite(): Promise<void> | undefined {
    if (this.stopped) return undefined;
    return runHooks(this.session.services.hooks, (hooks) => hooks.beforeWrite?.(this.session, this));
  }

  /** Gives up the slot, and stops the clock, until `wait` is over. */
  async whileWaiting<T>(wait: () => Promise<T>): Promise<T> {
    const { permit, slots } = this.#start;
    if (this.#waits++ === 0) {
      this.#clock?.pause();
      this.quietSince = undefined;
      permit.leave(slots);
    }
    try {
      return await wait();
    } finally {
      if (--this.#waits === 0 && !this.stopped) {
        // A group of its own, so that work under way needn't wait for its run's whole backlog.
        permit.group = this.task.id;
        await permit.enter(slots);
        if (this.#waits === 0 && !this.stopped) this.#clock?.resume();
        this.session.service(TimeBudgets).check();
        this.#alive();
      }
    }
  }

  /** Takes a steer that is already in the journal. */
  addSteer(steer: PendingSteer, stored: Promise<void>): void {
    this.steers = [...this.steers, steer];
    for (const work of this.awaited) this.session.signal(work);
    stored.then(() => !this.stopped && this.steers.includes(steer) && this.#onSteer?.(steer), this.session.background);
  }

  onSteer(listener: (steer: PendingSteer) => void): void {
    this.#onSteer = listener;
  }

  receipt(steer: PendingSteer, receipt: Receipt): void {
    this.steers = this.steers.filter((pending) => pending !== steer);
    this.#report({ type: "receipt", steer: steer.id, turn: this.record.id, receipt });
  }

  finish(): boolean {
    if (!this.steers.length) this.openToSteers = false;
    return !this.openToSteers;
  }

  /** An external agent's own tools may just have made a file of secrets. */
  #findSecrets(): void {
    if (this.agent.kind === "acp" || this.agent.kind === "cli") this.session.secrets.scan(this.workdir);
  }

  #alive(): void {
    this.retry = undefined;
    if (!this.#waits) this.quietSince = this.session.services.now();
  }

  #stream(thinking: boolean, delta: string): void {
    if (this.#over) return;
    this.#alive();
    // A command reports no tool calls, so each piece of its output may follow one.
    if (this.agent.kind === "cli") this.#findSecrets();
    this.#textStream ??= new TextStream(this.session, this.record.id);
    this.#textStream.add(thinking, delta);
  }

  #report(body: Body): void {
    if (this.#over || this.session.closed) return;
    this.#alive();
    this.#textStream?.release();
    this.session.append(body);
  }

  #dropQuestions(): void {
    if (this.#waits && !this.session.closed)
      this.session.service(Questions).expire(({ turn }) => turn === this.record.id);
  }
}
