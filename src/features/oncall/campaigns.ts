import { setTimeout as sleep } from "node:timers/promises";
import { RookeryError } from "../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import { type Declaration, MAX_TRIALS, type Stopped, type Values } from "../../../protocol/methods/oncall/index.ts";
import { isOpen } from "../../../protocol/methods/oncall/text.ts";
import { FeatureStore } from "../../core/session/feature-store.ts";
import type { Session } from "../../core/session/session.ts";
import { WakeUpScheduler } from "../../core/task/wake-ups.ts";
import {
  type Campaign,
  type CampaignFacts,
  type Change,
  type Ending,
  foldCampaign,
  type OwnerQuestion,
  openTrials,
  type Trial,
} from "./campaign.ts";
import { checkConfigs, checkDeclaration } from "./declaration.ts";
import type { Machines } from "./machines.ts";
import { provision } from "./provision.ts";
import { campaignRow, isSpent } from "./report.ts";
import { CampaignSupervisor } from "./supervisor.ts";

const STOP_TIMEOUT_MS = 9000;
const STOP_POLL_MS = 150;

interface Submission {
  configs: Values[];
  eta?: number;
  basis?: string;
  /** Asking again under the same key gives the same trials back. */
  key?: string;
}

export function findTrial(campaign: Campaign, id: string | undefined): Trial {
  const all = [...campaign.trials.values()];
  const latest = all.findLast(({ startedAt }) => startedAt !== undefined) ?? all[0];
  const trial = id === undefined ? latest : campaign.trials.get(id);
  if (trial) return trial;
  const which = id === undefined ? "" : ` "${oneLine(id)}"`;
  throw new RookeryError(
    "not_found",
    `The campaign has no trial${which}. ${suggest(id ?? "", campaign.trials.keys())}`,
  );
}

/** A session's campaigns, and all that can be asked of them. Each limit of a declaration is enforced here. */
export class Campaigns {
  machines!: Machines;
  readonly #session: Session;
  readonly #store: FeatureStore<Campaign, Change>;
  readonly #supervisors = new Map<Campaign, CampaignSupervisor>();

  constructor(session: Session) {
    this.#session = session;
    this.#store = new FeatureStore(session, "campaign", foldCampaign);
  }

  /** Picks up the open campaigns, however long the host was away. */
  attach(machines: Machines): void {
    const session = this.#session;
    this.machines = machines;
    session.onClose(() => this.#supervisors.forEach((supervisor) => void supervisor.release()));
    session.observers.push((entry, work) => {
      if (!this.#supervisors.size || (entry.type !== "instance.forgot" && !(work?.is === "task" && work.instance)))
        return;
      // Not inside an append, whose other observers have yet to hear of it.
      Promise.resolve()
        .then(() =>
          this.#supervisors.forEach((supervisor) => void (supervisor.campaign.instance && supervisor.review())),
        )
        .catch(session.background);
    });
    for (const campaign of this.all.filter(({ endedAt }) => endedAt === undefined)) {
      const supervisor = this.#keep(campaign);
      if (campaign.instance) session.service(WakeUpScheduler).consider(campaign.instance);
      supervisor.watch
        .poll()
        .then(() => supervisor.review())
        .catch(session.background);
    }
  }

  get all(): Campaign[] {
    return this.#store.all;
  }

  find(name: string): Campaign {
    return this.#store.find(name, ({ plan }) => plan.campaign);
  }

  check(plan: Declaration): void {
    checkDeclaration(plan);
    this.machines.get(plan.connection);
    if (this.all.some((other) => other.plan.campaign === plan.campaign && other.endedAt === undefined)) {
      throw new RookeryError("invalid_params", `"${plan.campaign}" is open, and can't be changed. Pick another name.`);
    }
  }

  /** With `sweep`, those are all its trials. */
  async declare(
    plan: Declaration,
    owner: Pick<CampaignFacts, "instance" | "task">,
    sweep?: Values[],
  ): Promise<Campaign> {
    const session = this.#session;
    const id = session.newId("c");
    const named = { ...plan, campaign: plan.campaign || id.slice(session.id.length + 1) };
    this.check(named);
    const paths = await provision(session, this.machines, id, named);
    this.check(named);
    const facts = { plan: named, ...paths, ...owner, sweep: sweep && true };
    this.#store.record(id, { is: "declared", facts }, { standing: true });
    const campaign = this.find(id);
    const supervisor = this.#keep(campaign);
    if (sweep) await this.submit(campaign, { configs: sweep });
    supervisor.review();
    return campaign;
  }

  async submit(campaign: Campaign, { configs, eta, basis, key }: Submission): Promise<Trial[]> {
    const earlier = [...campaign.trials.values()].filter((trial) => key && trial.key === key);
    if (earlier.length) return earlier;
    const supervisor = this.#withBudget(campaign);
    const { plan, rounds, trials } = campaign;
    if (rounds >= plan.max_rounds) throw spent(`max_rounds is ${plan.max_rounds}, and that many were submitted.`);
    if (trials.size + configs.length > MAX_TRIALS) throw spent(`A campaign has ${MAX_TRIALS} trials at most.`);
    checkConfigs(plan, configs);
    const last = Number([...trials.keys()].at(-1)?.slice(1) ?? 0);
    const added = configs.map((config, i) => ({ id: `t${last + i + 1}`, config }));
    supervisor.record({ is: "submitted", trials: added, eta, basis, key });
    await supervisor.watch.poll();
    return added.map(({ id }) => findTrial(campaign, id));
  }

  lookLater(campaign: Campaign, seconds: number, basis: string): number {
    const supervisor = this.#withLooks(campaign);
    const at = this.#session.services.now() + seconds * 1000;
    supervisor.record({ is: "look", at, basis });
    supervisor.review();
    return at;
  }

  ask(campaign: Campaign, question: Omit<OwnerQuestion, "key">): void {
    const supervisor = this.#withLooks(campaign);
    if (campaign.question) throw new RookeryError("invalid_params", "The last question still waits for its answer.");
    supervisor.record({ is: "asked", question: { ...question, key: this.#session.newId("k") } });
    supervisor.review();
  }

  kill(campaign: Campaign, ids: string[] | undefined, reason: string): Promise<Stopped> {
    const supervisor = this.open(campaign);
    const trials = ids?.map((id) => findTrial(campaign, id)).filter(isOpen) ?? openTrials(campaign);
    supervisor.record({ is: "doomed", trials: trials.map(({ id }) => id), reason: oneLine(reason, 300) });
    return this.#confirm(campaign, trials);
  }

  /** With `force` it ends even though its machine has not confirmed the kills. */
  async finish(campaign: Campaign, ending: Ending, force = false): Promise<Stopped> {
    const supervisor = campaign.endedAt === undefined ? this.#supervisors.get(campaign) : undefined;
    const trials = openTrials(campaign);
    supervisor?.end(ending);
    const result = await this.#confirm(campaign, trials);
    if (force) supervisor?.conclude();
    return { ...result, status: campaignRow(campaign, 0).status };
  }

  open(campaign: Campaign): CampaignSupervisor {
    const supervisor = this.#supervisors.get(campaign);
    if (supervisor && !campaign.ending) return supervisor;
    throw new RookeryError(
      "invalid_params",
      `Campaign "${campaign.plan.campaign}" has ended. ${campaign.ending?.reason}`,
    );
  }

  #keep(campaign: Campaign): CampaignSupervisor {
    const poller = this.machines.watch(campaign.plan.connection);
    const supervisor = new CampaignSupervisor(this.#session, this.#store, campaign, poller);
    this.#supervisors.set(campaign, supervisor);
    return supervisor;
  }

  #withBudget(campaign: Campaign): CampaignSupervisor {
    const supervisor = this.open(campaign);
    if (isSpent(campaign, this.#session.services.now())) throw spent("The budget is spent. Call ops_finish.");
    return supervisor;
  }

  #withLooks(campaign: Campaign): CampaignSupervisor {
    const { plan, looks } = campaign;
    if (plan.budget_meter !== "look" && looks >= plan.max_rounds) {
      throw spent(`max_rounds is ${plan.max_rounds}, and that many looks were taken.`);
    }
    return this.#withBudget(campaign);
  }

  /** Waits for the machine to say that these trials are over, but not for long. */
  async #confirm(campaign: Campaign, trials: Trial[]): Promise<Stopped> {
    const watch = this.machines.watch(campaign.plan.connection);
    const waitSignal = sleep(STOP_TIMEOUT_MS, "late", { ref: false });
    while (trials.some(isOpen) && campaign.endedAt === undefined && !this.#session.closed) {
      if ((await Promise.race([waitSignal, watch.poll()])) || campaign.unreachable) break;
      if (trials.some(isOpen)) await sleep(STOP_POLL_MS);
    }
    const ids = (which: (trial: Trial) => boolean) => trials.filter(which).map(({ id }) => id);
    return {
      status: campaignRow(campaign, 0).status,
      stopped: ids(({ status }) => status === "killed"),
      unconfirmed: ids((trial) => isOpen(trial) || Boolean(trial.survived)),
      problem: trials.some(isOpen) ? campaign.unreachable : undefined,
    };
  }
}

function spent(detail: string): RookeryError {
  return new RookeryError("limit_exceeded", detail);
}
