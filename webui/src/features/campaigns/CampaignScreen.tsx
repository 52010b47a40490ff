import { Square } from "lucide-react";
import { useState } from "react";
import { durationText } from "../../../../protocol/format/time.ts";
import type { CampaignView } from "../../../../protocol/methods/oncall/index.ts";
import { budgetText, comparison, stopText, valuesText } from "../../../../protocol/methods/oncall/text.ts";
import { tell } from "../../lib/actions.ts";
import { call } from "../../lib/connection.ts";
import { useQuery } from "../../lib/query.ts";
import { Button } from "../../ui/Button.tsx";
import { Code } from "../../ui/Code.tsx";
import { ConfirmButton } from "../../ui/Dialog.tsx";
import { Fold } from "../../ui/Fold.tsx";
import { Page, Section } from "../../ui/Page.tsx";
import { Loaded, Notice } from "../../ui/States.tsx";
import { Status } from "../../ui/Status.tsx";
import { Requests } from "../../waiting/Requests.tsx";
import { CourseChart, ResultsChart } from "./Chart.tsx";
import { LiveLog } from "./LiveLog.tsx";
import { aboutCampaigns, BudgetBar, campaignHref } from "./shared.tsx";

const TIMES_REFRESH_MS = 2000;
const TRIALS_AT_FIRST = 50;

function Stop({ view }: { view: CampaignView }) {
  const force = view.status === "stopping";
  async function stop() {
    const reply = await call("oncall.stop", { campaign: view.id, force });
    tell(stopText(reply), reply.unconfirmed.length > 0);
  }
  return (
    <ConfirmButton
      icon={Square}
      question={force ? "End it without the machine's word?" : "Stop this campaign?"}
      consequence={
        force
          ? "The host stops trying to kill its jobs, so they may go on until their budget ends."
          : "Its running trials are killed, and those that wait never start. Logs and outputs stay."
      }
      verb={force ? "End it" : "Stop it"}
      action={stop}
    >
      {force ? "End now" : "Stop"}
    </ConfirmButton>
  );
}

function Figures({ view }: { view: CampaignView }) {
  const { best, baseline, budget, metric } = view;
  const named = (id?: string) => {
    const trial = view.trials.find((each) => each.id === id);
    return trial ? `${trial.id} ${valuesText(trial.config)}` : "declared";
  };
  return (
    <div className="campaign-figures">
      {best && (
        <div className="card">
          <small>Best {metric}</small>
          <strong>{best.value}</strong>
          <small>{[named(best.trial), comparison(view)].filter(Boolean).join(" · ")}</small>
        </div>
      )}
      {baseline && (
        <div className="card">
          <small>Baseline</small>
          <strong>{baseline.value}</strong>
          <small>{named(baseline.trial)}</small>
        </div>
      )}
      <div className="card">
        <small>Budget used</small>
        <strong>{Math.round((100 * budget.used) / budget.total)}%</strong>
        <small>{budgetText(budget)}</small>
        <BudgetBar budget={budget} />
      </div>
    </div>
  );
}

function Trials({ view, picked }: { view: CampaignView; picked: string }) {
  const [limit, setLimit] = useState(TRIALS_AT_FIRST);
  return (
    <Section title="Trials">
      <div className="campaign-trials">
        <table className="table">
          <thead>
            <tr>
              {["Trial", "Status", "Params", "Readings", "Time"].map((name) => (
                <th key={name}>{name}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {view.trials.slice(0, limit).map(({ id, status, config, readings, seconds, reason, exit_code }) => (
              <tr key={id} aria-current={id === picked || undefined}>
                <td>
                  <a href={campaignHref(view.session_id, view.id, id)}>{id}</a>
                </td>
                <td>
                  <div className="line wrap">
                    <Status status={status} />
                    {id === view.best?.trial && <span className="tag good">best</span>}
                    <small>{reason ?? (exit_code ? `exit code ${exit_code}` : "")}</small>
                  </div>
                </td>
                <td>
                  <code>{valuesText(config)}</code>
                </td>
                <td>
                  <code>{valuesText(readings)}</code>
                </td>
                <td>{seconds !== undefined && durationText(seconds)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {view.trials.length > limit && (
        <Button className="centred" onClick={() => setLimit(Infinity)}>
          Show all {view.trials.length}
        </Button>
      )}
    </Section>
  );
}

function Report({ id }: { id: string }) {
  return <Loaded query={useQuery("oncall.report", { campaign: id })}>{({ text }) => <Code>{text}</Code>}</Loaded>;
}

function Campaign({ view, picked }: { view: CampaignView; picked?: string }) {
  const { id, trials, ended_at, next_look_at } = view;
  const trial =
    trials.find((each) => each.id === picked) ??
    trials.find(({ status }) => status === "running") ??
    trials.find((each) => each.id === view.best?.trial) ??
    trials[0];
  const about = [
    `On ${view.machine}, in ${view.directory}`,
    view.instance && `run by ${view.instance}, round ${view.rounds} of ${view.max_rounds}`,
    next_look_at && `next look at ${new Date(next_look_at).toLocaleTimeString()}`,
  ];
  return (
    <Page>
      <Section
        title={view.name}
        about={about.filter(Boolean).join(" · ")}
        actions={
          <>
            <Status status={view.status} />
            {ended_at === undefined && <Stop view={view} />}
          </>
        }
      >
        {view.instance && <p className="verbatim">{view.objective}</p>}
        <Code>{view.command}</Code>
        {view.unreachable && <Notice tone="waiting">{`${view.unreachable} Its jobs may well be running.`}</Notice>}
        {view.reason && <Notice tone={view.status === "failed" ? "bad" : "still"}>{view.reason}</Notice>}
        <Requests sessionId={view.session_id} workId={id} />
        <Figures view={view} />
        <ResultsChart view={view} />
      </Section>
      {trial && <Trials view={view} picked={trial.id} />}
      {trial && (
        <Section title={`Log of ${trial.id}`} about={<code>{trial.log}</code>}>
          <LiveLog key={trial.id} campaign={id} trial={trial.id} />
          <CourseChart view={view} trial={trial} />
        </Section>
      )}
      <Fold summary={<b>{ended_at === undefined ? "The report so far" : "The report"}</b>}>
        <Report key={view.status} id={id} />
      </Fold>
    </Page>
  );
}

export function CampaignScreen({ sessionId, id, picked }: { sessionId: string; id: string; picked?: string }) {
  const query = useQuery(
    "oncall.status",
    { campaign: id },
    { sessionId, on: aboutCampaigns, everyMs: TIMES_REFRESH_MS },
  );
  return <Loaded query={query}>{(view) => <Campaign view={view} picked={picked} />}</Loaded>;
}
