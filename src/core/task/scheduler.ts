import { FairSemaphore, type Permit } from "../../lib/semaphore.ts";
import type { Agent } from "../session/backend.ts";
import type { Session } from "../session/session.ts";
import { slotUnder } from "../session/slots.ts";
import { type Instance, lineage, type Run, type Task, type Work } from "../state/state.ts";

/** The semaphores of one turn, narrowest first. */
export interface TurnSemaphores {
  /** Delegated tasks queue here first, so that one waiting for a slot leaves the lane free for direct turns. */
  queue: readonly FairSemaphore[];
  all: readonly FairSemaphore[];
  /** The part that a turn gives back while it waits for a child or a person. */
  slots: readonly FairSemaphore[];
}

const newLane = () =>
  new FairSemaphore(
    () => 1,
    () => ({ reason: "lane" }),
  );
const NO_SEMAPHORES: TurnSemaphores = { queue: [], all: [], slots: [] };

/** Knows which semaphores each of a session's turns must pass. */
export class Scheduler {
  /** Of each task that is queued or in a turn. */
  readonly permits = new Map<Task, Permit>();
  readonly #session: Session;
  readonly #lanes = new Map<Instance, { queue: FairSemaphore; lane: FairSemaphore }>();
  readonly #runs = new Map<Run, { admission: FairSemaphore; share: FairSemaphore | undefined }>();
  /** A project's config can set a lower limit than the host's. */
  readonly #share = new FairSemaphore(
    () => this.#session.setup.config.limits.concurrency,
    slotUnder("limits.concurrency"),
  );
  /** A run's tasks come one after another, and most have the same semaphores. */
  #latest: { parent: Work | undefined; agent: Agent; semaphores: TurnSemaphores } | undefined;

  constructor(session: Session) {
    this.#session = session;
    session.observers.push((_entry, work) => {
      if (work?.is === "run") {
        this.#latest = undefined;
        this.#runs.get(work)?.admission.admit();
        if (work.endedAt !== undefined) this.#runs.delete(work);
      } else if (work?.instance && !work.instance.open.length) {
        this.#lanes.delete(work.instance);
      }
    });
  }

  semaphoresFor(task: Task, agent: Agent): TurnSemaphores {
    // A person's turns, and the main agent's, never queue behind a run.
    const shared = task.facts.depth === 0 ? NO_SEMAPHORES : this.#sharedSemaphores(task.parent, agent);
    if (!task.instance) return shared;
    const { queue, lane } = this.#laneOf(task.instance);
    return { queue: shared === NO_SEMAPHORES ? [] : [queue], all: [lane, ...shared.all], slots: shared.slots };
  }

  #sharedSemaphores(parent: Work | undefined, agent: Agent): TurnSemaphores {
    const latest = this.#latest;
    if (latest && latest.parent === parent && latest.agent === agent) return latest.semaphores;
    const runs = lineage(parent).flatMap((work) => (work.is === "run" ? this.#semaphoresOf(work) : []));
    const slots = runs.flatMap(({ share }) => share ?? []);
    if (!agent.pool) slots.push(this.#share);
    slots.push(...this.#session.services.slots.semaphoresFor(agent));
    const semaphores = { queue: [], all: [...runs.map(({ admission }) => admission), ...slots], slots };
    this.#latest = { parent, agent, semaphores };
    return semaphores;
  }

  #laneOf(instance: Instance) {
    return this.#lanes.getOrInsertComputed(instance, () => ({ queue: newLane(), lane: newLane() }));
  }

  #semaphoresOf(run: Run) {
    const { concurrency } = run.facts;
    return this.#runs.getOrInsertComputed(run, () => ({
      admission: new FairSemaphore(
        () => (run.status === "running" ? Infinity : 0),
        () => ({ reason: "pause", detail: run.id }),
      ),
      share: concurrency ? new FairSemaphore(() => concurrency, slotUnder("its run's concurrency")) : undefined,
    }));
  }
}
