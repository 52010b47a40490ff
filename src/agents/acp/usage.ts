import type { Spent } from "../../core/state/entries.ts";

/** On a prompt's response. Marked unstable in ACP, but widely sent. */
export interface ReportedUsage {
  inputTokens?: number;
  outputTokens?: number;
  cachedReadTokens?: number | null;
  cachedWriteTokens?: number | null;
}

const amount = (value: unknown) =>
  typeof value === "number" && value >= 0 && Number.isFinite(value) ? value : undefined;

export function tokensOf(usage: ReportedUsage & { totalTokens?: number }): Spent {
  const [input, output] = [amount(usage.inputTokens), amount(usage.outputTokens)];
  // Every request has some input, so all zeros means that nothing was counted.
  if (!input && !output && !amount(usage.totalTokens)) return {};
  const cached = (amount(usage.cachedReadTokens) ?? 0) + (amount(usage.cachedWriteTokens) ?? 0);
  // Some agents count cached tokens as input and some beside it. The total tells which.
  const beside = input !== undefined && (amount(usage.totalTokens) ?? Infinity) >= input + cached + (output ?? 0);
  return { input: beside ? input + cached : input, output };
}

/** What is new in running totals. If any has fallen, the agent began counting again, and all of it is new. */
export function growth(before: Spent, now: Spent): Spent {
  const units = (["input", "output", "usd"] as const).filter((unit) => amount(now[unit]) !== undefined);
  const restarted = units.some((unit) => (now[unit] ?? 0) < (before[unit] ?? 0));
  return Object.fromEntries(units.map((unit) => [unit, (now[unit] ?? 0) - (restarted ? 0 : (before[unit] ?? 0))]));
}
