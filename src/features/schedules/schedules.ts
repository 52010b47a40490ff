import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import type { FiringView, ScheduleView } from "../../../protocol/methods/schedules.ts";
import { redact } from "../../config/environment.ts";
import { FeatureStore } from "../../core/session/feature-store.ts";
import { findAgent } from "../../core/session/services.ts";
import type { Session } from "../../core/session/session.ts";
import { modeOf } from "../../core/state/modes.ts";
import { instanceKey } from "../../core/state/state.ts";
import { freeHandle } from "../../core/task/start-task.ts";
import { Ticker } from "./runner.ts";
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
  readonly #ledger: FeatureStore<Schedule, Change>;
  readonly #tickers = new Map<string, Ticker>();

  constructor(session: Session) {
    this.#session = session;
    this.#ledger = new FeatureStore(session, "schedule", foldSchedule);
  }

  /** Picks up the schedules, however long the host was away. */
  attach(): void {
    const session = this.#session;
    session.onClose(() => this.#tickers.forEach((ticker) => void ticker.release()));
    this.#narrow();
    session.observers.push((entry, work) => {
      if (entry.type === "session") this.#narrow();
      if (!this.#tickers.size) return;
      const run = entry.type === "run.ended" && work?.is === "run" ? work : undefined;
      const isFiring = work?.facts.key?.startsWith("schedule:") && entry.type !== "task";
      if (!run && !isFiring && entry.type !== "instance.forgot") return;
      // Not inside an append, whose other observers have yet to hear of it.
      Promise.resolve()
        .then(() => {
          for (const ticker of this.#tickers.values()) {
            if (run) ticker.runEnded(run);
            ticker.review();
          }
        })
        .catch(session.background);
    });
    for (const schedule of this.#standing) this.#ticker(schedule).start();
  }

  /** Narrowing the session's mode takes the grant from each schedule that was made before. */
  #narrow(): void {
    for (const { seq, origin } of this.all) if (seq < this.#session.state.narrowedAt) origin.granted = undefined;
  }

  get all(): Schedule[] {
    return [...this.#ledger.things.values()];
  }

  get #standing(): Schedule[] {
    return this.all.filter(({ ended }) => ended === undefined);
  }

  get(id: string | undefined): Schedule | undefined {
    return this.#ledger.things.get(id ?? "");
  }

  /** By its id, whole or without the session's, or else the latest of that name. */
  find(name: string): Schedule {
    const { all } = this;
    const found =
      this.get(name) ?? all.findLast((each) => each.name === name) ?? this.get(`${this.#session.id}-${name}`);
    if (found) return found;
    const names = new Set(all.map((each) => each.name));
    throw new RookeryError("not_found", `There is no schedule "${oneLine(name)}". ${suggest(name, names)}`);
  }

  withKey(key: string | undefined): Schedule | undefined {
    return key === undefined ? undefined : this.all.find((each) => each.key === key);
  }

  check({ name, job }: ScheduleFacts): void {
    const standing = this.#standing;
    if (job.is !== "loop" && standing.some((other) => other.name === name)) {
      throw new RookeryError("invalid_params", `There is a schedule "${name}". Delete it, or pick another name.`);
    }
    if (standing.length >= MAX_SCHEDULES) {
      throw new RookeryError("limit_exceeded", `A session has ${MAX_SCHEDULES} schedules at most.`);
    }
  }

  create(facts: ScheduleFacts): Schedule {
    const earlier = this.withKey(facts.key);
    if (earlier) return earlier;
    this.check(facts);
    const session = this.#session;
    const id = session.newId("a");
    const { job } = facts;
    const agent = job.is === "prompt" ? findAgent(session.setup, job.agent) : undefined;
    const handle = agent?.stateful && freeHandle(session, agent, id, `automation-${id.split("-")[1]}`);
    const placed = handle ? { ...facts, job: { ...job, handle } } : facts;
    this.#ledger.record(id, { is: "created", facts: placed, mark: this.#markNow(facts) }, { standing: true });
    const schedule = this.find(id);
    this.#ticker(schedule).start();
    return schedule;
  }

  setPaused(schedule: Schedule, paused: boolean): void {
    const ticker = this.open(schedule);
    if (schedule.paused === paused) {
      if (!paused && schedule.held && schedule.events.length) ticker.fire().catch(this.#session.background);
      return;
    }
    ticker.record(paused ? { is: "paused" } : { is: "resumed", mark: this.#markNow(schedule) });
    ticker.start();
  }

  async fire(schedule: Schedule): Promise<FiringView> {
    const ticker = this.open(schedule);
    const { underWay } = ticker;
    if (underWay) throw new RookeryError("turn_in_progress", `Its last firing, ${underWay.id}, is ${underWay.status}.`);
    await ticker.fire();
    const [firing] = schedule.firings;
    if (firing?.work) return this.#firingView(firing);
    throw new RookeryError("config_validation_error", firing?.error ?? "It was deleted.");
  }

  /** A webhook's call. Once this returns it is stored, and the next firing is told of it. */
  called(schedule: Schedule, body: string): void {
    const ticker = this.open(schedule);
    if (schedule.paused) throw new RookeryError("turn_in_progress", "It is paused.");
    if (schedule.events.length >= MAX_WAITING_CALLS) {
      // Whatever kept them from firing may have been mended since.
      if (schedule.held) ticker.fire().catch(this.#session.background);
      throw new RookeryError("limit_exceeded", `${MAX_WAITING_CALLS} calls wait for the next firing.`);
    }
    ticker.record({ is: "noticed", event: redact(body, this.#session.setup.secrets) || "A call with no body." });
    ticker.review();
  }

  delete(schedule: Schedule): { id: string; running?: string } {
    const { id } = schedule;
    const ticker = this.#ticker(schedule);
    ticker.record({ is: "deleted" }, { standing: false });
    ticker.release();
    this.#tickers.delete(id);
    return { id, running: ticker.underWay?.id };
  }

  open(schedule: Schedule): Ticker {
    if (!this.get(schedule.id)) throw new RookeryError("not_found", "It was deleted.");
    if (schedule.ended === undefined) return this.#ticker(schedule);
    throw new RookeryError("invalid_params", `This loop has ended. ${schedule.ended}`);
  }

  view(schedule: Schedule): ScheduleView {
    const { id, job, trigger, ended, paused } = schedule;
    const { state } = this.#session;
    const ticker = this.#tickers.get(id);
    const last = ticker?.underWay;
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
      reason: ended ?? held ?? ticker?.problem ?? ticker?.heldUp,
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

  #ticker(schedule: Schedule): Ticker {
    const ticker = this.#tickers.getOrInsertComputed(
      schedule.id,
      () => new Ticker(this.#session, this.#ledger, schedule),
    );
    return ticker;
  }
}
