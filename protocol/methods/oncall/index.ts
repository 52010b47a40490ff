import * as z from "zod";
import {
  boolean,
  inSession,
  message,
  method,
  shortName as name,
  number,
  optionalBoolean,
  optionalNumber,
  optionalString,
  positive,
  string,
} from "../../common.ts";

export const MAX_TRIALS = 1000;
const YEAR_SECONDS = 366 * 86_400;

const withoutNul = (longest: number) =>
  string.max(longest).refine((given) => !given.includes("\0"), "must not hold a NUL character");
const command = withoutNul(32_000).regex(/\S/, "must not be empty");
const prose = message.max(20_000);
const path = string.regex(/^[^\0\r\n]{1,1000}$/, "must be a path on one line");

const seconds = z.number().positive().max(YEAR_SECONDS);
const value = z.union([withoutNul(4000), z.number(), boolean], { error: "must be a text, a number, true or false" });
const values = z.record(string, value);
export type Values = z.output<typeof values>;

const choices = z.array(value).min(1).max(MAX_TRIALS);
const namedCommands = z.array(z.strictObject({ name, command })).max(20);
const campaign = string.describe("Its name or its id.");
const outcome = z.enum(["done", "failed", "stopped"]);
export type Outcome = z.output<typeof outcome>;

const measuring = {
  readings: namedCommands
    .optional()
    .describe(
      "Quick commands that the host runs for each trial, while it runs and when it ends. A reading is the last line printed. They see the trial's params, $TRIAL_LOG and $TRIAL_DIR.",
    ),
  metric: optionalString.describe("The reading to optimize."),
  goal: z.enum(["min", "max"]).optional(),
  baseline: z
    .union([z.number(), values], { error: "must be a number, or the params of a trial" })
    .optional()
    .describe("The metric's value to beat, or the params of the trial that gives it. Default: the first trial."),
  condition: string.max(1000).optional().describe('On readings, such as "loss < 0.01 and state == ready".'),
  check_seconds: seconds.min(1).optional().describe("Between readings. Default: 60."),
  stall_seconds: seconds.optional().describe("A trial has stalled when its log and readings stand still this long."),
};

const declaration = z.object({
  campaign: name.describe("A short name."),
  objective: prose,
  objective_kind: z.enum(["optimize", "condition", "complete"]),
  connection: string.describe("A machine's id. `local` always exists; ops_campaigns lists the others."),
  command: command.describe(
    "The job, for sh. A trial's params are environment variables. It should write its files to $TRIAL_DIR.",
  ),
  remote_dir: path.optional().describe("Where it runs. It must exist: nothing is uploaded."),
  params: z
    .record(
      string,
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
  id: string,
  config: values,
  status: z
    .enum(["pending", "running", "unknown", "succeeded", "failed", "killed"])
    .describe("`unknown`: its machine can't be reached."),
  readings: values,
  exit_code: optionalNumber,
  reason: optionalString,
  seconds: optionalNumber,
  log: string.describe("A path on the machine."),
  output_dir: string,
  series: z.array(z.array(number)).optional().describe("The metric over time, as [seconds, value]."),
});
export type TrialView = z.output<typeof trialView>;

const campaignRow = z.object({
  id: string,
  session_id: string,
  name: string,
  machine: string,
  status: z.enum(["running", "stopping", ...outcome.options]),
  reason: optionalString.describe("Why it ended."),
  unreachable: optionalString.describe("Why the machine can't be reached."),
  budget: z
    .object({ meter: declaration.shape.budget_meter, used: number, total: number })
    .describe("Seconds or looks."),
  trial_count: number,
  open_trials: number,
  metric: optionalString,
  goal: measuring.goal,
  best: z.object({ trial: string, value: number }).optional(),
  baseline: z.object({ trial: optionalString, value: number }).optional(),
  created_at: number,
  ended_at: optionalNumber,
});
export type CampaignRow = z.output<typeof campaignRow>;

const campaignView = campaignRow.extend({
  objective: string,
  command: string,
  directory: string,
  instance: optionalString.describe("The instance that is woken to decide."),
  rounds: number,
  max_rounds: number,
  next_look_at: optionalNumber,
  notes: z.array(string),
  trials: z.array(trialView),
});
export type CampaignView = z.output<typeof campaignView>;

const stopped = {
  status: campaignRow.shape.status,
  stopped: z.array(string).describe("Trials that the machine confirmed as killed."),
  unconfirmed: z.array(string).describe("Trials that may still run. The host keeps trying to stop them."),
  problem: optionalString,
};
export type Stopped = z.output<z.ZodObject<typeof stopped>>;

const machine = z.object({
  id: name,
  ssh: string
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
    { campaign_id: string, directory: string },
  ),
  ops_submit: method(
    "Queue trials of the declared command, then end your turn. The host watches them and wakes you when one ends, stalls or meets the condition, or the budget runs low: don't poll.",
    {
      campaign,
      configs: z.array(values).min(1).max(MAX_TRIALS).describe("One trial each: a value for every declared param."),
      eta_seconds: seconds.optional().describe("How long one should take. Silence for twice that is a stall."),
      basis: prose.optional().describe("Why these."),
    },
    { trials: z.array(trialView), problem: optionalString },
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
    { campaign, trial: string },
    { log: string, log_tail: string, output_dir: string, files: z.array(string) },
  ),
  ops_check_later: method(
    "Be woken after this long even if nothing happens, then end your turn. Replaces the pending look. You need none to hear that a trial has ended.",
    { campaign, eta_seconds: seconds, basis: prose.describe("What you want to look at then.") },
    { at: number },
  ),
  ops_note: method(
    "Keep a finding with the campaign. It goes into the report.",
    { campaign, note: prose },
    { ok: boolean },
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
    { deadline: number },
  ),
  ops_act: method(
    "Run one of the declared actions on the machine, for at most a minute.",
    {
      campaign,
      action: string,
      trial: optionalString.describe("Whose params and paths it gets. Default: the latest."),
    },
    { exit_code: number, output: string },
  ),
  ops_kill: method(
    "Kill trials with all their processes. The campaign stays open.",
    { campaign, trials: z.array(string).optional().describe("Default: all that have not ended."), reason: prose },
    stopped,
  ),
  ops_finish: method(
    "End the campaign, killing what still runs. The host adds the measurements and sends the report to whoever asked for the campaign, so don't repeat them.",
    { campaign, outcome, narrative: prose.optional().describe("What you conclude.") },
    stopped,
  ),
};

const named = { ...inSession, campaign: string.describe("Its id, or its name in the session.") };

export const oncallMethods = {
  "oncall.machines": method("The machines that campaigns can use.", {}, { machines: z.array(machine) }),
  "oncall.machine.add": method(
    "Registers a machine, or changes one. `local` takes only `max_jobs`.",
    machine.partial({ max_jobs: true }).shape,
    { machine },
  ),
  "oncall.machine.remove": method(
    "Forgets a machine that no open campaign uses.",
    { id: string },
    { removed: boolean },
  ),
  "oncall.machine.doctor": method(
    "Connects to a machine, or to each, and checks that jobs can run there.",
    { id: optionalString },
    { machines: z.array(z.object({ id: string, ok: boolean, detail: string })) },
  ),
  "oncall.run": method(
    "Starts a campaign with no model: one job, or one for each combination of `params`. It ends when they have.",
    {
      ...inSession,
      name: name.optional(),
      machine: string.default("local"),
      command,
      dir: path.optional(),
      params: z.record(string, choices).optional(),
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
      trial: optionalString.describe("Default: the latest that has started."),
      offset: z.number().int().optional().describe("In bytes; from the end if negative. Default: the last 64 KiB."),
    },
    { trial: string, text: string, offset: number.describe("Where to go on."), size: number, ended: boolean },
  ),
  "oncall.stop": method(
    "Kills a campaign's jobs and ends it. Says which the machine confirmed.",
    { ...named, force: optionalBoolean.describe("End it even if the machine can't be reached.") },
    stopped,
  ),
  "oncall.report": method("The report. Before the end it is the state so far, and has no path.", named, {
    status: campaignRow.shape.status,
    text: string,
    path: optionalString,
  }),
};
