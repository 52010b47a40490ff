import { type FSWatcher, watch } from "node:fs";
import { messageOf } from "../../../protocol/errors.ts";
import type { Machine, Values } from "../../../protocol/methods/oncall/index.ts";
import type { Services } from "../../core/session/services.ts";
import type { Session } from "../../core/session/session.ts";
import type { Alarm } from "../../lib/timers.ts";
import { type Campaign, openTrials, type Sighting, type Trial, trialDir } from "./campaign.ts";
import { asValue } from "./readings.ts";
import { OVER_BUDGET } from "./report.ts";
import { exported, line, said } from "./ssh.ts";

const MIN_POLL_MS = 500;
const MAX_POLL_MS = 15_000;
const FIRST_READING_MS = 2000;
const CHECK_SECONDS = 60;
/** `machine.sh` allows each reading 30 seconds. */
const READING_SECONDS = 32;

const KILLED: Record<string, string> = {
  killed: "a signal from outside Rookery",
  budget: OVER_BUDGET,
};
const FAILED: Record<string, string> = {
  lost: "its supervisor died and left no exit status, as in a reboot",
  missing: "its directory is not on the machine",
  survived: "some of its processes could not be killed",
};

/** A campaign, as its machine's poller sees it. */
export interface Watched {
  readonly session: Session;
  readonly campaign: Campaign;
  sighted(trial: Trial, sighting: Sighting): void;
  read(trial: Trial, readings: Values): void;
  logged(trial: Trial, bytes: number): void;
  /** After each attempt to reach the machine. */
  polled(problem: string | undefined): void;
}

interface MachineConnection {
  machine(): Machine;
  run(lines: readonly string[], seconds?: number): Promise<Buffer>;
}

interface Job {
  owner: Watched;
  trial: Trial;
  /** As `machine.sh` names it. */
  name: string;
  dir: string;
}

function readingsIn(answer: string): Map<string, Values> {
  const byJob = new Map<string, Values>();
  for (const [job = "", name = "", ...words] of said(answer, "reading")) {
    byJob.set(job, { ...byJob.get(job), [name]: asValue(words.join(" ")) });
  }
  return byJob;
}

/** `skew` turns the machine's time into the host's. */
function sightingOf([began, ended, cause, code]: string[], trial: Trial, skew: number): Sighting {
  const started = began !== "-";
  const startedAt = trial.startedAt ?? (started ? Number(began) + skew : undefined);
  if (!cause) return { status: started ? "running" : "pending", startedAt };
  const timing = { startedAt, ms: started ? Math.max(0, Number(ended) - Number(began)) : 0 };
  if (cause === "exited") return { ...timing, status: code === "0" ? "succeeded" : "failed", exitCode: Number(code) };
  if (!KILLED[cause])
    return { ...timing, status: "failed", reason: FAILED[cause], survived: cause === "survived" || undefined };
  const overBudget = cause === "budget" || undefined;
  return { ...timing, status: "killed", reason: (!overBudget && trial.doomed) || KILLED[cause], overBudget };
}

/** One request serves all of a machine's jobs, however many campaigns they are in. No model takes part. */
export class MachinePoller {
  readonly watched = new Set<Watched>();
  readonly #services: Services;
  readonly #connection: MachineConnection;
  readonly #pollAlarm: Alarm;
  readonly #readingAlarm: Alarm;
  readonly #lastRead = new WeakMap<Trial, number>();
  #current: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;
  #measuring = false;
  #lastNews = 0;
  #reachable: boolean | undefined;
  #files: FSWatcher | undefined;

  constructor(services: Services, connection: MachineConnection) {
    this.#services = services;
    this.#connection = connection;
    this.#pollAlarm = services.timers.alarm(() => void this.poll());
    this.#readingAlarm = services.timers.alarm(() => void this.#measure());
  }

  remove(watched: Watched): void {
    this.watched.delete(watched);
    if (this.watched.size) return;
    this.#pollAlarm.set(undefined);
    this.#readingAlarm.set(undefined);
    this.#files?.close();
    this.#files = undefined;
  }

  /** Brings the machine and the journal into line. Resolves after an attempt that began after this call. */
  poll(): Promise<void> {
    this.#next ??= this.#current.then(() => {
      this.#next = undefined;
      this.#current = this.#pollOnce().catch((err) => this.#services.log.error({ err }, "could not watch a machine"));
      return this.#current;
    });
    return this.#next;
  }

  #jobs(): Job[] {
    return [...this.watched].flatMap((owner) =>
      openTrials(owner.campaign).map((trial) => ({
        owner,
        trial,
        name: `${owner.campaign.id}/${trial.id}`,
        dir: trialDir(owner.campaign, trial),
      })),
    );
  }

  #script(jobs: Job[]): string[] {
    const queues = new Set(jobs.map(({ owner }) => owner.campaign.queue));
    const doomed = jobs.filter(({ trial }) => trial.doomed);
    const logs = jobs.flatMap(({ trial, dir }) => (trial.status === "running" ? [`${dir}/log`] : []));
    const positionOf = ({ owner, trial }: Job) =>
      `${trial.submittedAt}-${owner.campaign.id}-${trial.id.slice(1).padStart(4, "0")}`;
    return [
      'read_clock; echo "@ now $now"',
      ...jobs.flatMap(({ trial, dir }) => (trial.placed ? [] : [line("enqueue", dir, exported(trial.config))])),
      // The last first, so that no waiting trial starts in a slot that a killed one has freed.
      ...doomed.reverse().map(({ dir }) => line("stop", dir)),
      ...jobs.map((job) => line("look", job.dir, job.owner.campaign.queue, positionOf(job))),
      ...[...queues].map((queue) => line("serve", queue, this.#connection.machine().max_jobs)),
      logs.length ? `${line("wc", "-c", ...logs)} 2>/dev/null` : "",
    ];
  }

  async #pollOnce(): Promise<void> {
    const jobs = this.#jobs();
    if (!jobs.length) return;
    const owners = new Set(jobs.map(({ owner }) => owner));
    let answer = "";
    let problem: string | undefined;
    try {
      this.#listen(jobs);
      const script = this.#script(jobs);
      // A job that the journal could lose would be a job that nobody watches.
      await Promise.all([...owners].map(({ session }) => session.journal.synced()));
      answer = (await this.#connection.run(script)).toString();
    } catch (error) {
      problem = messageOf(error);
    }
    try {
      if (!problem) this.#take(answer, jobs);
      for (const owner of owners) if (this.watched.has(owner)) owner.polled(problem);
    } finally {
      const now = this.#services.now();
      if (this.#reachable !== !problem) this.#lastNews = now;
      this.#reachable = !problem;
      const pause = Math.min(MAX_POLL_MS, Math.max(MIN_POLL_MS, (now - this.#lastNews) / 2));
      this.#pollAlarm.set(this.watched.size ? now + pause : undefined);
      this.#planReadings();
    }
  }

  #take(answer: string, jobs: Job[]): void {
    const now = this.#services.now();
    const skew = now - Number(said(answer, "now")[0]?.[0]);
    const states = new Map(said(answer, "trial").map(([name, ...words]) => [name, words]));
    const readings = readingsIn(answer);
    const logs = answer.matchAll(/^ *(\d+) .*\/([^/\n]+\/t\d+)\/log$/gm);
    const sizes = new Map(Array.from(logs, ([, bytes, name]) => [name, Number(bytes)]));
    for (const { owner, trial, name } of jobs) {
      const words = states.get(name);
      if (!words || !this.watched.has(owner)) continue;
      const sighting = sightingOf(words, trial, skew);
      const size = sizes.get(name);
      if (size !== undefined) owner.logged(trial, size);
      if (trial.placed && sighting.status === trial.status) continue;
      this.#lastNews = now;
      // What was read along the way must not pass for the result of a trial that ran to its end.
      owner.sighted(trial, { ...sighting, readings: readings.get(name) ?? (words[2] === "exited" ? {} : undefined) });
    }
  }

  /** A local supervisor touches a file when its job starts or ends, so that needn't wait for a poll. */
  #listen([job]: Job[]): void {
    if (this.#files || !job || this.#connection.machine().ssh) return;
    try {
      this.#files = watch(job.owner.campaign.queue, (_event, name) => name === "changed" && void this.poll());
      this.#files.on("error", () => {}).unref();
    } catch {
      // Polling finds it too, a little later.
    }
  }

  /** Readings come quickly at first, and then at the campaign's pace. */
  #readingsDue(): { job: Job; at: number }[] {
    return this.#jobs().flatMap((job) => {
      const { plan, unreachable } = job.owner.campaign;
      const { status, startedAt = 0, doomed } = job.trial;
      if (status !== "running" || doomed || unreachable || !plan.readings?.length) return [];
      const last = this.#lastRead.get(job.trial) ?? startedAt;
      const pause = Math.min(
        (plan.check_seconds ?? CHECK_SECONDS) * 1000,
        Math.max(FIRST_READING_MS, last - startedAt),
      );
      return [{ job, at: last + pause }];
    });
  }

  #planReadings(): void {
    if (!this.#measuring)
      this.#readingAlarm.set(this.#readingsDue().reduce((soonest, { at }) => Math.min(soonest, at), Infinity));
  }

  async #measure(): Promise<void> {
    const now = this.#services.now();
    const jobs = this.#readingsDue().flatMap(({ job, at }) => (at < now + MIN_POLL_MS ? [job] : []));
    const count = jobs.reduce((sum, { owner }) => sum + (owner.campaign.plan.readings?.length ?? 0), 0);
    for (const { trial } of jobs) this.#lastRead.set(trial, now);
    this.#measuring = true;
    try {
      const script = [line("measure", ...jobs.map(({ dir }) => dir))];
      const readings = readingsIn(
        count ? String(await this.#connection.run(script, (count + 1) * READING_SECONDS)) : "",
      );
      for (const { owner, trial, name } of jobs) {
        const values = readings.get(name);
        if (values && trial.status === "running" && this.watched.has(owner)) owner.read(trial, values);
      }
    } catch {
      // The next poll says what is wrong with the machine.
    } finally {
      this.#measuring = false;
      this.#planReadings();
    }
  }
}
