// One connection to NATS, for a host or a worker.
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import {
  JetStreamApiError,
  type JetStreamClient,
  type JetStreamManager,
  jetstream,
  jetstreamManager,
  RetentionPolicy,
} from "@nats-io/jetstream";
import { type ObjectStore, Objm } from "@nats-io/obj";
import { connect, type NatsConnection, nanos } from "@nats-io/transport-node";
import { nanoid } from "nanoid";
import type * as z from "zod";
import type { ClusterSettings } from "../../../../protocol/config.ts";
import { messageOf, RookeryError } from "../../../../protocol/errors.ts";
import type { Environment } from "../../../config/environment.ts";
import type { Log } from "../../../lib/log.ts";
import { addressOf, hangUp, optionsOf } from "./connection.ts";
import { SUBJECTS } from "./wire.ts";

export const OFFERS = "ROOKERY_1_OFFERS";
export const CHANNEL_STREAM = "ROOKERY_1_MAIL";
const BUCKET = "ROOKERY_1_LARGE";

/** How long NATS keeps unread messages. */
export const KEPT_NS = nanos(7 * 86_400_000);
const RETRY_MS = 250;
const ROOM_FOR_HEADERS = 1024;
const NAME_IN_USE = 10058;

function newEpoch(): AbortController {
  const epoch = new AbortController();
  setMaxListeners(0, epoch.signal);
  return epoch;
}

export class Link {
  readonly nats: NatsConnection;
  readonly streams: JetStreamClient;
  readonly manager: JetStreamManager;
  readonly log: Log;
  /** Why nothing gets through at present. */
  problem: string | undefined;
  readonly onReconnect: (() => void)[] = [];
  objects!: ObjectStore;
  #epoch = newEpoch();
  #closed = false;

  private constructor(nats: NatsConnection, manager: JetStreamManager, log: Log) {
    this.nats = nats;
    this.streams = jetstream(nats);
    this.manager = manager;
    this.log = log;
  }

  /** Fails if NATS can't be reached now. Once open, it reconnects for ever. */
  static async open(settings: ClusterSettings, env: Environment, name: string, log: Log): Promise<Link> {
    let nats: NatsConnection | undefined;
    try {
      nats = await connect({ ...optionsOf(settings, env), name });
      if (!nats.info?.jetstream) throw new Error("it has no JetStream. Start it with -js");
      const link = new Link(nats, await jetstreamManager(nats, { checkAPI: false }), log);
      await link.#provision();
      void link.#watch();
      return link;
    } catch (error) {
      if (nats) await hangUp(nats);
      throw new RookeryError("disconnected", `Can't use NATS at ${addressOf(settings)}: ${messageOf(error)}.`);
    }
  }

  get closed(): boolean {
    return this.#closed;
  }

  /** Aborts when the connection is made anew or closed: whatever was under way on the old one will never end. */
  get epoch(): AbortSignal {
    return this.#epoch.signal;
  }

  /** Tries until it works, or until the link is closed. */
  async persist<T>(attempt: () => Promise<T>): Promise<T> {
    for (let failures = 0; ; failures++) {
      const { epoch } = this;
      let giveUp = () => {};
      try {
        return await new Promise<T>((resolve, reject) => {
          giveUp = () => reject(new Error("the connection was lost"));
          if (this.#closed) return giveUp();
          epoch.addEventListener("abort", giveUp);
          attempt().then(resolve, reject);
        });
      } catch (error) {
        if (this.#closed) throw error;
        if (failures === 3 && !this.problem) this.log.warn(`NATS keeps failing: ${messageOf(error)}`);
        if (!epoch.aborted) await sleep(RETRY_MS * Math.min(failures + 1, 8), undefined, { ref: false });
      } finally {
        epoch.removeEventListener("abort", giveUp);
      }
    }
  }

  /** A message for a value of any size: one that is too large for NATS names an object instead. */
  async pack(value: unknown): Promise<Uint8Array> {
    const bytes = Buffer.from(JSON.stringify(value));
    if (bytes.length + ROOM_FOR_HEADERS <= (this.nats.info?.max_payload ?? 0)) return bytes;
    const name = `message-${nanoid()}`;
    await this.persist(() => this.objects.putBlob({ name }, bytes));
    return Buffer.from(JSON.stringify(name));
  }

  /** `object` is for the reader to discard once it will not need the message again. */
  async unpack(data: Uint8Array): Promise<{ value: unknown; object?: string }> {
    const decode = (bytes: Uint8Array): unknown => JSON.parse(new TextDecoder().decode(bytes));
    const value = decode(data);
    if (typeof value !== "string") return { value };
    const bytes = await this.persist(() => this.objects.getBlob(value));
    if (!bytes) throw new Error(`NATS no longer has ${value}.`);
    return { value: decode(bytes), object: value };
  }

  discard(object: string | undefined): void {
    // If this fails, the object expires.
    if (object) this.objects.delete(object).catch(() => {});
  }

  /** Subscribes to a subject that is not stored. What `handle` returns is the reply to a request. */
  serve<Schema extends z.ZodType>(subject: string, schema: Schema, handle: (value: z.output<Schema>) => unknown): void {
    const callback = async (data: Uint8Array, respond?: (reply: Uint8Array) => void) => {
      const reply = await handle(schema.parse((await this.unpack(data)).value));
      respond?.(await this.pack({ reply }));
    };
    this.nats.subscribe(subject, {
      callback: (error, message) => {
        if (error) this.background(error);
        else callback(message.data, message.reply ? message.respond.bind(message) : undefined).catch(this.background);
      },
    });
  }

  async request(subject: string, value: object, timeout: number): Promise<unknown> {
    const { data } = await this.nats.request(subject, JSON.stringify(value), { timeout });
    const unpacked = await this.unpack(data);
    this.discard(unpacked.object);
    return (unpacked.value as { reply?: unknown }).reply;
  }

  announce(subject: string, value: object): void {
    if (!this.#closed && !this.problem) this.nats.publish(subject, JSON.stringify(value));
  }

  /** Whether the server answers. */
  roundTrip(): Promise<boolean> {
    if (this.problem) return Promise.resolve(false);
    return this.nats.flush().then(
      () => true,
      () => false,
    );
  }

  readonly background = (error: unknown): void => {
    if (!this.#closed) this.log.warn(`NATS: ${messageOf(error)}`);
  };

  async close(): Promise<void> {
    this.#closed = true;
    this.#epoch.abort();
    await hangUp(this.nats);
  }

  /** Streams that exist are left as they are, so that their owner can give them replicas or limits. */
  async #provision(): Promise<void> {
    const streams = [
      { name: OFFERS, subjects: [SUBJECTS.offers("*")], retention: RetentionPolicy.Workqueue },
      { name: CHANNEL_STREAM, subjects: [SUBJECTS.mail("*")] },
    ];
    for (const stream of streams) {
      await this.manager.streams.add({ ...stream, max_age: KEPT_NS }).catch((error) => {
        if (!(error instanceof JetStreamApiError && error.code === NAME_IN_USE)) throw error;
      });
    }
    this.objects = await new Objm(this.streams).create(BUCKET, { ttl: KEPT_NS });
  }

  async #watch(): Promise<void> {
    for await (const status of this.nats.status()) {
      if (status.type === "error") this.background(status.error);
      if (status.type === "disconnect" && !this.problem) {
        this.problem = "The connection to NATS was lost. Work goes on, and is reported when it is back.";
        this.log.warn(this.problem);
      }
      if (status.type !== "reconnect") continue;
      this.problem = undefined;
      this.log.info("Connected to NATS again.");
      const old = this.#epoch;
      this.#epoch = newEpoch();
      old.abort();
      // The server may have come back empty.
      this.persist(() => this.#provision()).catch(this.background);
      for (const listener of this.onReconnect) listener();
    }
  }
}
