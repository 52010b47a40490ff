import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Command, InvalidArgumentError, Option } from "commander";
import { RookeryError } from "../../../protocol/errors.ts";
import { plural } from "../../../protocol/format/text.ts";
import { DURATION_HINT, durationText, parseDuration } from "../../../protocol/format/time.ts";
import type { CampaignView } from "../../../protocol/methods/oncall/index.ts";
import { budgetText, shellWord, stopText, trialText, valuesText } from "../../../protocol/methods/oncall/text.ts";
import { action, type Context, type Flags } from "../../cli/context.ts";
import { patiently } from "../../cli/follow.ts";
import { age, EXIT, plain, print, printJson, printTable, progress, result } from "../../cli/output.ts";
import { isSessionNotice } from "../../cli/waiting.ts";
import { addMachineCommands } from "./machine-commands.ts";

const FOLLOW_MS = 1000;

type Pair = [name: string, value: string];

interface RunFlags extends Flags {
  machine: string;
  name?: string;
  dir?: string;
  budget: number;
  meter?: "compute" | "wall-clock";
  reading?: Pair[];
  param?: Pair[];
  metric?: string;
  goal?: "min" | "max";
  baseline?: string[];
  until?: string;
  every?: number;
  stall?: number;
  background?: boolean;
}

function seconds(text: string): number {
  const amount = parseDuration(text);
  if (amount) return amount;
  throw new InvalidArgumentError(`Please ${DURATION_HINT}.`);
}

function pairs(text: string, earlier: Pair[] = []): Pair[] {
  const [, name, value] = /^([\w.-]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined) throw new InvalidArgumentError("Start with a name and =.");
  if (earlier.some(([other]) => other === name)) throw new InvalidArgumentError(`${name} is given twice.`);
  return [...earlier, [name, value]];
}

const valuesIn = (list: string) => list.split(/(?<!\\),/).map((value) => value.replaceAll("\\,", ",").trim());

function baselineOf(given: string[] | undefined) {
  if (!given) return undefined;
  if (given.every((each) => each.includes("=")))
    return Object.fromEntries(given.reduce<Pair[]>((all, each) => pairs(each, all), []));
  if (Number.isFinite(Number(given.join())) && given.join().trim()) return Number(given.join());
  throw new RookeryError("invalid_params", "--baseline takes a number, or NAME=VALUE once for each param.");
}

/** A campaign as the methods name it. With no name it is the session's latest. */
async function named(context: Context, campaign: string | undefined) {
  if (campaign && /^[0-9a-z]{10}-c[0-9a-z]+$/.test(campaign)) return { campaign, session_id: campaign.slice(0, 10) };
  const session_id = await context.existingSession();
  const latest = campaign ?? (await context.client.call("oncall.list", { session_id })).campaigns[0]?.id;
  if (latest) return { session_id, campaign: latest };
  throw new RookeryError("not_found", "This session has no campaign. `rookery oncall list` shows those of others.");
}

async function report(context: Context, campaign: string | undefined): Promise<number> {
  const reply = await context.client.call("oncall.report", await named(context, campaign));
  result(context.flags.json, reply, reply.text.trimEnd());
  return reply.status === "done" ? EXIT.ok : reply.path ? EXIT.failed : EXIT.waiting;
}

/** Shows a single job's log, or a sweep's trials as they change. Leaving stops nothing. */
async function watch(context: Context, started: CampaignView): Promise<number> {
  const { client, flags } = context;
  const campaign = started.id;
  process.once("SIGINT", () => {
    progress(`\nIt goes on. \`rookery oncall stop ${campaign}\` stops it.`, "yellow");
    process.exit(EXIT.interrupted);
  });
  let stirred = Promise.withResolvers<void>();
  await client.subscribe(started.session_id, (event) => {
    if (event.type === "feature.updated") stirred.resolve();
    else if (isSessionNotice(event)) progress(event.payload.text, "yellow");
  });
  const shown = new Map<string, string>();
  const say = (about: string, text: string) => {
    if (text && shown.get(about) !== text) progress(text);
    shown.set(about, text);
  };
  for (let offset = 0; ; ) {
    stirred = Promise.withResolvers();
    const view = await patiently(() => client.call("oncall.status", { campaign }));
    if (view.trial_count === 1 && !view.unreachable) {
      offset = await copyLog(context, { campaign }, offset, process.stderr).then(
        (log) => log.offset,
        () => offset,
      );
    }
    say("machine", view.unreachable ?? "");
    for (const trial of view.trials) say(trial.id, trial.status === "pending" ? "" : trialText(trial));
    if (view.ended_at === undefined) {
      await Promise.race([stirred.promise, sleep(FOLLOW_MS * 2, undefined, { ref: false })]);
      continue;
    }
    if (!flags.json) return report(context, campaign);
    printJson({ ...view, report: await client.call("oncall.report", { campaign }) });
    return view.status === "done" ? EXIT.ok : EXIT.failed;
  }
}

async function run(context: Context<RunFlags>, words: string[]): Promise<number> {
  const { client, flags } = context;
  const { machine, dir } = flags;
  const started = await client.call("oncall.run", {
    session_id: await context.workSession(),
    name: flags.name,
    machine,
    command: words.length === 1 ? words.join() : words.map(shellWord).join(" "),
    dir: machine === "local" && !dir?.startsWith("~") ? resolve(dir ?? ".") : dir,
    params: flags.param && Object.fromEntries(flags.param.map(([name, list]) => [name, valuesIn(list)])),
    readings: flags.reading?.map(([name, command]) => ({ name, command })),
    metric: flags.metric,
    goal: flags.goal,
    baseline: baselineOf(flags.baseline),
    condition: flags.until,
    check_seconds: flags.every,
    stall_seconds: flags.stall,
    budget_seconds: flags.budget,
    budget_meter: flags.meter,
  });
  progress(`Campaign ${started.id}: ${plural(started.trial_count, "trial")} on ${machine}.`);
  if (!flags.background) return watch(context, started);
  result(flags.json, started, started.id);
  return EXIT.ok;
}

async function list(context: Context): Promise<void> {
  const { client, flags } = context;
  // Asking for this directory's session opens it, so that it is among the open ones.
  const session_id = await context.findSession();
  const own = session_id && (await client.call("oncall.list", { session_id }));
  const reply = flags.session && own ? own : await client.call("oncall.list");
  const rows = reply.campaigns.map((row) => [
    row.id,
    row.name,
    row.machine + (row.unreachable ? " (unreachable)" : ""),
    row.status,
    `${row.trial_count - row.open_trials}/${row.trial_count}`,
    row.best ? `${row.metric}=${row.best.value}` : "",
    age(row.created_at),
    budgetText(row.budget),
  ]);
  const header = ["ID", "NAME", "MACHINE", "STATUS", "ENDED", "BEST", "AGE", "BUDGET"];
  result(flags.json, reply, rows.length ? () => printTable(header, rows) : "No campaigns.");
}

async function status(context: Context, campaign: string | undefined): Promise<void> {
  const view = await context.client.call("oncall.status", await named(context, campaign));
  result(context.flags.json, view, () => {
    print(`${view.name} (${view.id}) on ${view.machine}: ${view.status}. ${view.reason ?? ""}`.trim());
    print(`Budget used: ${budgetText(view.budget)}`);
    if (view.unreachable) print(view.unreachable);
    printTable(
      ["TRIAL", "STATUS", "EXIT", "TIME", "PARAMS", "READINGS"],
      view.trials.map((trial) => [
        trial.id + (trial.id === view.best?.trial ? " (best)" : ""),
        trial.status,
        String(trial.exit_code ?? ""),
        trial.seconds === undefined ? "" : durationText(trial.seconds),
        valuesText(trial.config),
        [valuesText(trial.readings), trial.reason && `(${trial.reason})`].filter(Boolean).join(" "),
      ]),
    );
  });
}

/** Copies all that the log has from `offset` on. */
async function copyLog(
  { client, flags }: Context,
  which: { campaign: string; session_id?: string; trial?: string },
  from: number,
  to: NodeJS.WriteStream,
) {
  for (let [offset, trial] = [from, which.trial]; ; ) {
    const log = await patiently(() => client.call("oncall.logs", { ...which, trial, offset }));
    if (flags.json && to === process.stdout) printJson(log);
    // A progress bar's carriage returns are kept.
    else to.write(to.isTTY ? log.text.split("\r").map(plain).join("\r") : log.text);
    if (!log.text || log.offset >= log.size) return log;
    [offset, trial] = [log.offset, log.trial];
  }
}

async function logs(context: Context<Flags & { follow?: boolean }>, campaign?: string, trial?: string): Promise<void> {
  const which = await named(context, campaign);
  let log = await copyLog(context, { ...which, trial }, 0, process.stdout);
  while (context.flags.follow && !log.ended) {
    await sleep(FOLLOW_MS);
    log = await copyLog(context, { ...which, trial: log.trial }, log.offset, process.stdout);
  }
}

async function stop(context: Context<Flags & { force?: boolean }>, campaign: string): Promise<number> {
  const { client, flags } = context;
  const reply = await client.call("oncall.stop", { ...(await named(context, campaign)), force: flags.force });
  const next =
    reply.status === "stopping"
      ? "The host keeps trying, and then ends the campaign. --force ends it now."
      : `The campaign has ended as ${reply.status}.`;
  result(flags.json, reply, `${stopText(reply)}\n${next}`);
  return reply.unconfirmed.length ? EXIT.waiting : EXIT.ok;
}

export function addOncallCommands(program: Command): void {
  const oncall = program.command("oncall").description("run and watch long jobs, here or over SSH");
  const LATEST = ["[campaign]", "its name or id (default: the latest)"] as const;
  oncall
    .command("run")
    .description("watch one job, or a sweep of them, with no model")
    .argument("<command...>", "after --. One argument is a line for sh; several are a program and its arguments")
    .requiredOption("--budget <time>", "kill what still runs after this long, such as 10m", seconds)
    .addOption(new Option("--meter <meter>", "compute sums the trials' times").choices(["wall-clock", "compute"]))
    .option("--machine <id>", "where to run", "local")
    .option("--dir <path>", "the directory there (default: this one, or the SSH login's home)")
    .option("--name <name>", "a name to find it by")
    .option("--param <NAME=A,B,C>", "a trial for each value, given as $NAME (can be repeated)", pairs)
    .option("--reading <NAME=COMMAND>", "a measurement: the last line that it prints (can be repeated)", pairs)
    .addOption(new Option("--goal <goal>", "which end of the metric is best").choices(["min", "max"]))
    .option("--metric <name>", "the reading to compare (default: the first)")
    .option(
      "--baseline <value>",
      "a number, or a trial's NAME=VALUE (default: the first trial)",
      (each, all: string[] = []) => [...all, each],
    )
    .option("--until <condition>", 'end once the readings meet this, such as "loss < 0.01"')
    .option("--every <time>", "between readings (default: 1m)", seconds)
    .option("--stall <time>", "notify when a trial is silent this long (default: 2h)", seconds)
    .option("--new", "start a new session")
    .option("--background", "print the campaign's id and return at once")
    .action(action(run));
  oncall
    .command("list")
    .description("this directory's campaigns, and those of other open sessions")
    .action(action(list));
  oncall
    .command("status")
    .description("a campaign's budget and trials")
    .argument(...LATEST)
    .action(action(status));
  oncall
    .command("logs")
    .description("print a trial's log")
    .argument(...LATEST)
    .argument("[trial]", "default: the latest that has started")
    .option("-f, --follow", "go on until it ends")
    .action(action(logs));
  oncall
    .command("stop")
    .description("kill a campaign's jobs, and say which really stopped")
    .argument("<campaign>")
    .option("--force", "end it even if its machine can't be reached")
    .action(action(stop));
  oncall
    .command("report")
    .description("print a campaign's report")
    .argument(...LATEST)
    .action(action(report));

  addMachineCommands(oncall);
}
