import { GitBranch, GitMerge, SearchX } from "lucide-react";
import { useMemo, useState } from "react";
import { tell } from "../../lib/actions.ts";
import { call } from "../../lib/connection.ts";
import { fileDiffs } from "../../lib/diffs.ts";
import type { SessionViewProps } from "../../lib/features.ts";
import { revealed } from "../../lib/format.ts";
import { useQuery } from "../../lib/query.ts";
import { useSession } from "../../shell/session.ts";
import { Diff, DiffCounts } from "../../ui/Code.tsx";
import { ConfirmButton } from "../../ui/Dialog.tsx";
import { Fold } from "../../ui/Fold.tsx";
import { Page, Section } from "../../ui/Page.tsx";
import { Paged } from "../../ui/Paged.tsx";
import { Empty, Loaded, Notice } from "../../ui/States.tsx";
import { useWorktrees, type Worktree, WorktreeLink, WorktreeStatus } from "./links.tsx";

const FILES_OPEN_AT_FIRST = 10;

function Files({ diff }: { diff: string }) {
  const files = useMemo(() => fileDiffs(diff), [diff]);
  if (!files.length) return <p className="muted">Nothing has changed there.</p>;
  return (
    <Paged items={files} size={100}>
      {({ name, remarks, hunks }, i) => (
        <Fold
          key={i}
          className="file-diff"
          startOpen={Boolean(hunks) && i < FILES_OPEN_AT_FIRST}
          summary={
            <>
              <b className="clip">{revealed(name)}</b>
              <span className="clip grow">{revealed(remarks.join(", "))}</span>
              {hunks && <DiffCounts diff={hunks} />}
            </>
          }
        >
          {hunks ? <Diff diff={hunks} /> : <p className="muted">It has no lines to show.</p>}
        </Fold>
      )}
    </Paged>
  );
}

function Review({ sessionId, worktree }: { sessionId: string; worktree: Worktree }) {
  const { task_id, label, branch, path, state, stat, busy } = worktree;
  const { cwd } = useSession();
  const query = useQuery(
    "worktree.diff",
    { session_key: sessionId, task_id },
    { sessionId, on: ({ type }) => type === "task.ended" },
  );
  const [problem, setProblem] = useState<string>();
  async function merge() {
    const snapshots = query.data && [query.data.snapshot];
    const { ok, results } = await call("worktree.merge", { session_key: sessionId, task_ids: [task_id], snapshots });
    setProblem(ok ? undefined : results[0]?.detail);
    if (ok) tell(results[0]?.status === "merged" ? `Merged ${branch}.` : "There was nothing to merge.");
  }
  const actions = (
    <>
      <WorktreeStatus worktree={worktree} />
      {state === "open" && (
        <ConfirmButton
          kind="primary"
          icon={GitMerge}
          disabled={busy || !query.data}
          question="Merge this work?"
          consequence={
            <>
              The diff shown here (snapshot <code>{query.data?.snapshot}</code>) goes into the branch that is checked
              out in <code>{cwd}</code>. If it conflicts, nothing changes. Its worktree is removed, unless that would
              lose a file.
            </>
          }
          verb="Merge"
          action={merge}
        >
          Merge
        </ConfirmButton>
      )}
    </>
  );
  const about = (
    <>
      <code title={path}>{branch}</code>
      {stat && ` · ${stat}`}
    </>
  );
  return (
    <Page>
      <Section title={label || branch} about={about} actions={actions}>
        {problem && state === "open" && (
          <div role="alert">
            <Notice tone="bad">{problem}</Notice>
          </div>
        )}
        {worktree.problem && !busy && <Notice tone="waiting">{worktree.problem}</Notice>}
        {busy && <Notice>An agent is at work there. This is brought up to date when its task ends.</Notice>}
        <Loaded query={query}>
          {({ diff, truncated }) => (
            <>
              {truncated && (
                <Notice tone="waiting">This diff is too long to show whole. A merge takes all of it.</Notice>
              )}
              <Files diff={diff} />
            </>
          )}
        </Loaded>
      </Section>
    </Page>
  );
}

export function Worktrees({ sessionId, path: [taskId] }: SessionViewProps) {
  return (
    <Loaded query={useWorktrees(sessionId)}>
      {({ worktrees }) => {
        const picked = worktrees.find(({ task_id }) => task_id === taskId);
        if (picked) return <Review key={taskId} sessionId={sessionId} worktree={picked} />;
        if (taskId) return <Empty icon={SearchX} title="No such worktree" />;
        if (!worktrees.length) {
          return (
            <Empty icon={GitBranch} title="No changes to review">
              A task with <code>isolation: worktree</code> works on a branch of its own. Its diff shows here, for you to
              merge.
            </Empty>
          );
        }
        const unmergedFirst = worktrees
          .toReversed()
          .sort((a, b) => Number(b.state === "open") - Number(a.state === "open"));
        return (
          <Page>
            <Section
              title="Worktrees"
              about="Work done on branches of its own. None of it is in your checkout until you merge it."
            >
              <Paged items={unmergedFirst}>
                {(worktree) => <WorktreeLink key={worktree.branch} sessionId={sessionId} worktree={worktree} />}
              </Paged>
            </Section>
          </Page>
        );
      }}
    </Loaded>
  );
}
