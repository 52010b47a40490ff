import { Activity } from "lucide-react";
import { plural } from "../../../../protocol/format/text.ts";
import type { CampaignRow } from "../../../../protocol/methods/oncall/index.ts";
import { budgetText } from "../../../../protocol/methods/oncall/text.ts";
import { useQuery } from "../../lib/query.ts";
import { Page, Section } from "../../ui/Page.tsx";
import { Empty, Loaded } from "../../ui/States.tsx";
import { Status } from "../../ui/Status.tsx";
import { aboutCampaigns, BudgetBar, campaignHref } from "./shared.tsx";

/** A budget is used up with no event to say so. */
const BUDGET_REFRESH_MS = 10_000;
const MAX_IN_CONVERSATION = 2;

const useCampaigns = (sessionId: string) =>
  useQuery("oncall.list", { session_id: sessionId }, { sessionId, on: aboutCampaigns, everyMs: BUDGET_REFRESH_MS });

function CampaignLink({ row }: { row: CampaignRow }) {
  const facts = [
    `${row.trial_count - row.open_trials} of ${plural(row.trial_count, "trial")} ended`,
    row.best && `best ${row.metric} ${row.best.value}`,
    `on ${row.machine}${row.unreachable ? ", which can't be reached" : ""}`,
  ];
  return (
    <a className="card work" href={campaignHref(row.session_id, row.id)}>
      <span className="line">
        <Activity size={14} aria-hidden />
        <b className="clip grow">{row.name}</b>
        <Status status={row.status} />
      </span>
      <small className="line wrap">
        <span className="campaign-facts">{facts.filter(Boolean).join(" · ")}</span>
        {budgetText(row.budget)}
      </small>
      {row.ended_at === undefined && <BudgetBar budget={row.budget} />}
    </a>
  );
}

export function OpenCampaigns({ sessionId }: { sessionId: string }) {
  const open = useCampaigns(sessionId).data?.campaigns.filter((row) => row.ended_at === undefined);
  return open?.slice(0, MAX_IN_CONVERSATION).map((row) => <CampaignLink key={row.id} row={row} />);
}

export function CampaignList({ sessionId }: { sessionId: string }) {
  return (
    <Loaded query={useCampaigns(sessionId)}>
      {({ campaigns }) =>
        campaigns.length ? (
          <Page>
            <Section title="Campaigns">
              {campaigns.map((row) => (
                <CampaignLink key={row.id} row={row} />
              ))}
            </Section>
          </Page>
        ) : (
          <Empty icon={Activity} title="No campaigns yet">
            Ask the host to run a long job, or start one with <code>rookery oncall run</code>.
          </Empty>
        )
      }
    </Loaded>
  );
}
