import "./changes.css";
import { GitBranch, SearchX } from "lucide-react";
import type { Result } from "../../../../protocol/methods.ts";
import type { SessionViewProps } from "../../lib/features.ts";
import { Page, Section } from "../../ui/Page.tsx";
import { Paged } from "../../ui/Paged.tsx";
import { Empty, Loaded } from "../../ui/States.tsx";
import { Compare } from "./Compare.tsx";
import { DiscardButton, MergeButton, ReportDialog } from "./Landing.tsx";
import { ChangeLink, CompetitionLink, changeOf, useChanges } from "./links.tsx";
import { Review } from "./Review.tsx";
import { useToggles } from "./toggles.ts";

function ChangeList({ sessionId, changes, competitions }: Result<"review.list"> & { sessionId: string }) {
  const [ticked, tick] = useToggles();
  const { open = [], others = [] } = Object.groupBy(
    changes.filter(({ part_of }) => !part_of).reverse(),
    ({ worktree }) => (worktree?.state === "open" ? "open" : "others"),
  );
  const picked = [...ticked].flatMap((id) => changeOf(open, id) ?? []);
  const actions = (
    <>
      <DiscardButton sessionId={sessionId} changes={picked} />
      <MergeButton sessionId={sessionId} changes={picked} />
    </>
  );
  return (
    <Page>
      {competitions.length > 0 && (
        <Section title="Competitions">
          <Paged items={competitions.toReversed()} size={3}>
            {(each) => <CompetitionLink key={each.run_id} sessionId={sessionId} competition={each} />}
          </Paged>
        </Section>
      )}
      {open.length > 0 && (
        <Section title="Not merged" about="Tick several to merge them in that order." actions={actions}>
          <Paged items={open}>
            {(change) => (
              <div key={change.id} className="line">
                <input
                  type="checkbox"
                  aria-label={`Select ${change.label}`}
                  checked={ticked.has(change.id)}
                  onChange={() => tick(change.id)}
                />
                <ChangeLink sessionId={sessionId} change={change} />
              </div>
            )}
          </Paged>
        </Section>
      )}
      {others.length > 0 && (
        <Section title="Other changes">
          <Paged items={others}>
            {(change) => <ChangeLink key={change.id} sessionId={sessionId} change={change} />}
          </Paged>
        </Section>
      )}
    </Page>
  );
}

export function Changes({ sessionId, path: [id] }: SessionViewProps) {
  function view({ changes, competitions }: Result<"review.list">) {
    const competition = competitions.find(({ run_id }) => run_id === id);
    if (competition) return <Compare sessionId={sessionId} competition={competition} changes={changes} />;
    const change = changeOf(changes, id);
    if (change) return <Review key={change.id} sessionId={sessionId} change={change} />;
    if (id) return <Empty icon={SearchX} title="No such change" />;
    if (changes.length) return <ChangeList sessionId={sessionId} changes={changes} competitions={competitions} />;
    return (
      <Empty icon={GitBranch} title="No changes to review">
        What an agent changes in a git repository shows here, for you to comment on and merge.
      </Empty>
    );
  }
  return (
    <>
      <Loaded query={useChanges(sessionId)}>{view}</Loaded>
      <ReportDialog />
    </>
  );
}
