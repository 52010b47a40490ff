import { Columns2, History, Send } from "lucide-react";
import { useState } from "react";
import { plural } from "../../../../protocol/format/text.ts";
import type { Result } from "../../../../protocol/methods.ts";
import { tell } from "../../lib/actions.ts";
import { call } from "../../lib/connection.ts";
import { useQuery } from "../../lib/query.ts";
import { remember } from "../../lib/store.ts";
import { Button } from "../../ui/Button.tsx";
import { Section } from "../../ui/Page.tsx";
import { Loaded, Notice } from "../../ui/States.tsx";
import { useDraft } from "./comments.tsx";
import { DiffView } from "./DiffView.tsx";
import { DiscardButton, MergeButton } from "./Landing.tsx";
import { type Change, ChangeStatus } from "./links.tsx";

const SPLIT_KEY = "rookery.diff.split";
const BUSY_POLL_MS = 5000;

export function Review({ sessionId, change }: { sessionId: string; change: Change }) {
  const { id, task_id, label, busy, worktree } = change;
  const [split, setSplit] = useState(Boolean(localStorage.getItem(SPLIT_KEY)));
  const [since, setSince] = useState(true);
  const { draft, written, add, under, clear } = useDraft(id);
  // The diff stands still while it is commented on, also if the agent works on.
  const [held, setHeld] = useState<Result<"review.diff">>();
  const query = useQuery(
    "review.diff",
    draft && held ? undefined : { session_key: sessionId, task_id, since, range: draft?.range },
    { sessionId, on: ({ type }) => type === "task.ended", everyMs: busy && !draft ? BUSY_POLL_MS : undefined },
  );
  const look = query.data ?? held;

  async function send() {
    const about = { session_key: sessionId, task_id, range: draft?.range, idempotency_key: draft?.key };
    const { sent } = await call("review.send", { ...about, comments: written });
    clear();
    setSince(true);
    tell(sent[0]?.delivery === "steer" ? "Sent to the agent as it works." : "Sent as a follow-up.");
  }

  const actions = (
    <>
      <ChangeStatus change={change} />
      {worktree?.state === "open" && (
        <>
          <DiscardButton sessionId={sessionId} changes={[change]} />
          <MergeButton sessionId={sessionId} changes={[change]} snapshot={look?.snapshot ?? null} />
        </>
      )}
    </>
  );
  const about = worktree ? (
    <span title={worktree.path}>{worktree.stat || worktree.branch}</span>
  ) : (
    "These changes are in your directory already."
  );
  return (
    <div className="review">
      <Section title={label} about={about} actions={actions}>
        {worktree?.problem && !busy && <Notice tone="waiting">{worktree.problem}</Notice>}
        {look?.truncated && (
          <Notice tone="waiting">This diff is too long to show whole. A merge takes all of it.</Notice>
        )}
      </Section>
      <Loaded query={{ ...query, data: look }}>
        {(shown) => (
          <DiffView
            diff={shown.diff}
            split={split}
            commenting={{
              under,
              add(line) {
                setHeld(shown);
                add(line, shown.range);
              },
            }}
          >
            <Button
              icon={Columns2}
              aria-pressed={split}
              onClick={() => {
                remember(localStorage, SPLIT_KEY, split ? "" : "yes");
                setSplit(!split);
              }}
            >
              Side by side
            </Button>
            {shown.reviewed && (
              <Button icon={History} aria-pressed={shown.since} disabled={!!draft} onClick={() => setSince(!since)}>
                Since your comments
              </Button>
            )}
            <span className="grow" />
            {draft ? (
              <Button kind="primary" icon={Send} disabled={!written.length} action={send}>
                Send {plural(written.length, "comment")}
              </Button>
            ) : (
              <small>Click a line's number to comment.</small>
            )}
          </DiffView>
        )}
      </Loaded>
      {draft && query.error && <Button onClick={clear}>Delete the unsent comments</Button>}
    </div>
  );
}
