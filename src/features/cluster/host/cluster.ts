import { existsSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { nanoid } from "nanoid";
import type { ClusterSettings } from "../../../../protocol/config.ts";
import { ANY_POOL } from "../../../../protocol/enums.ts";
import { messageOf } from "../../../../protocol/errors.ts";
import { writeDurably } from "../../../../records/home.ts";
import type { Environment } from "../../../config/environment.ts";
import type { Services } from "../../../core/session/services.ts";
import type { Session } from "../../../core/session/session.ts";
import { Channel } from "../transport/channel.ts";
import { addressOf, withFilesIn } from "../transport/connection.ts";
import { Link } from "../transport/link.ts";
import { type Beat, beat, claim, type Order, report, SUBJECTS } from "../transport/wire.ts";
import { reportEmptyPools } from "./pools.ts";
import type { RemoteTurn } from "./remote-turn.ts";
import { Workers } from "./workers.ts";

const TICK_MS = 1000;
/** Long enough for workers to answer a roll call. */
const ROLL_CALL_MS = 250;

export interface ClusterHost {
  settings: ClusterSettings;
  services: Services;
  env: Environment;
  sessions: { readonly open: Session[] };
}

/** The host's side of the cluster: which workers are online, and which turns they are running. */
export class Cluster {
  /** The same across restarts, so that results find it. */
  readonly id: string;
  readonly address: string;
  readonly workers: Workers;
  readonly turns = new Map<string, RemoteTurn>();
  readonly #host: ClusterHost;
  readonly #closing = new AbortController();
  readonly #ready: Promise<{ link: Link; channel: Channel<Order> }>;
  /** Resolves once the first attempt to connect is over, and workers have had time to answer. */
  readonly introduced: Promise<void>;
  #link: Link | undefined;
  #problem: string | undefined = "Connecting to NATS.";

  /** Nothing is heard before the caller yields, so turns that it takes up at once miss nothing. */
  constructor(host: ClusterHost) {
    const file = host.services.home.file("cluster-id");
    if (!existsSync(file)) writeDurably(file, nanoid(12));
    this.id = readFileSync(file, "utf8").trim();
    this.#host = host;
    this.address = addressOf(host.settings);
    this.workers = new Workers(host.services.slots);
    const { promise: attempted, resolve: tried } = Promise.withResolvers<void>();
    this.introduced = attempted.then(() => sleep(ROLL_CALL_MS));
    this.#ready = this.#connect(tried);
    this.#ready.catch(tried);
    void this.#tellWaiters();
  }

  get problem(): string | undefined {
    return this.#link ? this.#link.problem : this.#problem;
  }

  get sessions(): Session[] {
    return this.#host.sessions.open;
  }

  async link(): Promise<Link> {
    return (await this.#ready).link;
  }

  post(worker: string, order: Order): void {
    this.#ready.then(({ channel }) => channel.post(worker, order)).catch(() => {});
  }

  offer(remote: RemoteTurn): void {
    const link = this.#link as Link;
    const { agent, record } = remote.turn;
    const pool = agent.pool === ANY_POOL ? this.#roomiestPool() : (agent.pool as string);
    remote.offeredIn = pool;
    const offer = JSON.stringify({ host: this.id, turn: record.id });
    link.persist(() => link.streams.publish(SUBJECTS.offers(pool), offer, { msgID: record.id })).catch(link.background);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#link?.close();
  }

  async #connect(tried: () => void): Promise<{ link: Link; channel: Channel<Order> }> {
    const { settings, env, services } = this.#host;
    const { signal } = this.#closing;
    let link: Link | undefined;
    while (!link) {
      try {
        link = await Link.open(withFilesIn(services.home.root, settings), env, `rookery host ${this.id}`, services.log);
      } catch (error) {
        if (this.#problem !== messageOf(error)) services.log.warn(messageOf(error));
        this.#problem = messageOf(error);
        tried();
        await sleep(TICK_MS, undefined, { signal });
      }
    }
    if (signal.aborted) await link.close();
    signal.throwIfAborted();
    this.#link = link;
    const channel = new Channel<Order>(link, this.id);
    link.serve(SUBJECTS.beat, beat, (heard) => this.#hear(heard));
    link.serve(SUBJECTS.claim(this.id), claim, ({ turn, worker, name }) => this.turns.get(turn)?.claim(worker, name));
    void channel.listen(report, (message) => this.turns.get(message.turn)?.hear(message));
    link.announce(SUBJECTS.rollCall, {});
    link.onReconnect.push(() => {
      // A server that kept the first offer drops this one, by its id.
      for (const remote of this.turns.values()) if (remote.offeredIn) this.offer(remote);
    });
    void this.#watch(link, channel);
    tried();
    return { link, channel: channel };
  }

  #hear(heard: Beat): void {
    this.workers.heard(heard);
    for (const { host, turn, lease } of heard.leases) {
      if (host !== this.id) continue;
      const remote = this.turns.get(turn);
      if (remote?.placed?.lease === lease) remote.silence = 0;
      else this.post(heard.id, { type: "stop", lease });
    }
  }

  /** Silence counts only while this host could have heard: an outage of NATS, or its own, costs no worker its turns. */
  async #watch(link: Link, channel: Channel<Order>): Promise<void> {
    while (await this.#nextTick()) {
      if (!(await link.roundTrip())) continue;
      for (const { name } of this.workers.tick()) link.log.warn(`The worker ${name} was lost.`);
      if (channel.flowing) for (const remote of this.turns.values()) remote.tick();
    }
  }

  async #tellWaiters(): Promise<void> {
    await this.introduced;
    do {
      for (const session of this.sessions) {
        try {
          reportEmptyPools(this, session);
        } catch (error) {
          session.background(error);
        }
      }
    } while (await this.#nextTick());
  }

  #nextTick(): Promise<boolean> {
    return sleep(TICK_MS, true, { signal: this.#closing.signal }).catch(() => false);
  }

  #roomiestPool(): string {
    const room = new Map<string, number>();
    const add = (pool: string | undefined, slots: number) => pool && room.set(pool, (room.get(pool) ?? 0) + slots);
    const workers = this.workers.inPool(ANY_POOL);
    for (const { pool, concurrency } of workers) add(pool, concurrency);
    for (const { offeredIn, placed } of this.turns.values())
      add(offeredIn ?? workers.find(({ id }) => id === placed?.worker)?.pool, -1);
    return workers.map(({ pool }) => pool).sort((a, b) => (room.get(b) ?? 0) - (room.get(a) ?? 0))[0] ?? "default";
  }
}
