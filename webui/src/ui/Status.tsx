const TONES: Record<string, string[]> = {
  working: ["running", "watching"],
  good: ["succeeded", "done", "active", "completed", "ready", "accomplished", "merged"],
  bad: ["failed", "missing", "error"],
  waiting: ["stopping", "interrupted", "exception", "paused", "attention", "waiting", "unverified", "unmerged"],
};

export const toneOf = (status: string) => Object.keys(TONES).find((tone) => TONES[tone]?.includes(status)) ?? "still";

/** A status word with its mark. With `markOnly` the word is left to screen readers and the pointer. */
export function Status({ status, markOnly }: { status: string; markOnly?: boolean }) {
  return (
    <span className={`status ${toneOf(status)}`} title={markOnly ? status : undefined}>
      <span className={markOnly ? "unseen" : undefined}>{status.replaceAll("_", " ")}</span>
    </span>
  );
}
