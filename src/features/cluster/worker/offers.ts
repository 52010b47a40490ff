import { AckPolicy, type JsMsg } from "@nats-io/jetstream";
import { nanos } from "@nats-io/transport-node";
import { type Link, OFFERS } from "../transport/link.ts";
import { type Assignment, assignment, offer, SUBJECTS } from "../transport/wire.ts";

/** An offer that a frozen or killed worker took goes to another after this. */
const REDELIVER_MS = 5000;
const CLAIM_MS = 4000;
const HOST_AWAY_MS = 1000;
const POLL_MS = 10_000;

export interface Taker {
  readonly id: string;
  readonly name: string;
  /** Resolves once it has a free slot, with false if it takes no more work. */
  vacancy(): Promise<boolean>;
  /** Holds a slot until `claimed` settles. False if there is none. */
  take(claim: () => Promise<Assignment | undefined>): boolean;
}

async function claim(link: Link, message: JsMsg, { id, name }: Taker): Promise<Assignment | undefined> {
  try {
    const { host, turn } = offer.parse(message.json());
    // A host that is away gives out nothing, so the offer waits for it.
    const reply = await link.request(SUBJECTS.claim(host), { turn, worker: id, name }, CLAIM_MS).catch(() => null);
    if (reply === null) return void message.nak(Math.min(HOST_AWAY_MS * message.info.deliveryCount, 30_000));
    message.ack();
    return assignment.optional().parse(reply);
  } catch (error) {
    link.background(error);
    if (!link.closed) message.term();
    return undefined;
  }
}

/** Takes a pool's offers, one for each free slot, until `leaving` aborts. */
export async function takeOffers(link: Link, pool: string, taker: Taker, leaving: AbortSignal): Promise<void> {
  async function takeWhileConnected(): Promise<void> {
    const { epoch } = link;
    const info = await link.manager.consumers.add(OFFERS, {
      durable_name: pool,
      filter_subject: SUBJECTS.offers(pool),
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(REDELIVER_MS),
      max_ack_pending: -1,
    });
    const consumer = link.streams.consumers.getConsumerFromInfo(info);
    while ((await taker.vacancy()) && !epoch.aborted) {
      const messages = await consumer.fetch({ max_messages: 1, expires: POLL_MS });
      const stop = () => messages.stop();
      for (const signal of [epoch, leaving]) signal.addEventListener("abort", stop);
      try {
        for await (const message of messages) if (!taker.take(() => claim(link, message, taker))) message.nak();
      } finally {
        for (const signal of [epoch, leaving]) signal.removeEventListener("abort", stop);
      }
    }
  }
  while (!leaving.aborted && !link.closed) await link.persist(takeWhileConnected).catch(link.background);
}
