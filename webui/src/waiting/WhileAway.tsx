import { X } from "lucide-react";
import { useEffect, useState } from "react";
import { causeOfFailure, hasFinished, waitsForReview } from "../../../protocol/format/overview.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { useQuery } from "../lib/query.ts";
import { href } from "../lib/route.ts";
import { remember } from "../lib/store.ts";
import { Button } from "../ui/Button.tsx";
import { Fold } from "../ui/Fold.tsx";
import { Notice } from "../ui/States.tsx";
import { Status } from "../ui/Status.tsx";
import { useWaiting } from "./waiting.tsx";

const MAX_LISTED = 8;

/** The time from when this browser last showed the session until it showed it again. */
function useAbsence(sessionId: string) {
  const key = `rookery.seen.${sessionId}`;
  const [absence, setAbsence] = useState<{ from: number; to: number }>();
  useEffect(() => {
    const leave = () => remember(localStorage, key, String(Date.now()));
    const arrive = () => setAbsence({ from: Number(localStorage.getItem(key)), to: Date.now() });
    const follow = () => (document.hidden ? leave() : arrive());
    arrive();
    document.addEventListener("visibilitychange", follow);
    return () => {
      document.removeEventListener("visibilitychange", follow);
      leave();
    };
  }, [key]);
  return [absence, () => setAbsence(undefined)] as const;
}

function Summary({ sessionId, from, to, dismiss }: { sessionId: string; from: number; to: number; dismiss(): void }) {
  const session = { session_key: sessionId };
  const tasks = useQuery("tasks.list", session, { sessionId, on: () => false }).data?.tasks ?? [];
  const worktrees = useQuery("worktree.list", session, { sessionId, on: ({ type }) => type === "task.ended" }).data;
  const { requests = [], questions = [], decisions = [] } = useWaiting().query.data ?? {};
  const finished = tasks.filter(hasFinished).filter(({ ended_at = 0 }) => ended_at > from && ended_at <= to);
  if (!finished.length) return null;
  const failed = finished.filter(({ status }) => status === "failed");
  const toReview = worktrees?.worktrees.filter(waitsForReview).length;
  const toDecide = [...requests, ...questions, ...decisions].filter(
    (each) => each.conversation_id === sessionId,
  ).length;
  return (
    <Notice action={<Button icon={X} label="Dismiss the summary" onClick={dismiss} />}>
      <Fold
        summary={`While you were away: ${finished.length} finished${failed.length ? `, ${failed.length} of them failed` : ""}`}
      >
        {[...new Set([...failed, ...finished])].slice(0, MAX_LISTED).map((task) => (
          <div key={task.id} className="line">
            <Status status={task.status} />
            <span className="clip">{task.task_summary}</span>
            <small className="muted clip">{oneLine(causeOfFailure(task) ?? "", 200)}</small>
          </div>
        ))}
        {finished.length > MAX_LISTED && <small className="muted">and {finished.length - MAX_LISTED} more</small>}
      </Fold>
      <div className="line wrap">
        {Boolean(toReview) && <a href={href({ sessionId, view: "changes" })}>{toReview} to review</a>}
        {toDecide > 0 && <a href={href({ view: "waiting" })}>{toDecide} to decide</a>}
      </div>
    </Notice>
  );
}

/** What finished since the user last looked, what waits for review and what needs a decision. */
export function WhileAway({ sessionId }: { sessionId: string }) {
  const [absence, dismiss] = useAbsence(sessionId);
  return absence && <Summary key={absence.to} sessionId={sessionId} {...absence} dismiss={dismiss} />;
}
