import { setTimeout as sleep } from "node:timers/promises";
import { nanoid } from "nanoid";
import type { Only } from "../../protocol/common.ts";
import { RookeryError } from "../../protocol/errors.ts";
import { Watchers } from "../core/lifecycle/session-manager.ts";
import { Feed, type FeedItem, runningSoFar } from "../core/session/feed.ts";
import type { Session } from "../core/session/session.ts";
import { SEQ_STEP } from "../core/state/entries.ts";
import { eventsOf } from "../views/events.ts";
import { questionNotice } from "../views/views.ts";
import { isWanted, withTextJoined } from "./event-filter.ts";
import type { HostParts, Peer } from "./request.ts";

const REOPEN_MS = 250;
/** Between the batches of a narrowed subscription. */
const BATCH_MS = 50;

/** Carries one session's events to one client, as fast as that client reads them. */
export class Subscription {
  readonly id = `sub-${nanoid(10)}`;
  readonly #host: HostParts;
  readonly #peer: Peer;
  readonly #only: Only | undefined;
  /** The last event that the client has. */
  #seq: number;
  #ended = false;
  /** The feed of a quiet session never wakes, so the end can't wait for it to let the session go. */
  #unwatch: (() => void) | undefined;

  constructor(host: HostParts, peer: Peer, session: Session, afterSeq: number | undefined, only?: Only) {
    const { subscriptions } = session.setup.config.limits;
    if (peer.subscriptions.size >= subscriptions) {
      throw new RookeryError(
        "subscription_capacity_exceeded",
        `limits.subscriptions is ${subscriptions} for one connection. End one first.`,
      );
    }
    this.#host = host;
    this.#peer = peer;
    this.#only = only;
    const now = session.checkpoint();
    this.#seq = Math.min(afterSeq ?? now, now);
    peer.subscriptions.set(this.id, () => {
      this.#ended = true;
      this.#unwatch?.();
    });
    void this.#run(session, afterSeq === undefined ? runningSoFar(session) : []);
  }

  async #run(first: Session, soFar: Iterable<FeedItem>): Promise<void> {
    let session: Session | undefined = first;
    while (session && !this.#ended) {
      try {
        await this.#follow(session, session === first ? soFar : []);
      } catch (error) {
        session.background(error);
      }
      session = await this.#reopened(session);
    }
    this.#peer.subscriptions.delete(this.id);
  }

  /** A session that was closed, by a client or a full disk, is followed again once something else has opened it. */
  async #reopened(closed: Session): Promise<Session | undefined> {
    while (closed.closed && closed.closed.kind !== "disconnected" && !this.#ended) {
      await sleep(REOPEN_MS, undefined, { ref: false });
      const session = this.#host.sessions.open.find(({ id }) => id === closed.id);
      if (session) return session;
    }
    return undefined;
  }

  async #follow(session: Session, soFar: Iterable<FeedItem>): Promise<void> {
    // The feed counts in whole entries, and the client may have only the first events of one.
    const feed = new Feed(session, this.#seq - (this.#seq % SEQ_STEP));
    const questions = [...session.state.questions.values()];
    const questionsAt = session.checkpoint();
    const watchers = session.service(Watchers);
    watchers.count++;
    this.#unwatch = () => {
      this.#unwatch = undefined;
      watchers.count--;
    };
    try {
      await session.journal.synced();
      // The answer that names this subscription goes out first.
      await new Promise(setImmediate);
      await this.#send(session, soFar, 0, Infinity);
      for (const question of questions) this.#peer.notify(questionNotice(session, question));
      while (!this.#ended) {
        await this.#send(session, await feed.next(), this.#seq, questionsAt);
        if (this.#only) await sleep(BATCH_MS, undefined, { ref: false });
      }
    } finally {
      this.#unwatch?.();
    }
  }

  async #send(session: Session, items: Iterable<FeedItem>, afterSeq: number, questionsAt: number): Promise<void> {
    const [peer, only] = [this.#peer, this.#only];
    for (const item of only ? withTextJoined(session, items, only) : items) {
      if (this.#ended) return;
      if ("type" in item && item.type === "question" && item.seq > questionsAt)
        peer.notify(questionNotice(session, item.facts));
      if ("type" in item && item.type === "answer") {
        const closed = { conversation_id: session.id, reason: item.expired ? "expired" : (item.choice ?? "answered") };
        if (item.kind === "approval")
          peer.notify({ method: "approval.closed", params: { approval_id: item.question, ...closed } });
        else peer.notify({ method: "clarify.closed", params: { request_id: item.question, ...closed } });
      }
      const events = eventsOf(session, item);
      events.forEach((event, i) => {
        const seq = item.seq - (events.length - 1 - i);
        if (seq > afterSeq && isWanted(event, only))
          peer.notify({ method: "event", params: { subscription_id: this.id, event: Object.assign(event, { seq }) } });
      });
      this.#seq = Math.max(this.#seq, item.seq);
      const backlog = peer.backlog();
      if (backlog) await backlog;
    }
  }
}
