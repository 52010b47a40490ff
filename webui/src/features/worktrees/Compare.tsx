import { Check } from "lucide-react";
import { duration } from "../../../../protocol/format/time.ts";
import type { Attempt, Competition } from "../../../../protocol/methods/review.ts";
import { call } from "../../lib/connection.ts";
import { usageText } from "../../lib/format.ts";
import { useQuery } from "../../lib/query.ts";
import { Code } from "../../ui/Code.tsx";
import { ConfirmButton } from "../../ui/Dialog.tsx";
import { Fold } from "../../ui/Fold.tsx";
import { Section } from "../../ui/Page.tsx";
import { Loaded, Notice } from "../../ui/States.tsx";
import { DiffView } from "./DiffView.tsx";
import { reports } from "./Landing.tsx";
import { type Change, ChangeStatus, changeHref, changeOf } from "./links.tsx";

interface ColumnProps {
  sessionId: string;
  attempt: Attempt;
  change: Change | undefined;
  /** Left out once there is nothing else to discard. */
  keep?(): Promise<void>;
}

function Column({ sessionId, attempt, change, keep }: ColumnProps) {
  const { task_id, label, error, check, duration_ms, usage } = attempt;
  const query = useQuery("review.diff", change && { session_key: sessionId, task_id });
  const isOpen = change?.worktree?.state === "open";
  return (
    <section className="attempt" aria-label={label}>
      <div className="stack">
        <div className="line">
          <h3 className="clip grow">{label}</h3>
          {change && <ChangeStatus change={change} />}
        </div>
        <small>
          {duration(duration_ms)} · {usageText(usage) || "usage unknown"}
        </small>
        <small>{attempt.stat || "No changes"}</small>
        {check?.ok === false ? (
          <Fold summary={<span className="status bad">Check failed</span>}>
            <Code>{check.output}</Code>
          </Fold>
        ) : (
          <span className={`status ${check ? "good" : "still"}`}>{check ? "Check passed" : "Not checked"}</span>
        )}
        {error && <Notice tone="bad">{error}</Notice>}
      </div>
      <div className="line">
        {isOpen && keep && (
          <ConfirmButton
            kind="primary"
            icon={Check}
            question={`Keep ${label}?`}
            consequence="The other attempts are discarded. This one stays, for you to review and merge."
            verb="Keep"
            action={keep}
          >
            Keep
          </ConfirmButton>
        )}
        {isOpen && <a href={changeHref(sessionId, task_id)}>Review and merge</a>}
      </div>
      {change && (
        <Loaded query={query}>
          {({ diff, truncated }) => (
            <DiffView diff={diff}>{truncated && <small>Too long to show whole.</small>}</DiffView>
          )}
        </Loaded>
      )}
    </section>
  );
}

export function Compare({
  sessionId,
  competition,
  changes,
}: {
  sessionId: string;
  competition: Competition;
  changes: Change[];
}) {
  const { label, command, attempts } = competition;
  const open = attempts.filter(({ task_id }) => changeOf(changes, task_id)?.worktree?.state === "open");
  async function keep(task_id: string) {
    const { results } = await call("compete.keep", { session_key: sessionId, task_id });
    reports.set(results.map(({ label, status, detail }) => ({ label, text: detail, failed: status === "refused" })));
  }
  return (
    <div className="review">
      <Section
        title={label}
        about={
          command && (
            <>
              Checked with <code>{command}</code>
            </>
          )
        }
      >
        {null}
      </Section>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard has to be able to scroll it */}
      <div className="attempts" tabIndex={0}>
        {attempts.map((attempt) => (
          <Column
            key={attempt.task_id}
            sessionId={sessionId}
            attempt={attempt}
            change={changeOf(changes, attempt.task_id)}
            keep={open.length > 1 ? () => keep(attempt.task_id) : undefined}
          />
        ))}
      </div>
    </div>
  );
}
