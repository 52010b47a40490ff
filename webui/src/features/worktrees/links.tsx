import { GitBranch } from "lucide-react";
import { plural } from "../../../../protocol/format/text.ts";
import type { Result } from "../../../../protocol/methods.ts";
import { useQuery } from "../../lib/query.ts";
import { href } from "../../lib/route.ts";
import { Status } from "../../ui/Status.tsx";

export type Worktree = Result<"worktree.list">["worktrees"][number];

/** A merge from the command line sends no event. */
const POLL_MS = 5000;

export const useWorktrees = (sessionId: string) =>
  useQuery("worktree.list", { session_key: sessionId }, { sessionId, everyMs: POLL_MS });

export function WorktreeStatus({ worktree: { busy, state } }: { worktree: Worktree }) {
  return <Status status={busy ? "running" : state === "open" ? "unmerged" : state} />;
}

export function WorktreeLink({ sessionId, worktree }: { sessionId: string; worktree: Worktree }) {
  const { task_id, label, branch, stat, files } = worktree;
  return (
    <a className="card work" href={href({ sessionId, view: "changes", path: [task_id] })}>
      <span className="line">
        <GitBranch size={14} aria-hidden />
        <b className="clip grow">{label || branch}</b>
        <WorktreeStatus worktree={worktree} />
      </span>
      <small className="clip">{stat ?? `${plural(files.length, "file")} changed`}</small>
    </a>
  );
}

export function WorktreeOfTask({ sessionId, taskId }: { sessionId: string; taskId: string | undefined }) {
  const worktree = useWorktrees(sessionId).data?.worktrees.find(({ task_id }) => task_id === taskId);
  return worktree && <WorktreeLink sessionId={sessionId} worktree={worktree} />;
}
