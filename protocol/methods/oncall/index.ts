import * as z from "zod";
import {
  count,
  flag,
  inSession,
  message,
  method,
  shortName as name,
  optionalCount,
  optionalFlag,
  optionalText,
  positive,
  text,
} from "../../common.ts";

export const MAX_TRIALS = 1000;
const YEAR_SECONDS = 366 * 86_400;

const withoutNul = (longest: number) =>
  text.max(longest).refine((given) => !given.includes("\0"), "must not hold a NUL character");
const command = withoutNul(32_000).regex(/\S/, "must not be empty");
const prose = message.max(20_000);
const path = text.regex(/^[^\0\r\n]{1,1000}$/, "must be a path on one line");

const seconds = z.number().positive().max(YEAR_SECONDS);
const value = z.union([withoutNul(4000), z.number(), flag], { error: "must be a text, a number, true or false" });
const values = z.record(text, value);
export type Values = z.output<typeof values>;

const choices = z.array(value).min(1).max(MAX_TRIALS);
const namedCommands = z.array(z.strictObject({ name, command })).max(20);
const campaign = text.describe("Its name or its id.");
const outcome = z.enum(["done", "failed", "stopped"]);
export type Outcome = z.output<typeof outcome>;

const measuring = {
  readings: namedCommands
    .optional()
    .describe(
      "Quick commands that the host runs for each trial, while it runs and when it ends. A reading is the last line printed. They see the trial's params, $TRIAL_LOG and $TRIAL_DIR.",
    ),
  metric: optionalText.describe("The reading to optimize."),
  goal: z.enum(["min", "max"]).optional(),
  baseline: z
    .union([z.number(), values], { error: "must be a number, or the params of a trial" })
    .optional()
    .describe("The metric's value to beat, or the params of the trial that gives it. Default: the first trial."),
  condition: text.max(1000).optional().describe('On readings, such as "loss < 0.01 and state == ready".'),
  check_seconds: seconds.min(1).optional().describe("Between readings. Default: 60."),
  stall_seconds: seconds.optional().describe("A trial has stalled when its log and readings stand still this long."),
};

const declaration = z.object({
  campaign: name.describe("A short name."),
  objective: prose,
  objective_kind: z.enum(["optimize", "condition", "complete"]),
  connection: text.describe("A machine's id. `local` always exists; ops_campaigns lists the others."),
  command: command.describe(
    "The job, for sh. A trial's params are environment variables. It should write its files to $TRIAL_DIR.",
  ),
  remote_dir: path.optional().describe("Where it runs. It must exist: nothing is uploaded."),
  params: z
    .record(
      text,
      z.union([choices, z.strictObject({ min: z.number(), max: z.number() })], {
        error: "must be a list of values, or {min, max}",
      }),
    )
    .optional()
    .describe("What trials may vary: for each name, a list of values or {min, max}."),
  ...measuring,
  budget_total: z.number().positive(),
  budget_unit: z.enum(["second", "minute", "hour", "look"]),
  budget_meter: z.enum(["compute", "wall-clock", "look"]).describe("compute sums the trials' running times."),
  max_rounds: positive.max(MAX_TRIALS).default(50).describe("The most ops_submit calls, and the most looks."),
  actions: namedCommands.optional().describe("Commands that you may run later with ops_act."),
});
export type Declaration = z.output<typeof declaration>;

const trialView = z.object({
  id: text,
  config: values,
  status: z
    .enum(["pending", "running", "unknown", "succeeded", "failed", "killed"])
    .describe("`unknown`: its machine can't be reached."),
  readings: values,
  exit_code: optionalCount,
  reason: optionalText,
  seconds: optionalCount,
  log: text.describe("A path on the machine."),
  output_dir: text,
  series: z.array(z.array(count)).optional().describe("The metric over time, as [seconds, value]."),
});
export type TrialView = z.output<typeof trialView>;

const campaignRow = z.object({
  id: text,
  session_id: text,
  name: text,
  machine: text,
  status: z.enum(["running", "stopping", ...outcome.options]),
  reason: optionalText.describe("Why it ended."),
  unreachable: optionalText.describe("Why the machine can't be reached."),
  budget: z.object({ meter: declaration.shape.budget_meter, used: count, total: count }).describe("Seconds or looks."),
  trial_count: count,
  open_trials: count,
  metric: optionalText,
  goal: measuring.goal,
  best: z.object({ trial: text, value: count }).optional(),
  baseline: z.object({ trial: optionalText, value: count }).optional(),
  created_at: count,
  ended_at: optionalCount,
});
export type CampaignRow = z.output<typeof campaignRow>;

const campaignView = campaignRow.extend({
  objective: text,
  command: text,
  directory: text,
  instance: optionalText.describe("The instance that is woken to decide."),
  rounds: count,
  max_rounds: count,
  next_look_at: optionalCount,
  notes: z.array(text),
  trials: z.array(trialView),
});
export type CampaignView = z.output<typeof campaignView>;

const stopped = {
  status: campaignRow.shape.status,
  stopped: z.array(text).describe("Trials that the machine confirmed as killed."),
  unconfirmed: z.array(text).describe("Trials that may still run. The host keeps trying to stop them."),
  problem: optionalText,
};
export type Stopped = z.output<z.ZodObject<typeof stopped>>;

const machine = z.object({
  id: name,
  ssh: text
    .regex(/^[\w[][\w.@:/%[\]-]{0,254}$/, "use a destination as ssh takes it, such as user@box or ssh://box:2222")
    .optional(),
  ssh_config: path.optional().describe("A config file for ssh, in place of the usual ones."),
  jobs_dir: path.optional().describe("Where logs and outputs are kept. Default: ~/.rookery/jobs."),
  max_jobs: positive.max(MAX_TRIALS),
});
export type Machine = z.output<typeof machine>;

export const oncallTools = {
  ops_declare: method(
    "Open a campaign: a long job, or trials of one, on a machine. The user approves this once, and it can't change afterwards, so declare every param, reading and action that you may need. Nothing runs until ops_submit.",
    declaration.shape,
    { campaign_id: text, directory: text },
  ),
  ops_submit: method(
    "Queue trials of the declared command, then end your turn. The host watches them and wakes you when one ends, stalls or meets the condition, or the budget runs low: don't poll.",
    {
      campaign,
      configs: z.array(values).min(1).max(MAX_TRIALS).describe("One trial each: a value for every declared param."),
      eta_seconds: seconds.optional().describe("How long one should take. Silence for twice that is a stall."),
      basis: prose.optional().describe("Why these."),
    },
    { trials: z.array(trialView), problem: optionalText },
  ),
  ops_tune_status: method(
    "A campaign's budget, notes and trials with their readings.",
    { campaign },
    campaignView.shape,
  ),
  ops_campaigns: method(
    "This session's campaigns, and the machines that can be used.",
    {},
    { campaigns: z.array(campaignRow), machines: z.array(machine.pick({ id: true, max_jobs: true })) },
  ),
  ops_outputs: method(
    "The end of a trial's log, and the files in its output directory.",
    { campaign, trial: text },
    { log: text, log_tail: text, output_dir: text, files: z.array(text) },
  ),
  ops_check_later: method(
    "Be woken after this long even if nothing happens, then end your turn. Replaces the pending look. You need none to hear that a trial has ended.",
    { campaign, eta_seconds: seconds, basis: prose.describe("What you want to look at then.") },
    { at: count },
  ),
  ops_note: method(
    "Keep a finding with the campaign. It goes into the report.",
    { campaign, note: prose },
    { ok: flag },
  ),
  ops_ask_owner: method(
    "Ask the user something, then end your turn. Jobs go on, and the answer or the deadline wakes you.",
    {
      campaign,
      question: prose,
      options: z.array(prose).max(20).optional(),
      if_unanswered: prose.describe("What you will do if no answer comes."),
      deadline_seconds: seconds.default(3600),
    },
    { deadline: count },
  ),
  ops_act: method(
    "Run one of the declared actions on the machine, for at most a minute.",
    { campaign, action: text, trial: optionalText.describe("Whose params and paths it gets. Default: the latest.") },
    { exit_code: count, output: text },
  ),
  ops_kill: method(
    "Kill trials with all their processes. The campaign stays open.",
    { campaign, trials: z.array(text).optional().describe("Default: all that have not ended."), reason: prose },
    stopped,
  ),
  ops_finish: method(
    "End the campaign, killing what still runs. The host adds the measurements and sends the report to whoever asked for the campaign, so don't repeat them.",
    { campaign, outcome, narrative: prose.optional().describe("What you conclude.") },
    stopped,
  ),
};

const named = { ...inSession, campaign: text.describe("Its id, or its name in the session.") };

export const oncallMethods = {
  "oncall.machines": method("The machines that campaigns can use.", {}, { machines: z.array(machine) }),
  "oncall.machine.add": method(
    "Registers a machine, or changes one. `local` takes only `max_jobs`.",
    machine.partial({ max_jobs: true }).shape,
    { machine },
  ),
  "oncall.machine.remove": method("Forgets a machine that no open campaign uses.", { id: text }, { removed: flag }),
  "oncall.machine.doctor": method(
    "Connects to a machine, or to each, and checks that jobs can run there.",
    { id: optionalText },
    { machines: z.array(z.object({ id: text, ok: flag, detail: text })) },
  ),
  "oncall.run": method(
    "Starts a campaign with no model: one job, or one for each combination of `params`. It ends when they have.",
    {
      ...inSession,
      name: name.optional(),
      machine: text.default("local"),
      command,
      dir: path.optional(),
      params: z.record(text, choices).optional(),
      ...measuring,
      budget_seconds: seconds,
      budget_meter: z.enum(["compute", "wall-clock"]).default("wall-clock"),
    },
    campaignView.shape,
  ),
  "oncall.list": method("A session's campaigns, or those of all open sessions. Newest first.", inSession, {
    campaigns: z.array(campaignRow),
  }),
  "oncall.status": method("A campaign and its trials.", named, campaignView.shape),
  "oncall.logs": method(
    "Part of a trial's log, read from its machine.",
    {
      ...named,
      trial: optionalText.describe("Default: the latest that has started."),
      offset: z.number().int().optional().describe("In bytes; from the end if negative. Default: the last 64 KiB."),
    },
    { trial: text, text, offset: count.describe("Where to go on."), size: count, ended: flag },
  ),
  "oncall.stop": method(
    "Kills a campaign's jobs and ends it. Says which the machine confirmed.",
    { ...named, force: optionalFlag.describe("End it even if the machine can't be reached.") },
    stopped,
  ),
  "oncall.report": method("The report. Before the end it is the state so far, and has no path.", named, {
    status: campaignRow.shape.status,
    text,
    path: optionalText,
  }),
};
