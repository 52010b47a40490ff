import { rmSync } from "node:fs";
import { join } from "node:path";
import { hasEnded } from "../../../protocol/enums.ts";
import { durationText } from "../../../protocol/format/time.ts";
import type { Values } from "../../../protocol/methods/oncall/index.ts";
import { budgetText, isOpen, trialText } from "../../../protocol/methods/oncall/text.ts";
import { writeRecord } from "../../../records/record-files.ts";
import { redact } from "../../config/environment.ts";
import type { Consequences, FeatureStore } from "../../core/session/feature-store.ts";
import { Questions } from "../../core/session/questions.ts";
import type { Session } from "../../core/session/session.ts";
import { HANDOFF } from "../../core/state/entries.ts";
import { type Instance, lineage } from "../../core/state/state.ts";
import { WakeUpScheduler } from "../../core/task/wake-ups.ts";
import type { Alarm } from "../../lib/timers.ts";
import { type Campaign, type Change, type Ending, openTrials, type Sighting, type Trial } from "./campaign.ts";
import { budgetOf } from "./declaration.ts";
import type { MachinePoller, Watched } from "./machine-poller.ts";
import { environmentFile } from "./provision.ts";
import { meets } from "./readings.ts";
import { budgetView, isSpent, MET, OVER_BUDGET, reportText, trialView, verdict } from "./report.ts";

const NEARLY_SPENT = 0.8;
const STALL_SECONDS = 2 * 3600;
const MIN_STALL_SECONDS = 60;
/** The machine enforces the budget. The host follows, for trials that still wait behind other campaigns'. */
const BUDGET_GRACE_MS = 2000;
/** How long an agent that did not take its last wake-up, or is talking with the user, has to go on. */
const REMINDER_MS = 10 * 60_000;

export function storeReport(session: Session, campaign: Campaign, text: string): string {
  const directory = session.recordDir(campaign.id);
  writeRecord(directory, { "result.md": text });
  return join(directory, "result.md");
}

/** Looks after one open campaign: decides from its state alone when to wake its agent, and when it is over. */
export class CampaignSupervisor implements Watched {
  readonly session: Session;
  readonly campaign: Campaign;
  readonly watch: MachinePoller;
  readonly #store: FeatureStore<Campaign, Change>;
  readonly #alarm: Alarm;
  readonly #signsOfLife = new WeakMap<Trial, { at: number; bytes?: number }>();
  #asking: string | undefined;
  /** The machine has answered since this host started, so the trials' times can be believed. */
  #informed = false;

  constructor(session: Session, store: FeatureStore<Campaign, Change>, campaign: Campaign, watch: MachinePoller) {
    this.session = session;
    this.campaign = campaign;
    this.watch = watch;
    this.#store = store;
    this.#alarm = session.services.timers.alarm(() => this.review());
    watch.watched.add(this);
  }

  get #now(): number {
    return this.session.services.now();
  }

  get #agent(): Instance | undefined {
    return this.session.state.instances.get(this.campaign.instance ?? "");
  }

  record(change: Change, consequences?: Consequences): void {
    this.#store.record(this.campaign.id, change, consequences);
  }

  release(): void {
    this.#alarm.set(undefined);
    this.watch.remove(this);
  }

  sighted(trial: Trial, seen: Sighting): void {
    const sighting = { ...seen, readings: seen.readings && this.#withoutSecrets(seen.readings) };
    const after = { ...trial, ...sighting, readings: sighting.readings ?? trial.readings };
    // Whoever killed it already knows.
    const isNews = !isOpen(sighting) && !(trial.doomed && sighting.status === "killed");
    const others = () => openTrials(this.campaign).length - 1;
    const news = isNews ? this.#wake(`${trial.id} has ended, and ${others()} more are open`, after) : undefined;
    this.record({ is: "sighted", trial: trial.id, sighting }, news);
    this.#checkCondition(trial);
  }

  read(trial: Trial, values: Values): void {
    const readings = { ...trial.readings, ...this.#withoutSecrets(values) };
    if (JSON.stringify(readings) === JSON.stringify(trial.readings)) return;
    this.#signsOfLife.set(trial, { ...this.#signsOfLife.get(trial), at: this.#now });
    this.record({ is: "read", trial: trial.id, readings });
    this.#checkCondition(trial);
    this.review();
  }

  logged(trial: Trial, bytes: number): void {
    if (this.#signsOfLife.get(trial)?.bytes !== bytes) this.#signsOfLife.set(trial, { at: this.#now, bytes });
  }

  polled(problem: string | undefined): void {
    this.#informed = !problem;
    if (Boolean(problem) !== Boolean(this.campaign.unreachable)) this.record({ is: "reach", problem });
    if (!problem) this.#checkStalls();
    this.review();
  }

  /** Kills what still runs. The campaign is over once the machine has confirmed that. */
  end(ending: Ending): void {
    if (!this.campaign.ending) this.record({ is: "ending", ending });
    this.session.service(Questions).expire(({ work }) => work === this.campaign.id);
    this.review();
    void this.watch.poll();
  }

  /** Ending and reporting are one entry, so the report goes out once. */
  conclude(): void {
    const { session, campaign } = this;
    if (campaign.endedAt !== undefined) return;
    const { state } = session;
    const text = reportText({ ...campaign, endedAt: this.#now }, this.#now);
    const line = lineage(state.task(campaign.task ?? ""));
    const askers = line.flatMap(({ facts }) => facts.replyTo ?? []);
    const to = askers.find((asker) => !hasEnded(state.task(asker) ?? { status: "" })) ?? HANDOFF;
    const headline = `campaign ${campaign.id} ("${campaign.plan.campaign}"): ${campaign.ending?.outcome}`;
    const message = {
      to,
      headline,
      text,
      sponsor: line.at(-1)?.sponsor?.id,
      path: storeReport(session, campaign, text),
    };
    const alert = { event: "campaign_ended", text: `${headline}. ${campaign.ending?.reason}` };
    this.record({ is: "ended" }, { standing: false, message, alert });
    rmSync(environmentFile(session, campaign.id), { force: true });
    this.release();
  }

  review(): void {
    const { campaign, session } = this;
    if (session.closed || campaign.endedAt !== undefined) return;
    if (campaign.ending) {
      if (!openTrials(campaign).length) this.conclude();
      return;
    }
    const due = [this.#reviewLook(), this.#reviewQuestion(), this.#reviewBudget(), this.#reviewEnd()];
    this.#alarm.set(campaign.ending ? undefined : Math.min(...due.map((at) => at ?? Infinity)));
  }

  #withoutSecrets(readings: Values): Values {
    const clean = (value: Values[string]) =>
      typeof value === "string" ? redact(value, this.session.setup.secrets) : value;
    return Object.fromEntries(Object.entries(readings).map(([name, value]) => [name, clean(value)]));
  }

  #wake(what: string, detail?: Trial | string): Consequences | undefined {
    const { campaign } = this;
    const to = this.#agent?.key;
    if (!to || campaign.ending) return undefined;
    const text = typeof detail === "object" ? trialText(trialView(campaign, detail, this.#now)) : (detail ?? "");
    const standing = `Budget used: ${budgetText(budgetView(campaign, this.#now))}; rounds: ${campaign.rounds} of ${campaign.plan.max_rounds}`;
    return {
      message: {
        to,
        headline: `campaign "${campaign.plan.campaign}": ${what}. ${standing}.`,
        text,
        sponsor: campaign.task,
      },
    };
  }

  #tellOnce(topic: string, news: () => Consequences | undefined): void {
    if (!this.campaign.told.has(topic)) this.record({ is: "told", topic }, news());
  }

  #checkCondition(trial: Trial): void {
    const { condition } = this.campaign.plan;
    if (condition && meets(condition, trial.readings))
      this.#tellOnce(MET, () => this.#wake("the condition is met", trial));
  }

  #checkStalls(): void {
    const { plan, id, told } = this.campaign;
    for (const trial of openTrials(this.campaign)) {
      const signs = this.#signsOfLife.get(trial);
      const quiet = (this.#now - (signs?.at ?? Infinity)) / 1000;
      const expected = trial.eta ? Math.max(MIN_STALL_SECONDS, trial.eta * 2) : STALL_SECONDS;
      const limit = plan.stall_seconds ?? expected;
      const topic = `stall ${trial.id} ${signs?.bytes} ${JSON.stringify(trial.readings)}`;
      if (quiet < limit || told.has(topic)) continue;
      // A trial that went on after a stall may just be a quiet one, so each time it takes twice the silence.
      const earlier = [...told].filter((each) => each.startsWith(`stall ${trial.id} `)).length;
      if (quiet < limit * 2 ** earlier) continue;
      const what = `${trial.id} has stalled: its log and readings are unchanged for ${durationText(quiet)}`;
      const alert = { event: "needs_user", text: `campaign ${id} ("${plan.campaign}"): ${what}` };
      this.record({ is: "told", topic }, this.#wake(what, trial) ?? { alert });
    }
  }

  // Each of the following acts if it is time to, and otherwise returns when it will be.

  #reviewLook(): number | undefined {
    const { campaign } = this;
    const { look } = campaign;
    if (!look || look.at > this.#now) return look?.at;
    const trials = openTrials(campaign).map((trial) => trialText(trialView(campaign, trial, this.#now)));
    this.record({ is: "looked" }, this.#wake("the look that you asked for is due", [look.basis, ...trials].join("\n")));
    return undefined;
  }

  #reviewQuestion(): number | undefined {
    const { campaign, session } = this;
    const asked = campaign.question;
    if (!asked) return undefined;
    const { key } = asked;
    if (this.#asking !== key) {
      this.#asking = key;
      const question = `Campaign "${campaign.plan.campaign}": ${asked.question}\nWithout an answer: ${asked.fallback}`;
      const settle = ({ text }: { text?: string }) => {
        if (session.closed || campaign.question !== asked) return;
        const late = text === undefined;
        const what = late ? "no answer came in time. Do as you said" : `the user answered ${JSON.stringify(text)}`;
        this.record({ is: "answered", late }, this.#wake(what, late ? asked.fallback : asked.question));
        this.review();
      };
      session
        .service(Questions)
        .ask({ work: campaign.id, key, question, choices: asked.options })
        .then(settle)
        .catch(session.background);
    }
    if (asked.deadline > this.#now) return asked.deadline;
    session.service(Questions).expire((question) => question.key === key);
    return undefined;
  }

  #reviewBudget(): number | undefined {
    const { campaign } = this;
    const { meter, used, total } = budgetView(campaign, this.#now);
    const open = openTrials(campaign).filter(({ doomed }) => !doomed);
    if (this.#agent && (this.#informed || !open.length)) {
      if (isSpent(campaign, this.#now)) {
        this.#tellOnce("spent", () => this.#wake("the budget is spent. Call ops_finish"));
      } else if (used >= total * NEARLY_SPENT && meter !== "look" && open.length) {
        this.#tellOnce("nearly spent", () => this.#wake("the budget is nearly spent"));
      }
    }
    if (meter !== "wall-clock") return undefined;
    const deadline = campaign.createdAt + budgetOf(campaign.plan) * 1000;
    const marks = [deadline - total * (1 - NEARLY_SPENT) * 1000 + 1, deadline, deadline + BUDGET_GRACE_MS];
    const next = marks.find((at) => at > this.#now);
    if (next === undefined && open.length) {
      this.record({ is: "doomed", trials: open.map(({ id }) => id), reason: OVER_BUDGET });
      void this.watch.poll();
    }
    return next;
  }

  /** No campaign stays open, and no report is lost, because an agent never called ops_finish. */
  #reviewEnd(): number | undefined {
    const { campaign, session } = this;
    const agent = this.#agent;
    const busy = openTrials(campaign).length > 0;
    const spent = isSpent(campaign, this.#now);
    if (!agent) {
      const driven = !campaign.sweep && !campaign.instance;
      const over = driven ? spent && (!busy || campaign.plan.budget_meter === "look") : !busy || campaign.told.has(MET);
      if (over) this.end(verdict(campaign));
      return undefined;
    }
    const waits = spent ? busy && campaign.plan.budget_meter !== "look" : busy || campaign.look || campaign.question;
    if (waits || agent.open.some((task) => !session.state.stuck.has(task))) return undefined;
    if (session.service(WakeUpScheduler).held.has(agent.key)) return undefined;
    const { latest } = agent;
    const heard =
      !session.state.inboxes.has(agent.key) && latest?.facts.kind === "wake" && latest.status === "completed";
    const until = heard ? 0 : Math.max(agent.updatedAt, campaign.updatedAt) + REMINDER_MS;
    if (until > this.#now) return until;
    const topic = `idle ${campaign.rounds} ${campaign.looks}`;
    if (!spent && !campaign.told.has(topic)) {
      this.#tellOnce(topic, () => this.#wake("nothing runs and no look is due. Call ops_submit or ops_finish"));
      return this.#now + REMINDER_MS;
    }
    const { outcome, reason } = verdict(campaign);
    this.end({
      outcome,
      reason: `${spent ? "Its budget was spent" : "Nothing was left to watch"}, and its agent did not finish it. ${reason}`,
    });
    return undefined;
  }
}
