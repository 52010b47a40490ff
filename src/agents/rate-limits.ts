// Tells a limit that passes in moments from a quota that is spent, by the words that providers use.

export const MOST_RETRIES = 5;
/** A longer wait is no reason to hold a slot: it counts as a spent quota. */
export const LONGEST_WAIT_MS = 120_000;
const FIRST_BACKOFF_MS = 500;

/** Google says "exceeded your current quota" of its per-minute limits too, so there the wait decides. */
const SPENT_QUOTA =
  /insufficient_quota|credit balance|usage.?limit|hit your (\w+ )?limit|out of (extra usage|credits)|daily quota|PerDay|quota exceeded\. check|billing_(error|hard_limit)/i;
const RATE_LIMIT = /\b429\b|rate.?limit|too many requests|resource.?exhausted/i;
const UNIT_MS: Record<string, number> = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** Reads "try again in 2h 5m" and the like. */
export function statedWaitMs(message: string): number | undefined {
  const [, span] = /(?:again|retry|resets?) (?:in|after) ((?:[\d.]+ ?[a-z]+,? ?){1,4})/i.exec(message) ?? [];
  const parts = [...(span ?? "").toLowerCase().matchAll(/([\d.]+) ?(ms|[dhms])/g)];
  const total = parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  return total > 0 ? total : undefined;
}

export function isSpentQuota(message: string): boolean {
  return SPENT_QUOTA.test(message) || (/exceeded your current quota/i.test(message) && !statedWaitMs(message));
}

export function isRateLimit(message: string): boolean {
  return RATE_LIMIT.test(message);
}

export function backoffMs(attempt: number): number {
  return FIRST_BACKOFF_MS * 2 ** attempt * (0.75 + Math.random() / 2);
}
