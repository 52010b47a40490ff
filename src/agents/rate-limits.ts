// Tells apart, by the words that providers use: a rate limit, a quota that resets, and an account with no credit.
import { QuotaSpent } from "../core/session/backend.ts";

export const MAX_RETRIES = 5;
/** A longer wait is no reason to hold a slot: it counts as a spent quota. */
export const MAX_WAIT_MS = 120_000;
const FIRST_BACKOFF_MS = 500;

const NO_CREDIT = new RegExp(
  [
    "insufficient_quota|billing_hard_limit|billing_not_active", // OpenAI
    "credit_balance_exhausted|(organization|project)_spend_limit_exceeded",
    "exceeded your current quota.{0,200}platform\\.openai\\.com",
    "quota exceeded\\. check your plan", // Codex
    "credit balance|billing_error", // Anthropic
    "insufficient[ _](credits?|balance|funds)|requires more credits|out of credits", // OpenRouter, DeepSeek
    "credits are depleted", // Gemini
    "used all available credits|have any credits", // xAI
    "exceeded_current_quota_error", // Moonshot
  ].join("|"),
  "i",
);
const SPENT_QUOTA = /usage.?limit|hit your (\w+ )?limit|out of extra usage|daily quota|PerDay/i;
const RATE_LIMIT = /\b429\b|rate.?limit|too many requests|resource.?exhausted/i;
const OUTAGE = /\b5(0[0234]|29)\b|overloaded|service unavailable|internal server error|connection (error|refused)/i;
const UNIT_MS: Record<string, number> = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

function spanMs(message: string): number {
  const [, span] = /(?:again|retry|resets?) (?:in|after) ((?:[\d.]+ ?[a-z]+,? ?){1,4})/i.exec(message) ?? [];
  const parts = [...(span ?? "").toLowerCase().matchAll(/([\d.]+) ?(ms|[dhms])/g)];
  return parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
}

/** Anthropic's "regain access on 2027-02-01 at 00:00 UTC". */
function untilDateMs(message: string, now: number): number {
  const [, day, time] = /on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC/.exec(message) ?? [];
  return Date.parse(`${day}T${time}Z`) - now;
}

/** Claude Code's "resets 3pm (Europe/Berlin)" and Codex's "try again at 3:05 PM", which is in local time. */
function untilClockMs(message: string, now: number): number {
  const [, hour, minute = 0, half, zone = Temporal.Now.timeZoneId()] =
    /(?:resets(?: at)?|again at) (\d\d?)(?::(\d\d))? ?([ap])m\b(?: \(([\w/+-]+)\))?/i.exec(message) ?? [];
  if (!half) return 0;
  try {
    const time = { hour: (Number(hour) % 12) + (half.toLowerCase() === "p" ? 12 : 0), minute: Number(minute) };
    const today = Temporal.Instant.fromEpochMilliseconds(now).toZonedDateTimeISO(zone).withPlainTime(time);
    // The time is cut to the minute, so one that has only just passed is still today's.
    const reset = today.add({ minutes: 1 });
    return (reset.epochMilliseconds > now ? reset : reset.add({ days: 1 })).epochMilliseconds - now;
  } catch {
    return 0; // What stood in brackets was no time zone.
  }
}

/** Reads "try again in 2h 5m", "resets 3pm" and the like. */
export function statedWaitMs(message: string, now = Date.now()): number | undefined {
  return [spanMs(message), untilDateMs(message, now), untilClockMs(message, now)].find((ms) => ms > 0);
}

/** Google says "exceeded your current quota" of its per-minute limits too, so there the wait decides. */
export function isSpentQuota(message: string): boolean {
  if (NO_CREDIT.test(message) || SPENT_QUOTA.test(message)) return true;
  return /exceeded your current quota/i.test(message) && !statedWaitMs(message);
}

interface Refusal {
  /** The provider's whole answer, where the message is only a part of it. */
  body?: string;
  status?: number;
  /** From a header such as Retry-After. */
  waitMs?: number;
}

/** The error to throw if trying again within this turn is of no use: there is no credit, or a quota is spent. */
export function quotaError(message: string, { body = message, status, waitMs }: Refusal = {}): QuotaSpent | undefined {
  const stated = statedWaitMs(body);
  if (status === 402 || (NO_CREDIT.test(body) && !stated)) return new QuotaSpent(message, undefined, true);
  // A header may speak of a shorter limit than the one that is spent.
  return isSpentQuota(body) ? new QuotaSpent(message, Math.max(waitMs ?? 0, stated ?? 0) || undefined) : undefined;
}

export function isRateLimit(message: string): boolean {
  return RATE_LIMIT.test(message);
}

export const isOutage = (message: string) => OUTAGE.test(message) || isRateLimit(message);

export function backoffMs(attempt: number): number {
  return FIRST_BACKOFF_MS * 2 ** attempt * (0.75 + Math.random() / 2);
}
