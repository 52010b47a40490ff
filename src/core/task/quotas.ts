import type { Waiting } from "../../../protocol/views.ts";
import { timeText, waitingText } from "../../../protocol/waiting.ts";
import type { Alarm } from "../../lib/timers.ts";
import type { Agent, QuotaSpent } from "../session/backend.ts";
import { FeatureStore } from "../session/feature-store.ts";
import { findAgent, type Services } from "../session/services.ts";
import type { Session } from "../session/session.ts";
import type { Task, TurnRecord } from "../state/state.ts";
import { RunningTurns } from "../turn/turn.ts";
import { mayContinue } from "./continuing.ts";
import { handOver, obstacleTo } from "./hand-over.ts";

/** When the provider doesn't say. Asking again costs nothing while the quota is spent. */
const USUAL_PAUSE_MS = 15 * 60_000;
const MIN_PAUSE_MS = 1000;
const MAX_PAUSE_MS = 6 * 3600_000;

/** Agent types share the quota of the agent that they run on. */
const loginOf = ({ basedOn, name }: Agent) => basedOn ?? name;

interface Pause {
  alarm: Alarm;
  waiting: Set<Task>;
  why: Waiting & { detail: string; until: number };
}

/** A pause as the journal keeps it. `endsAt` is when the provider is asked again. */
type StoredPause = Pick<Pause, "why"> & { endsAt: number };

/** By login: the refusal of each that had no credit, until a turn of it works. A host's sessions share these. */
const unpaid = new WeakMap<Services, Map<string, string>>();

/** Holds back the delegated work of agents whose quota is spent, or moves it to their fallback. */
export class Quotas {
  readonly #session: Session;
  readonly #paused = new Map<string, Pause>();
  readonly #stored: FeatureStore<StoredPause, StoredPause | null>;
  readonly #unpaid: Map<string, string>;

  constructor(session: Session) {
    this.#session = session;
    this.#unpaid = unpaid.getOrInsertComputed(session.services, () => new Map());
    this.#stored = new FeatureStore(session, "quota", (_before, pause) => pause ?? undefined);
    for (const [login, pause] of this.#stored.things)
      if (pause.endsAt > session.services.now()) this.#pause(login, pause);
    session.observers.push((entry) => {
      if (entry.type !== "turn.ended" || entry.status !== "completed") return;
      if (!this.#paused.size && !this.#unpaid.size) return;
      const facts = session.state.turns.get(entry.turn)?.task.facts;
      const agent = facts && facts.kind !== "command" && findAgent(session.setup, facts.agent);
      if (!agent) return;
      this.#unpaid.delete(loginOf(agent));
      // A person's turn is never held back, and one that works shows that the quota is back.
      if (facts.depth === 0) this.resume(agent);
    });
    session.onClose(() => {
      for (const { alarm } of this.#paused.values()) alarm.set(undefined);
    });
  }

  /** Why an agent's provider takes none of its work, as far as this host has seen. */
  static problemOf(services: Services, sessions: readonly Session[], agent: Agent): string | undefined {
    const login = loginOf(agent);
    const pause = sessions.map((session) => session.service(Quotas).#paused.get(login)).find(Boolean);
    return pause ? `Its work is ${waitingText(pause.why)}` : unpaid.get(services)?.get(login);
  }

  /** Takes note of a turn that the quota ended. A task that can go on by itself just waits with the others. */
  spent(turn: TurnRecord, agent: Agent, error: string, { waitMs, noCredit }: QuotaSpent): void {
    const session = this.#session;
    if (noCredit) {
      this.#outOfCredit(turn.task, agent, error);
      return;
    }
    if (turn.status !== "interrupted") return;
    if (this.#usedTools(turn)) this.failOver(turn.task, agent, error);
    if (turn.task.status !== "queued" && (mayContinue(turn.task) || !this.#usedTools(turn)))
      session.append({ type: "task.status", task: turn.task.id, status: "queued" });
    if (this.#paused.has(loginOf(agent))) return;
    const now = session.services.now();
    const pauseMs = Math.max(waitMs ?? USUAL_PAUSE_MS, MIN_PAUSE_MS);
    const until = Math.round(now + pauseMs);
    const pause: StoredPause = {
      why: { reason: "quota", detail: error, until },
      endsAt: now + Math.min(pauseMs, MAX_PAUSE_MS),
    };
    this.#pause(loginOf(agent), pause);
    this.#stored.record(loginOf(agent), pause);
    const moves = agent.fallback ? ` Its tasks go to "${agent.fallback}" where they can.` : "";
    const when = waitMs === undefined ? "is tried again at" : "waits until it resets at";
    const text = `The quota of "${agent.name}" is spent, so its work ${when} ${timeText(until)}. \`rookery agents resume ${agent.name}\` ends the wait.${moves} ${error}`;
    session.append({ type: "notice", text });
  }

  /** What a queued task waits for, if its agent is paused. */
  waitingOf({ facts }: Task): Waiting | undefined {
    if (!this.#paused.size || !facts.depth || facts.options?.pool) return undefined;
    const agent = findAgent(this.#session.setup, facts.agent);
    return agent && this.#paused.get(loginOf(agent))?.why;
  }

  holdsBack(task: Task, agent: Agent): boolean {
    return task.facts.depth > 0 && !agent.pool && this.#paused.has(loginOf(agent));
  }

  /** Resolves once the task may have somewhere to run. */
  async wait(task: Task, agent: Agent): Promise<void> {
    const pause = this.#paused.get(loginOf(agent));
    if (!pause || this.#move(task, agent, pause.why.detail)) return;
    pause.waiting.add(task);
    // Not at once: a worker relays a task's notices only after it has started the task.
    if (this.#session.service(RunningTurns).remoteAuthority) queueMicrotask(() => this.#tellHost(task, pause));
    await this.#session.changed(task);
  }

  resume(agent: Agent): boolean {
    return this.#resume(loginOf(agent));
  }

  #pause(login: string, { why, endsAt }: StoredPause): void {
    const alarm = this.#session.services.timers.alarm(() => this.#resume(login));
    alarm.set(endsAt);
    this.#paused.set(login, { alarm, waiting: new Set(), why });
  }

  #resume(login: string): boolean {
    const pause = this.#paused.get(login);
    if (!pause) return false;
    pause.alarm.set(undefined);
    for (const task of pause.waiting) this.#session.signal(task);
    // Not at once: an observer may be the caller, and the others have yet to hear its entry.
    Promise.resolve()
      .then(() => this.#paused.has(login) || this.#stored.record(login, null))
      .catch(this.#session.background);
    return this.#paused.delete(login);
  }

  /** Waiting brings no credit, so the task fails as it stands, unless a fallback takes it. */
  #outOfCredit(task: Task, agent: Agent, error: string): void {
    this.#unpaid.set(loginOf(agent), `Its last request failed. ${error}`);
    this.failOver(task, agent, error);
  }

  /** Gives a task whose provider has just stopped it to the fallback, if there is one that can take it. */
  failOver(task: Task, agent: Agent, error: string): void {
    if (task.facts.depth > 0 && !task.cancelling && this.#move(task, agent, error))
      this.#session.append({ type: "task.status", task: task.id, status: "queued" });
  }

  /** Whether a task does nothing but wait for its agent's quota. */
  holds(task: Task): boolean {
    return Boolean(this.waitingOf(task)) && this.#paused.values().some(({ waiting }) => waiting.has(task));
  }

  /** On a worker: the task's host still sees a running turn, so it is told why nothing happens. */
  #tellHost(task: Task, { why }: Pause): void {
    const retry = { reason: why.detail, until: why.until };
    if (!this.#session.closed) this.#session.append({ type: "notice", task: task.id, text: waitingText(why), retry });
  }

  #usedTools(turn: TurnRecord): boolean {
    return turn.entries.some((ref) => this.#session.read(ref).type === "tool");
  }

  /** Other tasks that are queued on its instance, or named to follow it there, would miss its part. */
  #sharesInstance({ instance, parent, facts }: Task): boolean {
    if (parent?.is === "run" && parent.nodes.get(facts.node ?? "")?.plan.lane) return true;
    return instance !== undefined && instance.open.length > 1;
  }

  #move(task: Task, from: Agent, reason: string): boolean {
    const session = this.#session;
    const to = findAgent(session.setup, from.fallback ?? "");
    if (!to || to.unavailable || to.enabled === false || this.#paused.has(loginOf(to))) return false;
    // Fallbacks can form a ring.
    const hasFailed = task.turns.some(({ agent, status }) => agent === to.name && status === "failed");
    if (hasFailed || this.#sharesInstance(task) || obstacleTo(session, task, from, to)) return false;
    handOver(session, task, from, to, reason);
    return true;
  }
}
