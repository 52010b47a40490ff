import { useEffect, useMemo, useSyncExternalStore } from "react";
import type { Subscription } from "../../../protocol/client.ts";
import type { Target } from "../../../protocol/common.ts";
import { messageOf } from "../../../protocol/errors.ts";
import type { SessionEvent } from "../../../protocol/events.ts";
import { call, client, onReconnect } from "../lib/connection.ts";
import { isDisconnection } from "../lib/query.ts";
import { createStore } from "../lib/store.ts";
import { apply, type Conversation, type Item, itemsOf, prepend } from "./items.ts";

const PAGE_ROWS = 150;
/** While the reader is at the end, older items are let go. Scrolling up fetches them again. */
const MAX_ITEMS = 600;

/** A reply is parsed and laid out again each time, so the longer it gets, the less often it is drawn. */
function redrawDelay(last: Item | undefined): number {
  return Math.min(50 + (last?.kind === "reply" || last?.kind === "thinking" ? last.text.length / 200 : 0), 400);
}

export interface Shown {
  /** None until the first page has come. */
  items?: Item[];
  running: ReadonlySet<string>;
  hasEarlier: boolean;
  /** This change was at the start of the list. */
  shifted?: boolean;
  error?: string;
}

/** A lane's conversation: a page of history, then each event after it, exactly once. */
export class History {
  readonly shown = createStore<Shown>({ running: new Set(), hasEarlier: false });
  /** The reader is at the end. */
  following = true;
  readonly #sessionId: string;
  readonly target: Target | undefined;
  #conversation: Conversation = { items: [], running: new Set() };
  #subscription: Promise<Subscription> | undefined;
  /** Rises when a load is given up. */
  #round = 0;
  #before: number | undefined;
  #paging = false;
  #redraw: ReturnType<typeof setTimeout> | undefined;

  constructor(sessionId: string, target: Target | undefined) {
    this.#sessionId = sessionId;
    this.target = target;
  }

  /** Returns the way to stop. */
  start(): () => void {
    // A host that was killed may have streamed text that it never stored, so catching up isn't enough.
    const stopReloading = onReconnect(this.load);
    void this.load();
    return () => {
      stopReloading();
      this.#hangUp();
    };
  }

  readonly load = async (): Promise<void> => {
    this.#hangUp();
    const round = this.#round;
    try {
      const [open, { rows, seq, before }] = [await client, await this.#page()];
      if (round !== this.#round) return;
      const running = new Set(rows.filter((row) => row.live).map((row) => row.call_id));
      this.#conversation = { items: itemsOf(rows), running };
      [this.#before, this.following] = [before, true];
      this.#show();
      const hear = (event: SessionEvent) => round === this.#round && this.#hear(event);
      this.#subscription = open.subscribe(this.#sessionId, hear, { afterSeq: seq, only: this.target ?? "host" });
      await this.#subscription;
    } catch (error) {
      if (round === this.#round && !isDisconnection(error))
        this.shown.set({ ...this.shown.get(), error: messageOf(error) });
    }
  };

  readonly loadEarlier = async (): Promise<void> => {
    const [conversation, from] = [this.#conversation, this.#before];
    if (from === undefined || this.#paging) return;
    this.#paging = true;
    const { rows, before } = await this.#page(from).finally(() => {
      this.#paging = false;
    });
    if (conversation !== this.#conversation || from !== this.#before) return;
    conversation.items = prepend(itemsOf(rows), conversation.items);
    this.#before = before;
    this.#show(true);
  };

  async #page(before?: number) {
    const page = { session_key: this.#sessionId, limit: PAGE_ROWS, before };
    const { turns: rows, seq } = this.target
      ? await call("subagents.instance.history", { ...page, ...this.target })
      : await call("session.resume", page).then(({ messages, seq }) => ({
          turns: messages.map((message) => ({ ...message, content: message.text })),
          seq,
        }));
    return { rows, seq, before: rows.length === PAGE_ROWS ? rows[0]?.seq : undefined };
  }

  #hangUp(): void {
    this.#round++;
    this.#subscription?.then((subscription) => subscription.unsubscribe()).catch(() => {});
    this.#subscription = undefined;
  }

  #hear(event: SessionEvent): void {
    if (event.type === "conversation.rewound") return void this.load();
    apply(this.#conversation, event);
    this.#redraw ??= setTimeout(() => this.#show(), redrawDelay(this.#conversation.items.at(-1)));
  }

  #show(shifted = false): void {
    clearTimeout(this.#redraw);
    this.#redraw = undefined;
    const { items, running } = this.#conversation;
    if (this.following && !shifted && items.length > MAX_ITEMS) {
      // A prompt starts a row of history, so the next page ends just where this one begins.
      const first = items.findLastIndex((item, i) => item.kind === "prompt" && i <= items.length - MAX_ITEMS / 2);
      if (first > 0) {
        this.#before = items[first]?.seq;
        items.splice(0, first);
      }
    }
    this.shown.set({ items: [...items], running: new Set(running), hasEarlier: this.#before !== undefined, shifted });
  }
}

/** With no `target`, the main conversation. */
export function useHistory(sessionId: string, target?: Target): History {
  const { agent, handle } = target ?? {};
  const history = useMemo(
    () => new History(sessionId, agent && handle ? { agent, handle } : undefined),
    [sessionId, agent, handle],
  );
  useEffect(() => history.start(), [history]);
  return history;
}

export function useBusy({ shown }: History): boolean {
  return useSyncExternalStore(shown.subscribe, () => shown.get().running.size > 0);
}
