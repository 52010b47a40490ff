import { mkdirSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { hasEnded } from "../../../../protocol/enums.ts";
import { messageOf } from "../../../../protocol/errors.ts";
import type { Agent, Decision, PendingSteer } from "../../../core/session/backend.ts";
import { cancel } from "../../../core/session/cancel.ts";
import type { Session } from "../../../core/session/session.ts";
import type { Action, Entry } from "../../../core/state/entries.ts";
import { narrower } from "../../../core/state/modes.ts";
import type { Task } from "../../../core/state/state.ts";
import { startTask } from "../../../core/task/start-task.ts";
import { steer } from "../../../core/turn/steering.ts";
import { type RemoteAuthority, type RunningTurn, RunningTurns } from "../../../core/turn/turn.ts";
import { withRepoLock } from "../../workspaces/git.ts";
import type { Answer, Ask, Assignment, Ending, Order, Shipment } from "../transport/wire.ts";
import type { Checkouts } from "./checkouts.ts";
import type { Reporter } from "./reporter.ts";
import { Relay, type SessionMap } from "./session-map.ts";

/** An answer that takes longer than this is waiting for a person, and the slot is better used meanwhile. */
const PROMPT_ANSWER_MS = 500;

export interface Workplace {
  name: string;
  sessionMap: SessionMap;
  checkouts: Checkouts;
  /** A job has given its slot back. */
  freed(): void;
}

function recapOf(session: Session, latest: Task): string {
  const tasks = new Set(latest.instance?.turns.map(({ task }) => task) ?? [latest]);
  return [...tasks]
    .map((task) => `${session.promptAt(task.ref)}\n\nYou replied:\n${session.outputOf(task)}`)
    .join("\n\n");
}

/** One lease: a host's turn, run as a task on the worker's engine. */
export class Job implements RemoteAuthority {
  readonly assignment: Assignment;
  /** It holds a slot, or is about to. */
  working = true;
  overBudget: string | undefined;
  readonly #worker: Workplace;
  readonly #reporter: Reporter;
  /** By the host's id: whether it has been given to the turn. */
  readonly #steers = new Map<string, { text: string; given: boolean }>();
  readonly #hostIds = new Map<string, string | undefined>();
  #running: { session: Session; task: Task } | undefined;
  #stopped: Partial<Ending> | undefined;

  constructor(worker: Workplace, assignment: Assignment, reporter: Reporter) {
    this.#worker = worker;
    this.assignment = assignment;
    this.#reporter = reporter;
  }

  /** Resolves once NATS has its ending. */
  async run(): Promise<void> {
    const { conversation, checkout, lease, label } = this.assignment;
    const { checkouts, name } = this.#worker;
    const path = checkouts.pathOf(conversation);
    let ending: Partial<Ending> = {};
    try {
      const request = async (has: string[]) => (await this.#need({ for: "commit", has })).shipment as Shipment;
      // Must not overlap the removal of the conversation's last checkout.
      if (checkout) await withRepoLock(path, () => checkouts.open(path, checkout.commit, request));
      const workdir = checkout && join(path, checkout.folder);
      if (workdir) mkdirSync(workdir, { recursive: true });
      ending = await this.#work(workdir);
      if (checkout) {
        ending.commit = await checkouts.sendBack(path, checkout.commit, lease, label);
        // The commit is on its way, and must arrive even if the rest can't be listed.
        ending.unsent = await checkouts.unsent(path).catch(messageOf);
      }
    } catch (error) {
      ending = this.#stopped ?? { error: `On the worker ${name}: ${messageOf(error)}` };
    }
    this.#rest();
    await this.#reporter.tell({ ...ending, type: "ended" });
  }

  obey(order: Exclude<Order, { type: "start" | "tidy" }>): void {
    if (order.type === "answer") this.#reporter.answer(order.ask, order.answer);
    else if (order.type === "askAgain") this.#reporter.askAgain();
    else if (order.type === "overBudget") this.overBudget = order.reason;
    else if (order.type === "steer") this.#steer([order.steer]);
    else this.stop({ error: "Its host stopped it." });
  }

  stop(ending: { error: string; cutOff?: boolean }): void {
    this.#stopped ??= ending;
    const running = this.#running;
    if (running) cancel(running.session, running.task, ending.error).catch(running.session.background);
    this.#reporter.refuse(ending.error);
  }

  /** The task's own host decides, under the narrower of its mode and this worker's ceiling. */
  async authorize(turn: RunningTurn, action: Action): Promise<Decision> {
    if (turn.mode === "read-only" && action.sandboxed !== "read")
      return { allowed: false, reason: "Not allowed: this task is read-only." };
    const diff = action.diff && turn.redact(action.diff);
    const asking = this.#reporter.ask({ for: "action", action: { ...action, diff }, ceiling: turn.mode });
    let answer = await Promise.race([asking, sleep(PROMPT_ANSWER_MS, undefined)]);
    if (!answer) {
      answer = await turn.whileWaiting(() => {
        this.#rest();
        return asking;
      });
      this.working = !turn.stopped;
    }
    return answer.allowed ? { allowed: true } : { allowed: false, reason: answer.reason ?? "The turn has ended." };
  }

  observe(entry: Entry): void {
    const tell = this.#reporter.tell.bind(this.#reporter);
    if (entry.type === "text") tell({ type: entry.thinking ? "thinking" : "text", text: entry.text });
    else if (entry.type === "notice" && !entry.quietMs) {
      const retry = entry.retry && { reason: entry.retry.reason, ms: Math.max(0, entry.retry.until - entry.at) };
      tell({ type: "notice", text: entry.text, retry });
    } else if (entry.type === "tool") tell({ type: "tool", call: entry.call, name: entry.name, input: entry.input });
    else if (entry.type === "model.call") tell({ type: "model.call", call: entry.call });
    else if (entry.type === "tool.ended") {
      const { call, ok, preview, truncated, diff } = entry;
      // The host marks it as cut only if it is too long again.
      tell({ type: "tool.ended", call, ok, diff, text: truncated ? `${preview}\n[Cut]` : preview });
    } else if (entry.type === "usage") {
      const { input, output, usd, estimated, unpriced } = entry;
      tell({ type: "usage", spent: { input, output, usd, estimated, unpriced } });
    } else if (entry.type === "steer") this.#hostIds.set(entry.id, entry.key?.slice(this.assignment.lease.length));
    else if (entry.type === "receipt" && entry.receipt !== "unread") {
      tell({ type: "receipt", steer: this.#hostIds.get(entry.steer) ?? "", receipt: entry.receipt });
    } else if (entry.type === "turn") queueMicrotask(() => this.#onTurn());
  }

  async #work(workdir: string | undefined): Promise<Partial<Ending>> {
    const { sessionMap, name } = this.#worker;
    const { assignment } = this;
    let session = sessionMap.sessionFor(assignment, workdir);
    const agent = sessionMap.agentFor(session.setup, assignment);
    await this.#obtainApproval(session, agent);
    if (this.#stopped) return { ...this.#stopped };
    // The approval may have taken so long that the engine closed the session as idle.
    if (session.closed) session = sessionMap.sessionFor(assignment, workdir);
    const task = this.#startTask(session, agent);
    this.#running = { session, task };
    sessionMap.record(assignment.conversation, task);
    const { jobs } = session.service(Relay);
    jobs.set(task.id, this);
    this.#reporter.mention({ type: "began" });
    if (assignment.anyAgent && agent.name !== assignment.agent && assignment.conversation === assignment.lease) {
      const text = `${name} has no agent "${assignment.agent}", so its default, "${agent.name}", does this.`;
      void this.#reporter.tell({ type: "notice", text });
    }
    for (const { id } of assignment.steers)
      void this.#reporter.tell({ type: "receipt", steer: id, receipt: "delivered" });
    while (!hasEnded(task) && !session.state.stuck.has(task)) await session.changed(task);
    // Only the task's own host can have its user decide on a cut-off.
    if (!hasEnded(task)) this.stop({ error: task.error ?? "It was cut off.", cutOff: true });
    await session.ended(task);
    jobs.delete(task.id);
    if (task.status !== "completed") return { ...(this.#stopped ?? { error: task.error ?? "It failed." }) };
    return { output: [assignment.earlier, session.outputOf(task)].filter(Boolean).join("\n\n") };
  }

  /** The host has taken the agent to be one that asks before it acts. Of one that doesn't, it must know first. */
  async #obtainApproval({ state }: Session, agent: Agent): Promise<void> {
    const { mode, byModel } = this.assignment;
    if (agent.readOnly || narrower(narrower(mode, state.mode), agent.permissions) === "read-only") return;
    if (!agent.confined && byModel && mode !== "full") {
      const description = `Start "${agent.name}", which Rookery can't hold to a permission mode.`;
      await this.#need({ for: "action", action: { kind: "agent", subject: agent.name, description }, ceiling: "full" });
    }
    if (!agent.mediated) await this.#need({ for: "effects" });
  }

  #startTask(session: Session, agent: Agent): Task {
    const { conversation, mode, model, agentMode, tier, direct, options, prompt, preamble, steers, label } =
      this.assignment;
    const before = this.#worker.sessionMap.latestIn(conversation);
    const handle = agent.stateful ? conversation : undefined;
    // To the host every remote agent has a conversation, so one that keeps none, or changes directory, is told it again.
    const recap = before && (!handle || before.session.id !== session.id) && recapOf(before.session, before.task);
    const started = startTask(session, {
      kind: "node",
      agent,
      handle,
      prompt: [recap, preamble, prompt, ...steers.map(({ text }) => text)].filter(Boolean).join("\n\n"),
      label,
      origin: { depth: direct ? 0 : 1, cap: mode },
      replacesOptions: true,
      options: {
        ...options,
        model,
        effort: tier,
        // Host and worker may have read it from copies of one config.
        systemPrompt: options.systemPrompt?.replace(agent.systemPrompt ?? "", "").trim() || undefined,
        media: this.#saveMedia(session),
      },
    });
    if (handle && started.instance?.agentMode !== agentMode)
      session.append({ type: "instance.set", agent: agent.name, handle, agentMode: agentMode ?? null });
    return started;
  }

  #saveMedia(session: Session): string[] {
    return this.assignment.media.map(({ name, base64 }, i) => {
      const directory = session.recordDir(`media-${this.assignment.lease}-${i}`);
      mkdirSync(directory, { recursive: true });
      writeFileSync(join(directory, basename(name)), base64, "base64");
      return join(directory, basename(name));
    });
  }

  #onTurn(): void {
    const turn = this.#running?.session.service(RunningTurns).byTask.get(this.#running.task);
    if (!turn) return;
    this.#steer([]);
    Promise.resolve(turn.instance ? turn.backend.steerable(turn) : false)
      .then((steerable) => (turn.stopped ? undefined : this.#reporter.mention({ type: "steerable", steerable })))
      .catch(turn.session.background);
  }

  /** One that the turn doesn't take gets no receipt, so the host sends it again as a prompt. */
  #steer(fresh: PendingSteer[]): void {
    const { lease, steers: inPrompt } = this.assignment;
    for (const { id, text } of fresh)
      if (!this.#steers.has(id)) this.#steers.set(id, { text, given: inPrompt.some((each) => each.id === id) });
    const { session, task } = this.#running ?? {};
    if (!session || !task?.instance || !session.service(RunningTurns).byTask.has(task)) return;
    for (const [id, pending] of this.#steers) {
      if (!pending.given)
        steer(session, task.instance.key, pending.text, { key: lease + id }).catch(session.background);
      pending.given = true;
    }
  }

  async #need(ask: Ask): Promise<Answer> {
    const answer = await this.#reporter.ask(ask);
    if (!answer.allowed) throw new Error(answer.reason ?? "The turn has ended.");
    return answer;
  }

  #rest(): void {
    this.working = false;
    this.#worker.freed();
  }
}
