import type { PhaseCounts } from "../progress.ts";

/** A phase's workers, as the command line and the panel put it. */
export function phaseText({ total, completed, running, failed }: PhaseCounts): string {
  if (!total) return "no workers";
  return [`${completed} of ${total}`, running && `${running} running`, failed && `${failed} failed`]
    .filter(Boolean)
    .join(", ");
}
