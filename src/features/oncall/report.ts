// What the measurements show: a campaign's views, its outcome and its report.

import { sessionIdOf } from "../../../protocol/enums.ts";
import { plural } from "../../../protocol/format/text.ts";
import { durationText } from "../../../protocol/format/time.ts";
import type { CampaignRow, CampaignView, TrialView } from "../../../protocol/methods/oncall/index.ts";
import { budgetText, comparison, isOpen, trialText, valuesText } from "../../../protocol/methods/oncall/text.ts";
import { type Campaign, type Ending, openTrials, type Trial, trialDir } from "./campaign.ts";
import { budgetOf } from "./declaration.ts";

export const MET = "condition";
export const OVER_BUDGET = "the budget ran out";

function secondsOf({ ms, startedAt }: Trial, now: number): number | undefined {
  return startedAt === undefined ? undefined : Math.max(0, ms ?? now - startedAt) / 1000;
}

export function budgetView(campaign: Campaign, at: number): CampaignRow["budget"] {
  const { plan, looks, createdAt } = campaign;
  const now = campaign.endedAt ?? at;
  const trials = [...campaign.trials.values()];
  // A sweep was over when its last trial was, however much later the host heard of it.
  const until =
    campaign.sweep && trials.every(({ ms }) => ms !== undefined)
      ? trials.reduce((last, { startedAt = now, ms = 0 }) => Math.max(last, startedAt + ms), createdAt)
      : now;
  const used = {
    look: looks,
    "wall-clock": (until - createdAt) / 1000,
    compute: trials.reduce((sum, trial) => sum + (secondsOf(trial, now) ?? 0), 0),
  };
  return { meter: plan.budget_meter, total: budgetOf(plan), used: used[plan.budget_meter] };
}

/** Running trials' compute is the machine's to count: the host's idea of it may be hours old. */
export function isSpent(campaign: Campaign, now: number): boolean {
  const { meter, used, total } = budgetView(campaign, now);
  const trials = [...campaign.trials.values()];
  if (trials.some(({ overBudget }) => overBudget)) return true;
  return (meter === "compute" ? trials.reduce((sum, { ms = 0 }) => sum + ms / 1000, 0) : used) >= total;
}

/** Only a trial that succeeded has a result. */
function results({ plan, trials }: Campaign): { trial: string; value: number }[] {
  return [...trials.values()].flatMap(({ id, status, readings }) => {
    const value = readings[plan.metric ?? ""];
    return status === "succeeded" && typeof value === "number" ? [{ trial: id, value }] : [];
  });
}

function bestOf(campaign: Campaign): CampaignRow["best"] {
  const { goal } = campaign.plan;
  return goal && results(campaign).sort((a, b) => (goal === "min" ? a.value - b.value : b.value - a.value))[0];
}

function baselineOf(campaign: Campaign): CampaignRow["baseline"] {
  const { baseline } = campaign.plan;
  if (typeof baseline === "number") return { value: baseline };
  const isBaseline = (id: string) =>
    baseline
      ? Object.entries(baseline).every(
          ([name, value]) => String(campaign.trials.get(id)?.config[name]) === String(value),
        )
      : id === "t1";
  return results(campaign).find(({ trial }) => isBaseline(trial));
}

export function trialView(campaign: Campaign, trial: Trial, now: number): TrialView {
  const { id, config, readings, exitCode, reason } = trial;
  const unknown = isOpen(trial) && (campaign.unreachable || campaign.endedAt !== undefined);
  const dir = trialDir(campaign, trial);
  const seconds = unknown ? undefined : secondsOf(trial, now);
  const status = unknown ? "unknown" : trial.status;
  return {
    id,
    config,
    status,
    readings,
    exit_code: exitCode,
    reason,
    seconds,
    log: `${dir}/log`,
    output_dir: `${dir}/out`,
  };
}

export function campaignRow(campaign: Campaign, now: number): CampaignRow {
  const { id, plan, ending, endedAt } = campaign;
  return {
    id,
    session_id: sessionIdOf(id),
    name: plan.campaign,
    machine: plan.connection,
    status: !ending ? "running" : endedAt === undefined ? "stopping" : ending.outcome,
    reason: ending?.reason,
    unreachable: campaign.unreachable,
    budget: budgetView(campaign, now),
    trial_count: campaign.trials.size,
    open_trials: openTrials(campaign).length,
    metric: plan.metric,
    goal: plan.goal,
    best: bestOf(campaign),
    baseline: baselineOf(campaign),
    created_at: campaign.createdAt,
    ended_at: endedAt,
  };
}

export function campaignView(campaign: Campaign, now: number, options?: { series: boolean }): CampaignView {
  return {
    ...campaignRow(campaign, now),
    objective: campaign.plan.objective,
    command: campaign.plan.command,
    directory: campaign.workdir,
    instance: campaign.instance,
    rounds: campaign.rounds,
    max_rounds: campaign.plan.max_rounds,
    next_look_at: campaign.look?.at,
    notes: campaign.notes,
    trials: [...campaign.trials.values()].map((trial) => ({
      ...trialView(campaign, trial, now),
      series: options?.series ? trial.series : undefined,
    })),
  };
}

/** Why the measurements don't show that the objective was reached, if they don't. */
function shortfall(campaign: Campaign): string | undefined {
  const { plan, told } = campaign;
  if (plan.objective_kind === "condition") return told.has(MET) ? undefined : "The condition was never met.";
  if (![...campaign.trials.values()].some(({ status }) => status === "succeeded")) return "No trial succeeded.";
  if (plan.objective_kind === "complete" || bestOf(campaign)) return undefined;
  return `No trial that succeeded gave a number for ${plan.metric}. A reading's errors are kept beside the trial's log.`;
}

/** A campaign's outcome when no agent or user gives one. */
export function verdict(campaign: Campaign): Ending {
  const trials = [...campaign.trials.values()];
  if (campaign.told.has(MET)) return { outcome: "done", reason: "The condition was met." };
  if (trials.some(({ reason }) => reason === OVER_BUDGET)) return { outcome: "failed", reason: "The budget ran out." };
  const bad = trials.filter(({ status }) => status !== "succeeded").length;
  const count = `${trials.length - bad} of ${plural(trials.length, "trial")} succeeded.`;
  const problem = shortfall(campaign) ?? (bad && campaign.plan.objective_kind === "complete" ? count : undefined);
  return problem ? { outcome: "failed", reason: problem } : { outcome: "done", reason: count };
}

export function reportText(campaign: Campaign, now: number): string {
  const view = campaignView(campaign, now);
  const { plan, ending } = campaign;
  const { best, baseline, metric } = view;
  const winner = view.trials.find(({ id }) => id === best?.trial);
  const named = (id: string) => [id, valuesText(campaign.trials.get(id)?.config ?? {})].filter(Boolean).join(" ");
  const doubt = ending?.outcome === "done" && shortfall(campaign);
  const facts = [
    ending && `Why it ended: ${ending.reason}`,
    doubt && `Unverified: ${doubt}`,
    view.unreachable && `Unreachable: ${view.unreachable}`,
    `Objective: ${plan.objective}`,
    plan.condition && `Condition: ${plan.condition} (${campaign.told.has(MET) ? "met" : "not met"})`,
    plan.goal && metric && `Goal: ${plan.goal} ${metric}`,
    metric &&
      `Baseline: ${baseline ? `${baseline.value} (${baseline.trial ? named(baseline.trial) : "declared"})` : "not measured"}`,
    best && [`Best: ${best.value} (${named(best.trial)})`, comparison(view)].filter(Boolean).join(", "),
    winner && `Its log: ${winner.log}`,
    `Budget used: ${budgetText(view.budget)}`,
    `Machine: ${view.machine}, in ${view.directory}`,
    `Outputs: ${campaign.dir}/TRIAL/out`,
  ];
  const trials = view.trials.map((trial) =>
    trial.seconds === undefined && trial.status !== "unknown"
      ? `- ${trialText(trial)}, not started`
      : `- ${trialText(trial)}${trial.seconds === undefined ? "" : `, ${durationText(trial.seconds)}`}\n  ${trial.log}`,
  );
  const sections = [
    `# Campaign ${view.name}: ${view.status}`,
    facts.flatMap((fact) => (fact ? [`- ${fact.replaceAll("\n", "\n  ")}`] : [])).join("\n"),
    ending?.narrative && `## The agent's account\n\n${ending.narrative}`,
    trials.length && `## Trials\n\n${trials.join("\n")}`,
    view.notes.length && `## Notes\n\n${view.notes.map((note) => `- ${note}`).join("\n")}`,
  ];
  return `${sections.filter(Boolean).join("\n\n")}\n`;
}
