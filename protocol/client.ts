import { JSONRPCClient, JSONRPCErrorException } from "json-rpc-2.0";
import type { Only } from "./common.ts";
import { questionIdOf } from "./enums.ts";
import { ERROR_CODES, type ErrorName, RookeryError } from "./errors.ts";
import type { Notification, QuestionNotice, SessionEvent } from "./events.ts";
import type { Call } from "./methods.ts";

/** The part of a WebSocket that browsers and `ws` have in common. */
export interface Socket {
  send(frame: string): void;
  close(): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "close", listener: (event: { reason?: string }) => void): void;
}

export interface ClientOptions {
  /** Resolves with an open socket. Called again after each loss. */
  dial(): Promise<Socket>;
  /** How long a call made while the host is away waits for it. */
  patienceMs?: number;
}

export interface Subscription {
  unsubscribe(): Promise<void>;
}

interface Watch {
  sessionId: string;
  listener(event: SessionEvent): void;
  lastSeq: number | undefined;
  only: Only | undefined;
  id?: string;
}

const FIRST_RETRY_MS = 50;
const MAX_RETRY_MS = 2000;

function toRookeryError(error: unknown): unknown {
  if (!(error instanceof JSONRPCErrorException)) return error;
  const known = Object.hasOwn(ERROR_CODES, error.message);
  // The library rejects a lost connection's calls with no data.
  return new RookeryError(known ? (error.message as ErrorName) : "disconnected", error.data?.detail ?? error.message);
}

/** A typed client that reconnects by itself, and then catches up on events with no gap and no double. */
export class Client {
  readonly #options: ClientOptions;
  readonly #rpc = new JSONRPCClient((request) => this.#socket?.send(JSON.stringify(request)));
  readonly #watches = new Set<Watch>();
  readonly #questionListeners = new Set<(notice: QuestionNotice) => void>();
  readonly #stateListeners = new Set<(connected: boolean) => void>();
  readonly #openQuestions = new Map<string, QuestionNotice>();
  /** Events can arrive in the same read as the reply that names their subscription. */
  #early: Notification[] = [];
  #subscribing = 0;
  #socket: Socket | undefined;
  #retry: ReturnType<typeof setTimeout> | undefined;
  #closed = false;

  private constructor(options: ClientOptions) {
    this.#options = options;
  }

  static async open(options: ClientOptions): Promise<Client> {
    const client = new Client(options);
    client.#adopt(await options.dial());
    return client;
  }

  /** A call that is under way when the connection drops fails with `disconnected`: it may or may not have happened. */
  readonly call: Call = async (method: string, params?: object) => {
    if (!this.#socket) await this.#reconnection();
    try {
      return await this.#rpc.request(method, params ?? {});
    } catch (error) {
      throw toRookeryError(error);
    }
  };

  async subscribe(
    sessionId: string,
    listener: (event: SessionEvent) => void,
    options: { afterSeq?: number; only?: Only } = {},
  ): Promise<Subscription> {
    const watch: Watch = { sessionId, listener, lastSeq: options.afterSeq, only: options.only };
    await this.#attach(watch);
    return {
      unsubscribe: async () => {
        this.#watches.delete(watch);
        if (watch.id && this.#socket) await this.call("turn.unsubscribe", { subscription_id: watch.id });
      },
    };
  }

  /** Approvals and questions of the subscribed sessions; those already open come first. Returns the way to stop. */
  onQuestion(listener: (notice: QuestionNotice) => void): () => void {
    for (const notice of this.#openQuestions.values()) listener(notice);
    this.#questionListeners.add(listener);
    return () => this.#questionListeners.delete(listener);
  }

  onConnection(listener: (connected: boolean) => void): () => void {
    this.#stateListeners.add(listener);
    return () => this.#stateListeners.delete(listener);
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#retry);
    this.#socket?.close();
  }

  async #attach(watch: Watch): Promise<void> {
    this.#subscribing++;
    try {
      const reply = await this.call("turn.subscribe", {
        session_key: watch.sessionId,
        after_seq: watch.lastSeq,
        only: watch.only,
      });
      // A watch that was given up while it reconnected stays given up.
      if (watch.id && !this.#watches.has(watch)) {
        await this.call("turn.unsubscribe", { subscription_id: reply.subscription_id });
        return;
      }
      watch.id = reply.subscription_id;
      watch.lastSeq ??= reply.seq;
      this.#watches.add(watch);
    } finally {
      this.#subscribing--;
      for (const notification of this.#early.splice(0)) this.#notify(notification);
    }
  }

  #adopt(socket: Socket): void {
    this.#socket = socket;
    socket.addEventListener("message", ({ data }) => {
      const frame = JSON.parse(String(data));
      if ("method" in frame) this.#notify(frame);
      else this.#rpc.receive(frame);
    });
    socket.addEventListener("close", ({ reason }) => {
      this.#socket = undefined;
      this.#early = [];
      this.#rpc.rejectAllPendingRequests(reason || "The connection to the host was lost.");
      for (const listener of this.#stateListeners) listener(false);
      this.#redial(FIRST_RETRY_MS);
    });
  }

  #redial(delay: number): void {
    if (this.#closed) return;
    this.#retry = setTimeout(async () => {
      const socket = await this.#options.dial().catch(() => undefined);
      if (!socket) return this.#redial(Math.min(delay * 2, MAX_RETRY_MS));
      if (this.#closed) return socket.close();
      this.#adopt(socket);
      for (const watch of this.#watches) {
        // Another loss brings another try, and a deleted session has nothing more to tell.
        this.#attach(watch).catch(() => {});
      }
      for (const listener of this.#stateListeners) listener(true);
    }, delay);
  }

  #reconnection(): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#closed) return reject(new RookeryError("disconnected", "This client is closed."));
      const timer = setTimeout(() => {
        stop();
        reject(new RookeryError("disconnected", "The host does not answer. Start it with `rookery serve`."));
      }, this.#options.patienceMs ?? 10_000);
      const stop = this.onConnection(() => {
        stop();
        clearTimeout(timer);
        resolve();
      });
    });
  }

  #notify(notification: Notification): void {
    if (notification.method !== "event") {
      this.#question(notification);
      return;
    }
    const { subscription_id, event } = notification.params;
    for (const watch of this.#watches) {
      if (watch.id !== subscription_id) continue;
      watch.lastSeq = Math.max(watch.lastSeq ?? 0, event.seq);
      watch.listener(event);
      return;
    }
    if (this.#subscribing) this.#early.push(notification);
  }

  #question(notice: QuestionNotice): void {
    const id = questionIdOf(notice.params);
    const opens = notice.method.endsWith(".request");
    if (opens === this.#openQuestions.has(id)) return;
    if (opens) this.#openQuestions.set(id, notice);
    else this.#openQuestions.delete(id);
    for (const listener of this.#questionListeners) listener(notice);
  }
}
