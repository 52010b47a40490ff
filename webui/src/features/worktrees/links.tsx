import { FileDiff, GitBranch, Trophy } from "lucide-react";
import { plural } from "../../../../protocol/format/text.ts";
import type { Competition } from "../../../../protocol/methods/review.ts";
import type { Result } from "../../../../protocol/methods.ts";
import { useQuery } from "../../lib/query.ts";
import { href } from "../../lib/route.ts";
import { Status } from "../../ui/Status.tsx";

export type Change = Result<"review.list">["changes"][number];

/** A merge from the command line sends no event. */
const POLL_MS = 5000;

export const useChanges = (sessionId: string) =>
  useQuery(
    "review.list",
    { session_key: sessionId },
    { sessionId, on: ({ type }) => /^(task|turn|dag)\./.test(type), everyMs: POLL_MS },
  );

export const changeOf = (changes: Change[] | undefined, id: string | undefined) =>
  changes?.find((change) => change.work_ids.some((each) => each === id));

export const changeHref = (sessionId: string, id: string) => href({ sessionId, view: "changes", path: [id] });

export function ChangeStatus({ change: { busy, status, worktree } }: { change: Change }) {
  if (busy) return <Status status={status === "completed" ? "running" : status} />;
  return (
    <>
      {status !== "completed" && <Status status={status} />}
      {worktree && <Status status={worktree.state === "open" ? "unmerged" : worktree.state} />}
    </>
  );
}

export function ChangeLink({ sessionId, change }: { sessionId: string; change: Change }) {
  const { id, label, worktree } = change;
  const Icon = worktree ? GitBranch : FileDiff;
  return (
    <a className="card work grow" href={changeHref(sessionId, id)}>
      <span className="line">
        <Icon size={14} aria-hidden />
        <b className="clip grow">{label}</b>
        <ChangeStatus change={change} />
      </span>
      <small className="clip">{worktree ? worktree.stat || "No changes yet" : "Changed files in your directory"}</small>
    </a>
  );
}

export function CompetitionLink({ sessionId, competition }: { sessionId: string; competition: Competition }) {
  return (
    <a className="card work" href={changeHref(sessionId, competition.run_id)}>
      <span className="line">
        <Trophy size={14} aria-hidden />
        <b className="clip grow">{competition.label}</b>
      </span>
      <small>Compare {plural(competition.attempts.length, "attempt")}</small>
    </a>
  );
}

/** A link to what a task or a run changed. */
export function ChangesOf({ sessionId, id }: { sessionId: string; id: string | undefined }) {
  const { data } = useChanges(sessionId);
  const competition = data?.competitions.find(({ run_id }) => run_id === id);
  if (competition) return <CompetitionLink sessionId={sessionId} competition={competition} />;
  const change = changeOf(data?.changes, id);
  return change && <ChangeLink sessionId={sessionId} change={change} />;
}
