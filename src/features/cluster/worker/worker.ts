import { EventEmitter, once } from "node:events";
import { hostname } from "node:os";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { nanoid } from "nanoid";
import * as z from "zod";
import { type ClusterSettings, clusterSettings } from "../../../../protocol/config.ts";
import type { Mode } from "../../../../protocol/enums.ts";
import { messageOf, RookeryError } from "../../../../protocol/errors.ts";
import { plural } from "../../../../protocol/format/text.ts";
import { parseArguments } from "../../../../protocol/validate.ts";
import { withoutSecrets } from "../../../config/environment.ts";
import { existingDirectory } from "../../../core/lifecycle/session-manager.ts";
import { withRepoLock } from "../../workspaces/git.ts";
import { Channel } from "../transport/channel.ts";
import { withFilesIn } from "../transport/connection.ts";
import { Link } from "../transport/link.ts";
import { type Assignment, BEAT_MS, type Beat, inquiry, order, type Report, SUBJECTS } from "../transport/wire.ts";
import { Checkouts } from "./checkouts.ts";
import { type Engine, startEngine } from "./engine.ts";
import { Job, type Workplace } from "./job.ts";
import { type Taker, takeOffers } from "./offers.ts";
import { Reporter } from "./reporter.ts";
import { SessionMap } from "./session-map.ts";

/** After a second signal: long enough to cancel the turns, and to say so if NATS is there. */
const LAST_WORDS_MS = 10_000;

export interface WorkerOptions {
  pool: string;
  concurrency: number;
  permissions: Mode;
  nats?: string;
  workdir?: string;
  name?: string;
  creds?: string;
  tlsca?: string;
  tlscert?: string;
  tlskey?: string;
}

type Say = (line: string) => void;

/** The config's credentials are for the config's server, and go to no other. */
function settingsOf(options: WorkerOptions, configured: ClusterSettings | undefined): ClusterSettings {
  const { nats = configured?.nats, creds, tlsca, tlscert, tlskey } = options;
  if (!nats) throw new RookeryError("invalid_params", "Say where NATS is: --nats nats://HOST:4222");
  const base = nats === configured?.nats ? configured : undefined;
  const tls = { ca: tlsca ?? base?.tls?.ca, cert: tlscert ?? base?.tls?.cert, key: tlskey ?? base?.tls?.key };
  const usesTls = base?.tls || Object.values(tls).some(Boolean);
  return parseArguments(clusterSettings, { nats, creds: creds ?? base?.creds, tls: usesTls ? tls : undefined });
}

/** Takes turns from a pool's queue, and from the hosts whose instances live here. */
export class Worker implements Taker, Workplace {
  /** New with each process, since its conversations end with it. */
  readonly id = nanoid(12);
  readonly name: string;
  readonly sessionMap: SessionMap;
  readonly checkouts: Checkouts;
  readonly ended: Promise<void>;
  readonly #options: WorkerOptions & { workdir: string };
  readonly #link: Link;
  readonly #channel: Channel<Report>;
  readonly #say: Say;
  readonly #agents: string[];
  readonly #jobs = new Map<string, Job>();
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #leaving = new AbortController();
  #claims = 0;
  #state: Beat["state"] = "ready";
  #hurried = false;
  #outOfTime = false;

  static async start(given: WorkerOptions, say: Say): Promise<Worker> {
    const options = { ...given, workdir: existingDirectory(resolve(given.workdir ?? ".")) };
    const engine = await startEngine(options.workdir, options.concurrency);
    try {
      const { config, notices } = engine.services.setup(options.workdir, engine.env);
      for (const notice of notices) say(notice);
      const name = options.name ?? `${hostname()}-${engine.number}`;
      const tell = (line: unknown) => say(String(line));
      const log = { info: tell, warn: tell, error: tell };
      const configured = config.cluster && withFilesIn(engine.services.home.root, config.cluster);
      const link = await Link.open(settingsOf(options, configured), engine.env, `rookery worker ${name}`, log);
      return new Worker({ ...options, name }, engine, link, say);
    } catch (error) {
      await engine.close();
      throw error;
    }
  }

  private constructor(
    options: WorkerOptions & { workdir: string; name: string },
    engine: Engine,
    link: Link,
    say: Say,
  ) {
    this.name = options.name;
    this.#options = options;
    this.#link = link;
    this.#say = say;
    this.#channel = new Channel(link, this.id);
    this.sessionMap = new SessionMap(engine, options);
    const { setup } = this.sessionMap;
    this.checkouts = new Checkouts(link, engine.services.home.file("checkouts"), {
      env: withoutSecrets(engine.env, setup.config),
      processes: engine.services.processes,
    });
    const usable = [...setup.agents.values()].filter((row) => row.enabled !== false && !row.unavailable);
    this.#agents = usable.map(({ name }) => name);
    this.ended = this.#serve().finally(() => engine.close());
  }

  describe(): Beat {
    const { pool, concurrency, permissions, workdir } = this.#options;
    const leases = [...this.#jobs.values()].map(({ assignment: { host, turn, lease } }) => ({ host, turn, lease }));
    const { id, name } = this;
    return { id, name, pool, concurrency, permissions, workdir, agents: this.#agents, state: this.#state, leases };
  }

  /** The first call lets running turns end. The second cuts them off. */
  leave(): void {
    if (this.#state === "ready") {
      this.#state = "draining";
      this.#beat();
      this.#leaving.abort();
      if (this.#jobs.size) this.#say(`Finishing ${plural(this.#jobs.size, "task")}. Signal again to cut them off.`);
    } else if (!this.#hurried) {
      this.#hurried = true;
      for (const job of this.#jobs.values()) this.#cutOff(job);
      setTimeout(() => {
        this.#outOfTime = true;
        this.freed();
      }, LAST_WORDS_MS).unref();
    }
    this.freed();
  }

  freed(): void {
    this.#changes.emit("change");
  }

  async vacancy(): Promise<boolean> {
    while (this.#state === "ready" && !this.#hasRoom) await once(this.#changes, "change");
    return this.#state === "ready";
  }

  take(claim: () => Promise<Assignment | undefined>): boolean {
    if (this.#state !== "ready" || !this.#hasRoom) return false;
    this.#claims++;
    void claim().then((assignment) => {
      this.#claims--;
      if (assignment) this.#start(assignment);
      this.freed();
    });
    return true;
  }

  get #hasRoom(): boolean {
    let taken = this.#claims;
    for (const job of this.#jobs.values()) if (job.working) taken++;
    return taken < this.#options.concurrency;
  }

  async #serve(): Promise<void> {
    const link = this.#link;
    link.serve(SUBJECTS.rollCall, z.unknown(), this.#beat);
    link.serve(SUBJECTS.inquiry(this.id), inquiry, (asked) => this.sessionMap.answer(asked));
    link.onReconnect.push(this.#beat);
    void this.#channel.listen(order, (given) => {
      if (given.type === "start") this.#start(given.assignment);
      else if (given.type === "tidy") this.#cleanUp(given.conversation);
      else this.#jobs.get(given.lease)?.obey(given);
    });
    void takeOffers(link, this.#options.pool, this, this.#leaving.signal);
    const heart = setInterval(this.#beat, BEAT_MS);
    this.#beat();
    while (!this.#outOfTime && (this.#state === "ready" || this.#jobs.size || this.#claims))
      await once(this.#changes, "change");
    clearInterval(heart);
    this.#state = "left";
    this.#beat();
    const cleaning = this.#channel
      .discardAll()
      .catch(link.background)
      .then(() => link.roundTrip());
    await Promise.race([cleaning, sleep(BEAT_MS, undefined, { ref: false })]);
    await link.close();
  }

  #start(assignment: Assignment): void {
    if (this.#state === "left" || this.#jobs.has(assignment.lease)) return;
    const job = new Job(this, assignment, new Reporter(this.#channel, assignment));
    this.#jobs.set(assignment.lease, job);
    if (this.#hurried) this.#cutOff(job);
    void job.run().then(() => {
      this.#jobs.delete(assignment.lease);
      this.freed();
    });
  }

  #cleanUp(conversation: string): void {
    const path = this.checkouts.pathOf(conversation);
    const cleanUp = () => this.checkouts.remove(path).finally(() => this.sessionMap.release(conversation));
    withRepoLock(path, cleanUp).catch((error) => this.#say(`${path} is kept: ${messageOf(error)}`));
  }

  #cutOff(job: Job): void {
    job.stop({ error: `The worker ${this.name} was shut down.`, cutOff: true });
  }

  readonly #beat = (): void => this.#link.announce(SUBJECTS.beat, this.describe());
}
