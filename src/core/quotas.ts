import type { Agent, QuotaSpent } from "./backend.ts";
import { isUnconfined } from "./delegation.ts";
import { modeOf, narrower } from "./permissions.ts";
import { findAgent } from "./services.ts";
import type { Session } from "./session.ts";
import { instanceKey, type Task, type TurnRecord } from "./state.ts";
import { commonTools } from "./tool-names.ts";

/** When the provider doesn't say. Asking again costs nothing while the quota is spent. */
const USUAL_PAUSE_MS = 15 * 60_000;
const SHORTEST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 6 * 3600_000;

/** Agents that run on one row share its quota. */
const loginOf = ({ basedOn, name }: Agent) => basedOn ?? name;

/** A reviewer that goes to a fallback is still a reviewer, and still read-only. Only its model stays behind. */
function keptOf(from: Agent, { facts }: Task) {
  const { options = {} } = facts;
  const ceiling = from.readOnly ? "read-only" : from.permissions;
  const systemPrompt = [from.systemPrompt, options.systemPrompt].filter(Boolean).join("\n\n") || undefined;
  return {
    cap: ceiling ? narrower(ceiling, facts.cap) : facts.cap,
    tools: commonTools([facts.tools, from.kind === "builtin" ? from.tools : undefined]),
    options: { ...options, model: undefined, systemPrompt, mcps: options.mcps ?? from.mcps },
  };
}

interface Pause {
  timer: NodeJS.Timeout;
  waiting: Set<Task>;
}

/** Holds back the delegated work of agents whose quota is spent, or moves it to their fallback. */
export class Quotas {
  readonly #session: Session;
  readonly #paused = new Map<string, Pause>();

  constructor(session: Session) {
    this.#session = session;
    session.observers.push((entry) => {
      // A person's turn is never held back, and one that works shows that the quota is back.
      if (!this.#paused.size || entry.type !== "turn.ended" || entry.status !== "completed") return;
      const facts = session.state.turns.get(entry.turn)?.task.facts;
      const agent = facts?.depth === 0 && findAgent(session.setup, facts.agent);
      if (agent) this.resume(agent);
    });
    session.onClose(() => {
      for (const { timer } of this.#paused.values()) clearTimeout(timer);
    });
  }

  /** Takes note of a turn that the quota ended. If it did nothing, its task just waits with the others. */
  spent(turn: TurnRecord, agent: Agent, error: string, { waitMs = USUAL_PAUSE_MS }: QuotaSpent): void {
    const session = this.#session;
    if (turn.status !== "interrupted") return;
    if (!this.#usedTools(turn)) session.append({ type: "task.status", task: turn.task.id, status: "queued" });
    if (this.#paused.has(loginOf(agent))) return;
    const pauseMs = Math.min(Math.max(waitMs, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS);
    this.#paused.set(loginOf(agent), { timer: setTimeout(() => this.resume(agent), pauseMs), waiting: new Set() });
    const moves = agent.fallback ? ` Tasks that haven't started go to "${agent.fallback}" where they can.` : "";
    const text = `The quota of "${agent.name}" is spent, so its work waits ${Math.ceil(pauseMs / 60_000)} min, or for \`rookery agents resume ${agent.name}\`.${moves} ${error}`;
    session.append({ type: "notice", text });
  }

  holdsBack(task: Task, agent: Agent): boolean {
    return task.facts.depth > 0 && !agent.pool && this.#paused.has(loginOf(agent));
  }

  /** Resolves once the task may have somewhere to run. */
  async wait(task: Task, agent: Agent): Promise<void> {
    const pause = this.#paused.get(loginOf(agent));
    if (!pause || this.#move(task, agent)) return;
    pause.waiting.add(task);
    await this.#session.changed(task);
  }

  resume(agent: Agent): boolean {
    const name = loginOf(agent);
    const pause = this.#paused.get(name);
    clearTimeout(pause?.timer);
    for (const task of pause?.waiting ?? []) this.#session.signal(task);
    return this.#paused.delete(name);
  }

  #usedTools(turn: TurnRecord): boolean {
    return turn.entries.some((ref) => this.#session.read(ref).type === "tool");
  }

  /** Only a task with no conversation to lose can go elsewhere. */
  #isMovable(task: Task): boolean {
    const { instance, parent, facts } = task;
    if (task.turns.some((turn) => turn.status === "completed" || this.#usedTools(turn))) return false;
    if (parent?.is === "run" && parent.nodes.get(facts.node ?? "")?.plan.lane) return false;
    return !instance || (instance.open.length === 1 && instance.turns.length === task.turns.length);
  }

  #move(task: Task, from: Agent): boolean {
    const session = this.#session;
    const { state } = session;
    const to = findAgent(session.setup, from.fallback ?? "");
    if (!to || to.unavailable || to.enabled === false || this.#paused.has(loginOf(to)) || !this.#isMovable(task))
      return false;
    const kept = keptOf(from, task);
    const escapesMode = isUnconfined(to) && modeOf({ ...task.facts, ...kept }, state.mode) !== "full";
    if (escapesMode) return false;
    const { handle: before = task.id } = task.facts;
    const handle = state.instances.has(instanceKey(to.name, before)) ? task.id : before;
    session.append({
      type: "task.moved",
      task: task.id,
      agent: to.name,
      handle: to.stateful ? handle : undefined,
      ...kept,
    });
    return true;
  }
}
