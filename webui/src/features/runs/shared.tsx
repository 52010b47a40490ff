import type { SessionEvent } from "../../../../protocol/events.ts";
import type { NodeFile, RunSummary } from "../../../../protocol/views.ts";
import { shownStatus } from "../../../../protocol/waiting.ts";
import { href, route } from "../../lib/route.ts";

export const runHref = (sessionId: string, ...path: string[]) =>
  href({ sessionId, view: "runs", path, instance: route.get().instance });

export const concerns = (runId: string) => (event: SessionEvent) =>
  "run_id" in event.payload && event.payload.run_id === runId;

export const labelOf = (node: NodeFile) => node.node_summary || node.node;

export const foldLabel = (members: NodeFile[]) => `${members.length} × ${members[0]?.phase || members[0]?.subagent}`;

export function tally(nodes: NodeFile[]): RunSummary & { running: number } {
  const count = (status: string) => nodes.filter((node) => shownStatus(node) === status).length;
  return {
    total: nodes.length,
    completed: count("completed"),
    failed: count("failed"),
    skipped: count("skipped"),
    cancelled: count("cancelled"),
    running: count("running"),
  };
}

type Counts = RunSummary & { running?: number };

export function countsText({ total, completed, failed, skipped, cancelled, running }: Counts): string {
  const others = Object.entries({ running, failed, skipped, cancelled }).flatMap(([word, count]) =>
    count ? [`${count} ${word}`] : [],
  );
  return [`${completed} of ${total} completed`, ...others].join(" · ");
}

export function Progress({ counts }: { counts: Counts }) {
  const parts = {
    good: counts.completed,
    bad: counts.failed,
    still: counts.skipped + counts.cancelled,
    working: counts.running ?? 0,
  };
  return (
    <span className="progress" aria-hidden>
      {Object.entries(parts).map(([tone, count]) => (
        <i key={tone} className={tone} style={{ width: `${(100 * count) / (counts.total || 1)}%` }} />
      ))}
    </span>
  );
}
