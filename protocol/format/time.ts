const UNITS = { d: 86_400, h: 3600, m: 60, s: 1 };
const PART = /(\d+(?:\.\d+)?)\s*([dhms])\s*/g;

export const DURATION_HINT = "give a time such as 90s, 30m or 2d12h";

/** The seconds in a text such as "2d12h". Undefined if it is no such text. */
export function parseDuration(given: string): number | undefined {
  const text = given.trim();
  if (!text || text.length > 40 || text.replace(PART, "")) return undefined;
  const parts = [...text.matchAll(PART)];
  return parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * UNITS[unit as keyof typeof UNITS], 0);
}

/** In its two largest units. */
export function durationText(seconds: number): string {
  if (seconds < 59.5) return `${Number(seconds.toFixed(seconds < 10 ? 2 : 0))}s`;
  let rest = Math.round(seconds);
  const parts = Object.entries(UNITS).map(([unit, size]) => {
    const amount = Math.floor(rest / size);
    rest -= amount * size;
    return amount ? `${amount}${unit}` : "";
  });
  return parts.slice(parts.findIndex(Boolean)).slice(0, 2).join("");
}

export function duration(ms: number): string {
  if (ms >= 1 && ms < 999.5) return `${Math.round(ms)}ms`;
  return durationText(Math.max(0, Math.round(ms / 100) / 10));
}

export const isoTime = (ms: number | undefined) => (ms === undefined ? undefined : new Date(ms).toISOString());
