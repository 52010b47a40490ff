// How the report, the command line and the panel put a campaign into words.

import { durationText } from "../../format/time.ts";
import type { CampaignView, TrialView } from "./index.ts";

/** A word for a POSIX shell, which arrives as exactly this text. */
export function shellWord(text: string): string {
  return /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

export function valuesText(values: TrialView["config"]): string {
  return Object.entries(values)
    .map(([name, value]) => `${name}=${/^[\w.+-]+$/.test(String(value)) ? value : JSON.stringify(value)}`)
    .join(" ");
}

export function budgetText({ meter, used, total }: CampaignView["budget"]): string {
  return meter === "look" ? `${used} of ${total} looks` : `${durationText(used)} of ${durationText(total)} (${meter})`;
}

export function trialText({ id, config, status, exit_code, reason, readings }: TrialView): string {
  const why = reason ?? (exit_code ? `exit code ${exit_code}` : "");
  const head = [id, valuesText(config)].filter(Boolean).join(" ");
  return [`${head}: ${status}${why && ` (${why})`}`, valuesText(readings)].filter(Boolean).join(", ");
}

export function comparison({ best, baseline, goal }: CampaignView): string {
  if (!best || !baseline) return "";
  const change = best.value - baseline.value;
  if (!change) return "the same as the baseline";
  const size = baseline.value
    ? `${Number(Math.abs((change / baseline.value) * 100).toPrecision(3))}%`
    : Math.abs(change);
  return `${size} ${change < 0 === (goal === "min") ? "better" : "worse"} than the baseline`;
}

export function isOpen({ status }: Pick<TrialView, "status">): boolean {
  return status === "pending" || status === "running" || status === "unknown";
}

export function stopText(stop: { stopped: string[]; unconfirmed: string[]; problem?: string }): string {
  const lines = [stop.stopped.length ? `Stopped: ${stop.stopped.join(", ")}.` : ""];
  if (stop.unconfirmed.length) {
    lines.push(`Not confirmed, and may still be running: ${stop.unconfirmed.join(", ")}. ${stop.problem ?? ""}`.trim());
  }
  return lines.filter(Boolean).join("\n") || "No job was running.";
}
