import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import type { FiringView, ScheduleView } from "../../../protocol/methods/schedules.ts";
import { redact } from "../../config/environment.ts";
import { FeatureStore } from "../../core/session/feature-store.ts";
import { findAgent } from "../../core/session/services.ts";
import type { Session } from "../../core/session/session.ts";
import { modeOf } from "../../core/state/modes.ts";
import { instanceKey } from "../../core/state/state.ts";
import { freeHandle } from "../../core/task/start-task.ts";
import { ScheduleRunner } from "./runner.ts";
import {
  type Change,
  type Firing,
  foldSchedule,
  type Mark,
  nextTime,
  type Schedule,
  type ScheduleFacts,
} from "./schedule.ts";
import { snapshot } from "./watched-path.ts";

const MAX_SCHEDULES = 100;
const MAX_WAITING_CALLS = 20;

/** A session's automations and loops, and all that can be asked of them. */
export class Schedules {
  readonly #session: Session;
  readonly #store: FeatureStore<Schedule, Change>;
  readonly #runners = new Map<string, ScheduleRunner>();

  constructor(session: Session) {
    this.#session = session;
    this.#store = new FeatureStore(session, "schedule", foldSchedule);
  }

  /** Picks up the schedules, however long the host was away. */
  attach(): void {
    const session = this.#session;
    session.onClose(() => this.#runners.forEach((runner) => void runner.release()));
    this.#narrow();
    session.observers.push((entry, work) => {
      if (entry.type === "session") this.#narrow();
      if (!this.#runners.size) return;
      const run = entry.type === "run.ended" && work?.is === "run" ? work : undefined;
      const isFiring = work?.facts.key?.startsWith("schedule:") && entry.type !== "task";
      if (!run && !isFiring && entry.type !== "instance.forgot") return;
      // Not inside an append, whose other observers have yet to hear of it.
      Promise.resolve()
        .then(() => {
          for (const runner of this.#runners.values()) {
            if (run) runner.runEnded(run);
            runner.review();
          }
        })
        .catch(session.background);
    });
    for (const schedule of this.#active) this.#runner(schedule).start();
  }

  /** Narrowing the session's mode takes the grant from each schedule that was made before. */
  #narrow(): void {
    for (const { seq, origin } of this.all) if (seq < this.#session.state.narrowedAt) origin.granted = undefined;
  }

  get all(): Schedule[] {
    return this.#store.all;
  }

  get #active(): Schedule[] {
    return this.all.filter(({ ended }) => ended === undefined);
  }

  get(id: string | undefined): Schedule | undefined {
    return this.#store.things.get(id ?? "");
  }

  find(name: string): Schedule {
    return this.#store.find(name, (schedule) => schedule.name);
  }

  withKey(key: string | undefined): Schedule | undefined {
    return key === undefined ? undefined : this.all.find((each) => each.key === key);
  }

  check({ name, job }: ScheduleFacts): void {
    const standing = this.#active;
    if (job.is !== "loop" && standing.some((other) => other.name === name)) {
      throw new RookeryError("invalid_params", `There is a schedule "${name}". Delete it, or pick another name.`);
    }
    if (standing.length >= MAX_SCHEDULES) {
      throw new RookeryError("limit_exceeded", `A session has ${MAX_SCHEDULES} schedules at most.`);
    }
  }

  create(facts: ScheduleFacts): ScheduleView {
    const earlier = this.withKey(facts.key);
    if (earlier) return this.view(earlier);
    this.check(facts);
    const session = this.#session;
    const id = session.newId("a");
    const { job } = facts;
    const agent = job.is === "prompt" ? findAgent(session.setup, job.agent) : undefined;
    const handle = agent?.stateful && freeHandle(session, agent, id, `automation-${id.split("-")[1]}`);
    const placed = handle ? { ...facts, job: { ...job, handle } } : facts;
    this.#store.record(id, { is: "created", facts: placed, mark: this.#markNow(facts) }, { standing: true });
    const schedule = this.find(id);
    this.#runner(schedule).start();
    return this.view(schedule);
  }

  setPaused(schedule: Schedule, paused: boolean): ScheduleView {
    const runner = this.open(schedule);
    if (schedule.paused !== paused) {
      runner.record(paused ? { is: "paused" } : { is: "resumed", mark: this.#markNow(schedule) });
      runner.start();
    } else if (!paused && schedule.held && schedule.events.length) runner.fire().catch(this.#session.background);
    return this.view(schedule);
  }

  async fire(schedule: Schedule): Promise<FiringView> {
    const runner = this.open(schedule);
    const { underWay } = runner;
    if (underWay) throw new RookeryError("turn_in_progress", `Its last firing, ${underWay.id}, is ${underWay.status}.`);
    await runner.fire();
    const [firing] = schedule.firings;
    if (firing?.work) return this.#firingView(firing);
    throw new RookeryError("config_validation_error", firing?.error ?? "It was deleted.");
  }

  /** A webhook's call. Once this returns it is stored, and the next firing is told of it. */
  called(schedule: Schedule, body: string): void {
    const runner = this.open(schedule);
    if (schedule.paused) throw new RookeryError("turn_in_progress", "It is paused.");
    if (schedule.events.length >= MAX_WAITING_CALLS) {
      // Whatever kept them from firing may have been fixed since.
      if (schedule.held) runner.fire().catch(this.#session.background);
      throw new RookeryError("limit_exceeded", `${MAX_WAITING_CALLS} calls wait for the next firing.`);
    }
    runner.record({ is: "noticed", event: redact(body, this.#session.setup.secrets) || "A call with no body." });
    runner.review();
  }

  delete(schedule: Schedule): { id: string; running?: string } {
    const { id } = schedule;
    const runner = this.#runner(schedule);
    runner.record({ is: "deleted" }, { standing: false });
    runner.release();
    this.#runners.delete(id);
    return { id, running: runner.underWay?.id };
  }

  open(schedule: Schedule): ScheduleRunner {
    if (!this.get(schedule.id)) throw new RookeryError("not_found", "It was deleted.");
    if (schedule.ended === undefined) return this.#runner(schedule);
    throw new RookeryError("invalid_params", `This loop has ended. ${schedule.ended}`);
  }

  view(schedule: Schedule): ScheduleView {
    const { id, job, trigger, ended, paused } = schedule;
    const { state } = this.#session;
    const runner = this.#runners.get(id);
    const last = runner?.underWay;
    const held = last && state.stuck.has(last) ? `It waits for your decision on ${last.id}.` : undefined;
    return {
      id,
      session_id: this.#session.id,
      kind: job.is === "loop" ? "loop" : "automation",
      name: schedule.name,
      ...(job.is === "workflow"
        ? { workflow: job.workflow }
        : { prompt: job.prompt, instance: job.handle && instanceKey(job.agent, job.handle) }),
      permissions: modeOf(schedule.origin, state.mode),
      trigger: trigger.is,
      when: trigger.text,
      status: ended !== undefined ? "ended" : paused ? "paused" : "active",
      reason: ended ?? held ?? runner?.problem ?? runner?.heldUp,
      next_at: ended !== undefined || paused ? undefined : nextTime(schedule),
      count: schedule.count,
      max_iterations: job.is === "loop" ? job.most : undefined,
      firings: schedule.firings.map((firing) => this.#firingView(firing)),
      created_at: schedule.createdAt,
    };
  }

  #firingView({ at, work: id, error }: Firing): FiringView {
    const work = this.#session.state.work.get(id ?? "");
    return { at, work_id: id, status: work?.status ?? "failed", error: work?.error ?? error };
  }

  /** Where an event trigger starts from: nothing before now counts. */
  #markNow({ trigger }: ScheduleFacts): Mark | undefined {
    const { journal, services } = this.#session;
    if (trigger.is === "run_ended") return journal.size;
    try {
      return trigger.is === "watch" ? snapshot(trigger.path, services.home.root).fingerprint : undefined;
    } catch (error) {
      throw new RookeryError("limit_exceeded", messageOf(error));
    }
  }

  #runner(schedule: Schedule): ScheduleRunner {
    return this.#runners.getOrInsertComputed(
      schedule.id,
      () => new ScheduleRunner(this.#session, this.#store, schedule),
    );
  }
}
