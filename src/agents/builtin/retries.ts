// When a failed request to a model is sent again.
import { setTimeout as sleep } from "node:timers/promises";
import type { Turn } from "../../core/session/backend.ts";
import type { ModelRoute } from "../models.ts";
import { backoffMs, MAX_RETRIES, MAX_WAIT_MS } from "../rate-limits.ts";
import type { Failure } from "./failures.ts";

const MAX_OUTAGE_MS = 10 * 60_000;
/** The backoff stops doubling here, at about half a minute. */
const MAX_DOUBLINGS = 6;
/** A stated wait is believed for about this many attempts. Then the backoff overtakes it. */
const TRUSTED_ATTEMPTS = 8;
/** Each of these may have been paid for, or have taken a whole timeout. */
const MAX_UNUSABLE_RETRIES = 2;
/** Those that wait together don't all come back in the same moment. */
const SPREAD = 0.1;

/** What the tasks that use one key at one address know together. */
interface Account {
  hasAnswered: boolean;
  pause?: { until: number; cause: string };
}

const accounts = new Map<string, Account>();

/** The attempts at one request. */
export class Retries {
  readonly #turn: Pick<Turn, "retrying" | "signal">;
  readonly #account: Account;
  readonly #counts = new Map<Failure["kind"], number>();
  #waitedMs = 0;
  #pause: Account["pause"];

  constructor(turn: Pick<Turn, "retrying" | "signal">, { baseUrl, apiKey }: Pick<ModelRoute, "baseUrl" | "apiKey">) {
    this.#turn = turn;
    this.#account = accounts.getOrInsert(`${baseUrl} ${apiKey}`, { hasAnswered: false });
  }

  /** Waits out this request's last failure, and any limit that another task has met. */
  async wait(): Promise<void> {
    const shared = this.#account.pause;
    const pause = shared && shared.until > (this.#pause?.until ?? Date.now()) ? shared : this.#pause;
    this.#pause = undefined;
    if (!pause) return;
    const ms = Math.max(0, pause.until - Date.now()) * (1 + Math.random() * SPREAD);
    this.#turn.retrying(pause.cause, Date.now() + ms);
    await sleep(ms, undefined, { signal: this.#turn.signal });
  }

  succeeded(): void {
    this.#account.hasAnswered = true;
  }

  /** Returns how long the next attempt will wait, or undefined if there is to be none. */
  failed({ kind, cause, waitMs: stated }: Pick<Failure, "kind" | "cause" | "waitMs">): number | undefined {
    const attempt = this.#counts.get(kind) ?? 0;
    this.#counts.set(kind, attempt + 1);
    const doublings = Math.min(MAX_DOUBLINGS, stated === undefined ? attempt : attempt - TRUSTED_ATTEMPTS);
    const waitMs = Math.max(stated ?? 0, backoffMs(doublings));
    if (waitMs > MAX_WAIT_MS || !this.#mayRetry(kind, attempt)) return undefined;
    this.#waitedMs += waitMs;
    this.#pause = { until: Date.now() + waitMs, cause };
    if (kind === "limited" && this.#pause.until > (this.#account.pause?.until ?? 0)) this.#account.pause = this.#pause;
    return waitMs;
  }

  #mayRetry(kind: Failure["kind"], attempt: number): boolean {
    if (kind === "refused" || kind === "overflow") return false;
    if (kind === "unusable") return attempt < MAX_UNUSABLE_RETRIES;
    // An address that has never answered is more likely wrong than down.
    if (kind === "broken" || (kind === "unreachable" && !this.#account.hasAnswered)) return attempt < MAX_RETRIES;
    return this.#waitedMs < MAX_OUTAGE_MS;
  }
}
