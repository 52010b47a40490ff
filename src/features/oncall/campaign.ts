// What a campaign's journal entries fold into. `Change` is a stored format.

import type { Declaration, Outcome, TrialView, Values } from "../../../protocol/methods/oncall/index.ts";
import { isOpen } from "../../../protocol/methods/oncall/text.ts";
import type { Stamp } from "../../core/session/feature-store.ts";

const MAX_SERIES = 200;

export interface CampaignFacts {
  plan: Declaration;
  /** On the machine: where jobs run, where their files are, and where they wait. */
  workdir: string;
  dir: string;
  queue: string;
  /** The instance that is woken to decide. */
  instance?: string;
  /** The task that declared it. Whoever asked for that gets the report, and its budget covers the wake-ups. */
  task?: string;
  /** All its trials come at the start, and it ends with them. */
  sweep?: boolean;
}

/** What a machine has said of a trial. */
export interface Sighting {
  status: Exclude<TrialView["status"], "unknown">;
  /** By the host's clock. */
  startedAt?: number;
  ms?: number;
  exitCode?: number;
  reason?: string;
  overBudget?: boolean;
  /** Some of its processes outlived a kill. */
  survived?: boolean;
  readings?: Values;
}

export interface Trial extends Sighting {
  id: string;
  config: Values;
  readings: Values;
  submittedAt: number;
  eta?: number;
  key?: string;
  /** Its machine has had it. From then on it is never sent again. */
  placed?: boolean;
  /** Why it is to be killed. */
  doomed?: string;
  series: number[][];
}

export interface OwnerQuestion {
  key: string;
  question: string;
  options?: string[];
  fallback: string;
  deadline: number;
}

export interface Ending {
  outcome: Outcome;
  reason: string;
  narrative?: string;
}

export interface Campaign extends CampaignFacts {
  id: string;
  createdAt: number;
  updatedAt: number;
  trials: Map<string, Trial>;
  rounds: number;
  looks: number;
  look?: { at: number; basis: string };
  question?: OwnerQuestion;
  notes: string[];
  /** Things that are said only once. */
  told: Set<string>;
  unreachable?: string;
  /** It ends as soon as its trials have. */
  ending?: Ending;
  endedAt?: number;
}

export type Change =
  | { is: "declared"; facts: CampaignFacts }
  | { is: "submitted"; trials: { id: string; config: Values }[]; eta?: number; basis?: string; key?: string }
  | { is: "sighted"; trial: string; sighting: Sighting }
  | { is: "read"; trial: string; readings: Values }
  | { is: "doomed"; trials: string[]; reason: string }
  | { is: "reach"; problem?: string }
  | { is: "look"; at: number; basis: string }
  | { is: "looked" }
  | { is: "asked"; question: OwnerQuestion }
  | { is: "answered"; late?: boolean }
  | { is: "noted"; note: string }
  | { is: "told"; topic: string }
  | { is: "ending"; ending: Ending }
  | { is: "ended" };

export const openTrials = (campaign: Campaign) => [...campaign.trials.values()].filter(isOpen);
export const trialDir = (campaign: Campaign, trial: Trial) => `${campaign.dir}/${trial.id}`;

function plot({ plan }: Campaign, trial: Trial, at: number): void {
  const value = trial.readings[plan.metric ?? ""];
  if (typeof value !== "number" || trial.startedAt === undefined) return;
  if (trial.series.length >= MAX_SERIES) trial.series = trial.series.filter((_, i) => i % 2 === 0);
  trial.series.push([(trial.ms ?? at - trial.startedAt) / 1000, value]);
}

function doom(trials: (Trial | undefined)[], reason: string): void {
  for (const trial of trials) if (trial && isOpen(trial)) trial.doomed ??= reason;
}

export function foldCampaign(campaign: Campaign | undefined, change: Change, { id, at }: Stamp): Campaign | undefined {
  if (change.is === "declared") {
    const blank = { trials: new Map(), rounds: 0, looks: 0, notes: [], told: new Set<string>() };
    return { ...change.facts, ...blank, id, createdAt: at, updatedAt: at };
  }
  if (!campaign) return undefined;
  campaign.updatedAt = at;
  const trial = "trial" in change ? campaign.trials.get(change.trial) : undefined;
  switch (change.is) {
    case "submitted":
      campaign.rounds++;
      for (const each of change.trials) {
        const fresh = { readings: {}, series: [], submittedAt: at, eta: change.eta, key: change.key };
        campaign.trials.set(each.id, { ...each, ...fresh, status: "pending" });
      }
      break;
    case "sighted":
      if (!trial) break;
      Object.assign(trial, change.sighting, { placed: true, readings: change.sighting.readings ?? trial.readings });
      if (change.sighting.readings) plot(campaign, trial, at);
      break;
    case "read":
      if (!trial) break;
      trial.readings = change.readings;
      plot(campaign, trial, at);
      break;
    case "doomed":
      doom(
        change.trials.map((each) => campaign.trials.get(each)),
        change.reason,
      );
      break;
    case "reach":
      campaign.unreachable = change.problem;
      break;
    case "look":
      campaign.look = { at: change.at, basis: change.basis };
      break;
    case "looked":
      campaign.look = undefined;
      campaign.looks++;
      break;
    case "asked":
      campaign.question = change.question;
      break;
    case "answered":
      campaign.question = undefined;
      // Or an agent could wake itself without end by asking.
      if (change.late) campaign.looks++;
      break;
    case "noted":
      campaign.notes.push(change.note);
      break;
    case "told":
      campaign.told.add(change.topic);
      break;
    case "ending":
      Object.assign(campaign, { ending: change.ending, look: undefined, question: undefined });
      doom([...campaign.trials.values()], "the campaign ended");
      break;
    case "ended":
      campaign.endedAt = at;
  }
  return campaign;
}
