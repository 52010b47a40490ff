import { messageOf } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { redact } from "../../config/environment.ts";
import { FeatureStore } from "../../core/session/feature-store.ts";
import type { Session } from "../../core/session/session.ts";
import { type Alert, alertOf } from "./alerts.ts";
import { type Hook, Refused, send } from "./send.ts";

const HOOKS = ["command", "url"] as const;
/** Between tries. Together they are shorter than an idle host stays. */
const PAUSES_SECONDS = [5, 30, 120];
const MAX_TEXT = 500;
/** If a hook falls this far behind, further alerts are dropped. It is all still in the journal. */
const MAX_WAITING = 100;

interface Unsent {
  hook: Hook;
  alert: Alert;
}

/** A session's notifications, kept in its journal until they are sent. Each hook gets its own in order. */
export class Outbox {
  readonly #session: Session;
  readonly #unsent: FeatureStore<Unsent, Unsent | null>;
  readonly #sending = new Set<Hook>();

  constructor(session: Session) {
    this.#session = session;
    this.#unsent = new FeatureStore(session, "notification", (_before, unsent) => unsent ?? undefined);
  }

  get isEmpty(): boolean {
    return !this.#unsent.things.size;
  }

  /** Sends what the last host left, and all alerts from here on. */
  open(): void {
    const session = this.#session;
    session.observers.push((entry, work) => {
      const alert = alertOf(session, entry, work);
      // Not at once: the other observers have yet to hear this entry.
      if (alert)
        Promise.resolve()
          .then(() => this.#add(alert, entry.seq))
          .catch(session.background);
    });
    if (!this.isEmpty) for (const hook of HOOKS) this.#drain(hook).catch(session.background);
  }

  #shown(text: string): string {
    return oneLine(redact(text, this.#session.setup.secrets), MAX_TEXT);
  }

  #waiting(hook: Hook): [string, Unsent][] {
    return [...this.#unsent.things].filter(([, unsent]) => unsent.hook === hook);
  }

  #add(alert: Alert, seq: number): void {
    for (const hook of HOOKS) {
      if (!this.#session.setup.config.notify?.[hook] || this.#waiting(hook).length >= MAX_WAITING) continue;
      this.#unsent.record(`${hook}-${seq}`, { hook, alert: { ...alert, text: this.#shown(alert.text) } });
      this.#drain(hook).catch(this.#session.background);
    }
  }

  async #drain(hook: Hook): Promise<void> {
    if (this.#sending.has(hook)) return;
    this.#sending.add(hook);
    try {
      for (let [next] = this.#waiting(hook); next; [next] = this.#waiting(hook)) {
        await this.#session.journal.synced();
        await this.#deliver(next[1]);
        this.#unsent.record(next[0], null);
      }
    } finally {
      this.#sending.delete(hook);
    }
  }

  async #deliver({ hook, alert }: Unsent): Promise<void> {
    const session = this.#session;
    for (let tries = 0; !session.closed; tries++) {
      try {
        return await send(session, hook, alert);
      } catch (error) {
        const seconds = error instanceof Refused ? undefined : PAUSES_SECONDS[tries];
        if (seconds === undefined) {
          session.append({ type: "notice", text: `notify.${hook} failed: ${this.#shown(messageOf(error))}` });
          return;
        }
        if (!session.closed) await this.#pause(seconds);
      }
    }
  }

  #pause(seconds: number): Promise<void> {
    const { services } = this.#session;
    return new Promise((resolve) => {
      const alarm = services.timers.alarm(resolve);
      alarm.set(services.now() + seconds * 1000);
      this.#session.onClose(() => alarm.set(undefined));
    });
  }
}
