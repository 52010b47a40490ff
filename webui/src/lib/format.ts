import type { InstanceView } from "../../../protocol/views.ts";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export function age(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1440)}d`;
}

/** What an agent didn't report is unknown, never zero. */
export function usageText(
  { input_tokens, output_tokens, cost_usd, estimated, unmetered_turns }: InstanceView["usage"],
  ifUnknown = "usage unknown",
): string {
  const metered = input_tokens !== undefined || output_tokens !== undefined;
  const known = [
    metered && `${compact.format((input_tokens ?? 0) + (output_tokens ?? 0))} tokens`,
    cost_usd !== undefined && `$${cost_usd.toFixed(cost_usd < 0.1 ? 3 : 2)}`,
    estimated && "estimated",
  ].filter(Boolean);
  if (!unmetered_turns) return known.join(" · ");
  return known.length ? `at least ${known.join(" · ")}` : ifUnknown;
}

export const lastPart = (path: string) => path.split("/").findLast(Boolean) ?? path;

/** Characters that would make a command or a diff read as something that it isn't are spelled out. */
export const revealed = (text: string) =>
  text.replace(
    /(?![\n\t])[\p{Cc}\p{Bidi_Control}\u200b\u2060\ufeff]/gu,
    (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`,
  );
