import { basename, extname } from "node:path";
import { hasEnded } from "../../../protocol/enums.ts";
import { messageOf } from "../../../protocol/errors.ts";
import { waitingText } from "../../../protocol/waiting.ts";
import { headline } from "../../core/inbox/inbox.ts";
import { cancel } from "../../core/session/cancel.ts";
import type { Consequences, FeatureStore } from "../../core/session/feature-store.ts";
import { RecordWriter } from "../../core/session/record-writer.ts";
import type { Session } from "../../core/session/session.ts";
import { HOST } from "../../core/state/entries.ts";
import { modeOf } from "../../core/state/modes.ts";
import { instanceKey, lineage, openTree, payers, type Run, type Work } from "../../core/state/state.ts";
import { waitsIn } from "../../core/task/wait-reasons.ts";
import type { Alarm } from "../../lib/timers.ts";
import { startFiring } from "./firing.ts";
import { type Change, firingKey, isAheadOfClock, nextTime, type Schedule, scheduleIdIn } from "./schedule.ts";
import { differences, type Snapshot, snapshot } from "./watched-path.ts";

const SCAN_MS = 2000;
/** A large folder is looked at less often, so that watching takes about a hundredth of the host's time. */
const PAUSE_PER_SCAN_TIME = 100;
/** A path that keeps changing fires after this long anyway. */
const RESTLESS_MS = 60_000;
const MAX_PATHS_LISTED = 50;

/** Fires one schedule. It decides from the state alone, so a restart is nothing special. */
export class ScheduleRunner {
  readonly schedule: Schedule;
  /** Why its path can't be watched. */
  problem: string | undefined;
  readonly #session: Session;
  readonly #store: FeatureStore<Schedule, Change>;
  readonly #alarm: Alarm;
  readonly #scanAlarm: Alarm;
  #starting: Promise<void> | undefined;
  /** The watched path as the journal has it, and as it was last seen. */
  #known: Snapshot | undefined;
  #seen: { fingerprint: string; changingSince: number } | undefined;
  #ownChanges = false;
  /** The latest firing that held up the next, by its count. */
  #overran: number | undefined;

  constructor(session: Session, store: FeatureStore<Schedule, Change>, schedule: Schedule) {
    this.schedule = schedule;
    this.#session = session;
    this.#store = store;
    this.#alarm = session.services.timers.alarm(() => this.review());
    this.#scanAlarm = session.services.timers.alarm(() => this.#scan());
  }

  /** Its last firing's work, if that has not ended. */
  get underWay(): Work | undefined {
    const work = this.#session.state.work.get(this.schedule.firings[0]?.work ?? "");
    return work && !hasEnded(work) ? work : undefined;
  }

  /** Why it doesn't fire although it is due. */
  get heldUp(): string | undefined {
    const { underWay } = this;
    if (!underWay || this.#overran !== this.schedule.count) return undefined;
    const waits = waitsIn(this.#session, [underWay]).waits.map((each) => ` It is ${waitingText(each)}`);
    return `It can't fire until its last firing ends. To end that: rookery cancel ${underWay.id}${waits.length ? `.${waits.join(";")}` : ""}`;
  }

  get #isOver(): boolean {
    const { id, ended } = this.schedule;
    return Boolean(this.#session.closed) || ended !== undefined || !this.#store.things.has(id);
  }

  record(change: Change, consequences?: Consequences): void {
    this.#store.record(this.schedule.id, change, consequences);
  }

  /** Catches up with all that happened while nothing watched. */
  start(): void {
    const { schedule } = this;
    const { state } = this.#session;
    // The host may have died between starting a firing and noting that.
    const unnoted = state.keys.get(firingKey(schedule));
    if (unnoted) this.record({ is: "fired", work: unnoted.id, events: schedule.events.length });
    if (schedule.trigger.is === "run_ended") {
      const runs = [...state.work.values()].filter((work) => work.is === "run");
      for (const run of runs.sort((a, b) => (a.end ?? 0) - (b.end ?? 0))) this.runEnded(run);
    }
    this.review();
    this.#scan();
  }

  release(): void {
    this.#alarm.set(undefined);
    this.#scanAlarm.set(undefined);
  }

  end(reason: string): void {
    if (!this.#isOver) this.record({ is: "ended", reason }, { standing: false });
    this.release();
  }

  review(): void {
    if (this.#starting || this.#isOver) return;
    const { schedule } = this;
    const now = this.#session.services.now();
    const { underWay } = this;
    if (!underWay) this.#settle();
    if (isAheadOfClock(schedule, now)) this.record({ is: "rewound" });
    const over = !underWay && this.#reasonToEnd(now);
    if (over) {
      this.end(over);
      return;
    }
    const next = schedule.paused
      ? Infinity
      : schedule.events.length && !schedule.held
        ? now
        : (nextTime(schedule) ?? Infinity);
    const until = schedule.job.is === "loop" && !underWay ? schedule.job.until : Infinity;
    this.#alarm.set(next > now ? Math.min(next, until) : undefined);
    // A loop's pause starts when its iteration ends, so one that was cut off is never waited out.
    const isDue = next <= now || (schedule.job.is === "loop" && !schedule.paused);
    if (underWay && isDue && this.#isHarmlessLeftover(underWay)) {
      cancel(this.#session, underWay, "The next firing takes its place.").catch(this.#session.background);
    } else if (underWay) this.#watchOverrun(next, now);
    else if (next <= now) this.fire().catch(this.#session.background);
  }

  /** A firing that never ends would stop the schedule unseen. Of overruns in a row, the user is told of the first. */
  #watchOverrun(next: number, now: number): void {
    const { id, name, count, firings } = this.schedule;
    if (this.#overran === count) return;
    const lateAt = Math.max(next, (firings[0]?.at ?? now) + this.#session.setup.config.limits.stallSeconds * 1000);
    if (lateAt > now) {
      if (next <= now) this.#alarm.set(lateAt);
      return;
    }
    const needsUser = this.#overran !== count - 1;
    this.#overran = count;
    const text = `schedule ${id} (${JSON.stringify(name)}) is held up. ${this.heldUp}`;
    this.#session.append({ type: "notice", text, needsUser });
  }

  /** The caller has made sure that nothing is under way. */
  fire(): Promise<void> {
    this.#starting ??= this.#fireOnce().then(() => {
      this.#starting = undefined;
      this.review();
    });
    return this.#starting;
  }

  /** Runs that schedules started are passed over, or two automations could set each other off without end. */
  runEnded(run: Run): void {
    const { trigger, mark = 0, paused } = this.schedule;
    if (trigger.is !== "run_ended" || paused || this.#isOver || run.end === undefined || run.end < Number(mark)) return;
    const { label, source = "" } = run.facts;
    const isNamed = ["*", label, basename(source, extname(source))].includes(trigger.name);
    const isSubRun = lineage(run.parent).some(({ is }) => is === "run");
    if (!isNamed || isSubRun || payers(run).some(({ facts }) => scheduleIdIn(facts.key))) return;
    const event = `${headline(run)}\nResult: ${this.#session.service(RecordWriter).outcomePath(run)}`;
    this.record({ is: "noticed", event, mark: run.end + 1 });
  }

  async #fireOnce(): Promise<void> {
    this.#settle();
    const events = this.schedule.events.length;
    const outcome = await startFiring(this.#session, this.schedule).then(
      ({ id }) => ({ work: id }),
      (error) => ({ error: messageOf(error) }),
    );
    this.record({ is: "fired", ...outcome, events });
  }

  /** Notes that the last firing is over. Of failures in a row, the user is told of the first. */
  #settle(): void {
    const { id, name, firings, failing, origin } = this.schedule;
    const { state } = this.#session;
    const [last] = firings;
    if (!last || last.endedAt !== undefined) return;
    const work = state.work.get(last.work ?? "");
    const failed = !work || work.status === "failed";
    const text = `schedule ${id} (${JSON.stringify(name)}) failed: ${work?.error ?? last.error}`;
    const alert = failed && !failing ? { event: "needs_user", text } : undefined;
    this.record({ is: "settled", failed, endedAt: work?.endedAt ?? last.at }, { alert });
    this.#ownChanges = modeOf(origin, state.mode) !== "read-only";
    if (this.#ownChanges) this.#scan();
  }

  #reasonToEnd(now: number): string | undefined {
    const { job, count } = this.schedule;
    if (job.is !== "loop") return undefined;
    if (count >= job.most) return `It reached max_iterations (${job.most}).`;
    if (now >= job.until) return "It reached max_age_days.";
    const isThere = job.handle === HOST || this.#session.state.instances.has(instanceKey(job.agent, job.handle));
    return isThere ? undefined : "Its instance was forgotten.";
  }

  /** Work that a long downtime left waiting holds up no schedule, unless it may have changed something. */
  #isHarmlessLeftover(work: Work): boolean {
    if (work.status !== "interrupted" || work.cancelling) return false;
    return openTree(work).every((each) =>
      each.is === "run"
        ? modeOf(each.facts, this.#session.state.mode) === "read-only"
        : !each.hadEffect && each.turns.every(({ safe }) => safe),
    );
  }

  #scan(): void {
    const { trigger, paused, origin, firings } = this.schedule;
    if (trigger.is !== "watch" || paused || this.#isOver) return;
    const { services, state } = this.#session;
    const began = performance.now();
    try {
      const mayBeEditing = firings[0] && !firings[0].endedAt && modeOf(origin, state.mode) !== "read-only";
      if (!mayBeEditing) this.#compare(snapshot(trigger.path, services.home.root));
      this.problem = undefined;
    } catch (error) {
      this.problem = messageOf(error);
    }
    this.#scanAlarm.set(services.now() + Math.max(SCAN_MS, (performance.now() - began) * PAUSE_PER_SCAN_TIME));
  }

  /** A burst of changes is one event, once the path stands still. What a firing may have written itself is none. */
  #compare(current: Snapshot): void {
    const now = this.#session.services.now();
    const { fingerprint } = current;
    const { mark } = this.schedule;
    const seen = this.#seen ?? { fingerprint: "", changingSince: now };
    const own = this.#ownChanges;
    const isSettled = own || seen.fingerprint === fingerprint || now - seen.changingSince >= RESTLESS_MS;
    this.#ownChanges = false;
    if (fingerprint !== mark && !isSettled) {
      this.#seen = { ...seen, fingerprint };
      return;
    }
    const before = this.#known;
    [this.#known, this.#seen] = [current, undefined];
    if (fingerprint === mark) return;
    const changes = before && before.fingerprint === mark ? differences(before, current) : [];
    const more = changes.length > MAX_PATHS_LISTED ? [`and ${changes.length - MAX_PATHS_LISTED} more`] : [];
    const event = [...changes.slice(0, MAX_PATHS_LISTED), ...more].join("\n") || "It changed while the host was down.";
    this.record({ is: "noticed", mark: fingerprint, event: own ? undefined : event });
    if (!own) this.review();
  }
}
