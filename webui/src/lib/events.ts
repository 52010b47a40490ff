import { useEffect, useEffectEvent } from "react";
import type { Subscription } from "../../../protocol/client.ts";
import type { SessionEvent } from "../../../protocol/events.ts";
import { call, client, onReconnect } from "./connection.ts";

type Listener = (event: SessionEvent) => void;

/** One subscription a session, however many components listen. Streamed text goes only to the history that shows it. */
class Channel {
  readonly listeners = new Set<Listener>();
  readonly #sessionId: string;
  #subscription: Promise<Subscription> | undefined;
  readonly #stopRetrying = onReconnect(() => void this.ready().catch(() => {}));

  constructor(sessionId: string) {
    this.#sessionId = sessionId;
  }

  ready(): Promise<Subscription> {
    this.#subscription ??= this.#subscribe().catch((error) => {
      this.#subscription = undefined;
      throw error;
    });
    return this.#subscription;
  }

  close(): void {
    this.#stopRetrying();
    this.#subscription?.then((subscription) => subscription.unsubscribe()).catch(() => {});
  }

  async #subscribe(): Promise<Subscription> {
    // Without a place to start from, the host would replay every running turn.
    const { seq } = await call("tasks.list", { session_key: this.#sessionId, id: "" });
    const tell: Listener = (event) => {
      for (const listener of this.listeners) listener(event);
    };
    return (await client).subscribe(this.#sessionId, tell, { afterSeq: seq, only: "changes" });
  }
}

const channels = new Map<string, Channel>();

interface Listening {
  /** A snapshot that is taken after this has resolved misses nothing. */
  ready(): Promise<unknown>;
  stop(): void;
}

export function listen(sessionId: string, listener: Listener): Listening {
  const channel = channels.get(sessionId) ?? new Channel(sessionId);
  channels.set(sessionId, channel);
  channel.listeners.add(listener);
  channel.ready().catch(() => {});
  return {
    ready: () => channel.ready(),
    stop() {
      channel.listeners.delete(listener);
      if (channel.listeners.size) return;
      channels.delete(sessionId);
      channel.close();
    },
  };
}

/** Hears a session's events from now on. */
export function useEvents(sessionId: string, listener: Listener): void {
  const hear = useEffectEvent(listener);
  useEffect(() => listen(sessionId, (event) => hear(event)).stop, [sessionId]);
}
