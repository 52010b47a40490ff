import type { Channel } from "../transport/channel.ts";
import type { Answer, Ask, Assignment, Report, WorkerEvent } from "../transport/wire.ts";

/** While NATS is away, streamed text past this is dropped. The reply itself comes whole at the end. */
const MAX_TEXT_HELD = 8 * 1024 * 1024;
const LINGER_MS = 20;

/** Tells the host what happens under one lease, and puts questions to it. */
export class Reporter {
  readonly #channel: Channel<Report>;
  readonly #assignment: Assignment;
  readonly #asks = new Map<number, { ask: Ask; resolve(answer: Answer): void }>();
  #waiting: WorkerEvent[] = [];
  #textHeld = 0;
  #told = 0;
  #asked = 0;
  #sending: Promise<void> | undefined;
  #lingering: NodeJS.Timeout | undefined;
  #refusal: Answer | undefined;

  constructor(channel: Channel<Report>, assignment: Assignment) {
    this.#channel = channel;
    this.#assignment = assignment;
  }

  /** Resolves once NATS has all that was told so far. */
  tell(workerEvent: WorkerEvent): Promise<void> {
    const isStream = workerEvent.type === "text" || workerEvent.type === "thinking";
    if (!isStream || this.#textHeld < MAX_TEXT_HELD) this.#waiting.push(workerEvent);
    if (isStream) this.#textHeld += workerEvent.text.length;
    return this.#flush();
  }

  /** For events that can wait briefly to be batched, so that a quick turn is one message. */
  mention(workerEvent: WorkerEvent): void {
    this.#waiting.push(workerEvent);
    this.#lingering ??= setTimeout(() => this.#flush(), LINGER_MS);
  }

  ask(ask: Ask): Promise<Answer> {
    if (this.#refusal) return Promise.resolve(this.#refusal);
    const id = this.#asked++;
    void this.tell({ type: "ask", id, ask });
    return new Promise((resolve) => this.#asks.set(id, { ask, resolve }));
  }

  answer(id: number, answer: Answer): void {
    this.#asks.get(id)?.resolve(answer);
    this.#asks.delete(id);
  }

  askAgain(): void {
    for (const [id, { ask }] of this.#asks) void this.tell({ type: "ask", id, ask });
  }

  /** Answers no to all that is asked, now and later. */
  refuse(reason: string): void {
    this.#refusal ??= { allowed: false, reason };
    for (const id of this.#asks.keys()) this.answer(id, this.#refusal);
  }

  #flush(): Promise<void> {
    clearTimeout(this.#lingering);
    this.#lingering = undefined;
    this.#sending ??= this.#send();
    return this.#sending;
  }

  async #send(): Promise<void> {
    const { host, turn, lease } = this.#assignment;
    // What happens in one go is one message.
    await new Promise(setImmediate);
    while (this.#waiting.length) {
      const [events, from] = [this.#waiting, this.#told];
      this.#waiting = [];
      this.#textHeld = 0;
      this.#told += events.length;
      await this.#channel.post(host, { turn, lease, from, happenings: events });
    }
    this.#sending = undefined;
  }
}
