import { nanoid } from "nanoid";
import type * as z from "zod";
import { CHANNEL_STREAM, type Link } from "./link.ts";
import { SUBJECTS } from "./wire.ts";

/** Messages that were read stay at least this long: a reader that crashes reads them again. */
const KEPT_AFTER_READING_MS = 60_000;

interface Batch<Out> {
  contents: Out[];
  stored: Promise<void>;
}

/** Messages between hosts and workers. They arrive in order, and wait in JetStream for a reader that is away. */
export class Channel<Out> {
  /** Nothing is known to be stuck on its way to this reader. */
  flowing = false;
  readonly #link: Link;
  readonly #subject: string;
  /** By address: the messages that go when those before them are stored. */
  readonly #filling = new Map<string, Batch<Out>>();
  readonly #last = new Map<string, Promise<void>>();
  #read = 0;
  /** By their ids: the batches that were opened and that NATS may still have, so that none is opened twice. */
  readonly #opened = new Map<string, { seq: number; object: string | undefined }>();

  constructor(link: Link, address: string) {
    this.#link = link;
    this.#subject = SUBJECTS.mail(address);
  }

  /** Resolves once NATS has the message, or the link has closed. */
  post(address: string, message: Out): Promise<void> {
    let batch = this.#filling.get(address);
    if (!batch) {
      const contents: Out[] = [];
      const stored: Promise<void> = Promise.resolve(this.#last.get(address))
        .then(() => this.#send(address, contents))
        .catch(this.#link.background)
        .then(() => {
          if (this.#last.get(address) === stored) this.#last.delete(address);
        });
      batch = { contents, stored };
      this.#filling.set(address, batch);
      this.#last.set(address, stored);
    }
    batch.contents.push(message);
    return batch.stored;
  }

  /** Reads until the link closes. */
  async listen<Schema extends z.ZodType>(schema: Schema, receive: (message: z.output<Schema>) => void): Promise<void> {
    const link = this.#link;
    let readEarlier = 0;
    const purger = setInterval(() => {
      this.#discard(Math.min(readEarlier, this.#read)).catch(link.background);
      readEarlier = this.#read;
    }, KEPT_AFTER_READING_MS).unref();
    const open = (message: unknown) => {
      try {
        receive(schema.parse(message));
      } catch (error) {
        link.background(error);
      }
    };
    while (!link.closed) await link.persist(() => this.#consume(open)).catch(link.background);
    clearInterval(purger);
  }

  /** For a reader that will never be back. */
  discardAll(): Promise<void> {
    return this.#discard(this.#read);
  }

  async #send(address: string, contents: Out[]): Promise<void> {
    this.#filling.delete(address);
    const link = this.#link;
    const data = await link.pack(contents);
    const msgID = nanoid();
    await link.persist(() => link.streams.publish(SUBJECTS.mail(address), data, { msgID }));
  }

  async #consume(open: (message: unknown) => void): Promise<void> {
    const link = this.#link;
    const { epoch } = link;
    this.flowing = false;
    // A server that lost some of its disk uses numbers again, so only a batch's id says whether it is new.
    this.#read = 0;
    const consumer = await link.streams.consumers.get(CHANNEL_STREAM, { filter_subjects: this.#subject });
    const messages = await consumer.consume({ max_messages: 256 });
    const stop = () => messages.stop();
    if (epoch.aborted) return stop();
    epoch.addEventListener("abort", stop);
    this.flowing = true;
    try {
      for await (const { seq, data, headers } of messages) {
        const id = headers?.get("Nats-Msg-Id") ?? "";
        const known = this.#opened.get(id);
        this.flowing = false;
        const unpacked = known ? undefined : await link.unpack(data).catch(link.background);
        if (epoch.aborted) return;
        this.flowing = true;
        this.#read = seq;
        this.#opened.set(id, { seq, object: (known ?? unpacked)?.object });
        if (Array.isArray(unpacked?.value)) unpacked.value.forEach(open);
      }
    } finally {
      epoch.removeEventListener("abort", stop);
    }
  }

  async #discard(upTo: number): Promise<void> {
    if (!upTo || this.#link.problem) return;
    await this.#link.manager.streams.purge(CHANNEL_STREAM, { filter: this.#subject, seq: upTo + 1 });
    for (const [id, { seq, object }] of this.#opened) {
      if (seq > upTo) continue;
      this.#link.discard(object);
      this.#opened.delete(id);
    }
  }
}
