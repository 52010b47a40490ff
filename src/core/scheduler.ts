import type { Agent } from "./backend.ts";
import { Gate } from "./gates.ts";
import type { Session } from "./session.ts";
import { type Instance, lineage, type Run, type Task } from "./state.ts";

/** The gates of one turn, narrowest first. */
export interface TurnGates {
  /** Delegated tasks line up here first, so that one waiting for a slot leaves the lane free for direct turns. */
  line: Gate[];
  all: Gate[];
  /** The part that a turn gives back while it waits for a child or a person. */
  slots: Gate[];
}

const one = () => 1;

/** Knows which gates each of a session's turns must pass. */
export class Scheduler {
  readonly #session: Session;
  readonly #lanes = new Map<Instance, { line: Gate; lane: Gate }>();
  readonly #runs = new Map<Run, { admission: Gate; share: Gate | undefined }>();
  /** A project's config can set a lower limit than the host's. */
  readonly #share = new Gate(() => this.#session.setup.config.limits.concurrency);

  constructor(session: Session) {
    this.#session = session;
    session.observers.push((_entry, work) => {
      if (work?.is === "run") {
        this.#runs.get(work)?.admission.admit();
        if (work.endedAt !== undefined) this.#runs.delete(work);
      } else if (work?.instance && !work.instance.open.length) {
        this.#lanes.delete(work.instance);
      }
    });
  }

  gatesFor(task: Task, agent: Agent): TurnGates {
    const { line, lane } = task.instance ? this.#laneOf(task.instance) : {};
    const own = lane ? [lane] : [];
    // A person's turns, and the host's, never queue behind a run.
    if (task.facts.depth === 0) return { line: [], all: own, slots: [] };
    const slots: Gate[] = [];
    for (const work of lineage(task.parent)) {
      if (work.is !== "run") continue;
      const { admission, share } = this.#gatesOf(work);
      own.push(admission);
      if (share) slots.push(share);
    }
    if (!agent.pool) slots.push(this.#share);
    slots.push(...this.#session.services.slots.gatesFor(agent));
    return { line: line ? [line] : [], all: [...own, ...slots], slots };
  }

  #laneOf(instance: Instance) {
    const gates = this.#lanes.get(instance) ?? { line: new Gate(one), lane: new Gate(one) };
    this.#lanes.set(instance, gates);
    return gates;
  }

  #gatesOf(run: Run) {
    let gates = this.#runs.get(run);
    if (!gates) {
      const { concurrency } = run.facts;
      gates = {
        admission: new Gate(() => (run.status === "running" ? Infinity : 0)),
        share: concurrency ? new Gate(() => concurrency) : undefined,
      };
      this.#runs.set(run, gates);
    }
    return gates;
  }
}
