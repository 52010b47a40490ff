import { resolve } from "node:path";
import type { Command } from "commander";
import { oneLine } from "../../../protocol/format/text.ts";
import type { ScheduleView } from "../../../protocol/methods/schedules.ts";
import { action, type Context, positiveNumber, startsWork, type WorkFlags } from "../../cli/context.ts";
import { textOf } from "../../cli/input.ts";
import { age, print, printTable, result } from "../../cli/output.ts";
import { referenceTo } from "../../cli/workflow/previews.ts";
import { parseJson } from "../../cli/workflow/run.ts";

interface AddFlags extends WorkFlags {
  every?: string;
  at?: string;
  days?: string;
  cron?: string;
  timezone?: string;
  watch?: string;
  webhook?: boolean;
  runEnded?: string;
  agent?: string;
  model?: string;
  workflow?: string;
  args?: unknown;
}

interface LoopFlags extends WorkFlags {
  every: string;
  until?: string;
  maxIterations?: number;
  maxAgeDays?: number;
}

/** Swedish writes a date and a time the ISO way. */
const localTime = (at: number) => new Date(at).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" });

function summary({ id, name, status, when, next_at }: ScheduleView): string {
  return `${name} (${id}) is ${status}, and fires ${when}.${next_at ? ` Next: ${localTime(next_at)}.` : ""}`;
}

async function named(context: Context, schedule: string) {
  const owner = /^([0-9a-z]{10})-a[0-9a-z]+$/.exec(schedule)?.[1];
  return { schedule, session_id: owner ?? (await context.existingSession()) };
}

async function showWebhook(context: Context, schedule: string): Promise<void> {
  const hook = await context.client.call("schedule.webhook", await named(context, schedule));
  result(context.flags.json, hook, `curl -H 'Authorization: Bearer ${hook.token}' -d 'what happened' ${hook.url}`);
}

async function add(context: Context<AddFlags>, name: string, words: string[]): Promise<void> {
  const { every, at, days, cron, timezone, watch, webhook, runEnded, workflow, ...flags } = context.flags;
  const text = (await textOf(words)) || undefined;
  const view = await context.client.call("tools.create_automation", {
    session_id: await context.workSession(),
    name,
    ...(workflow ? { workflow: referenceTo(workflow), input: text } : { prompt: text }),
    ...{ every, at, days, cron, webhook, run_ended: runEnded, watch: watch && resolve(watch) },
    ...{ agent: flags.agent, model: flags.model, args: flags.args, permissions: flags.permissions },
    budget: flags.budget,
    // The host may have been started in another zone than this shell's.
    timezone: timezone ?? ((at ?? cron) && new Intl.DateTimeFormat().resolvedOptions().timeZone),
  });
  result(flags.json, view, summary(view));
  if (webhook && !flags.json) await showWebhook(context, view.id);
}

async function loop(context: Context<LoopFlags>, words: string[]): Promise<void> {
  const { every, until, maxIterations, maxAgeDays, json } = context.flags;
  const view = await context.client.call("tools.create_loop", {
    session_id: await context.workSession(),
    prompt: await textOf(words),
    every,
    stop_when: until,
    max_iterations: maxIterations,
    max_age_days: maxAgeDays,
  });
  result(json, view, summary(view));
}

async function list({ client, flags }: Context): Promise<void> {
  const reply = await client.call("schedule.list", { session_id: flags.session });
  const rows = reply.schedules.map(({ id, name, status, next_at, firings: [last], when }) => [
    id,
    oneLine(name, 30),
    status,
    next_at ? localTime(next_at) : "",
    last ? `${last.status}, ${age(last.at)} ago` : "",
    when,
  ]);
  result(flags.json, reply, () => {
    if (rows.length) printTable(["ID", "NAME", "STATUS", "NEXT", "LAST", "WHEN"], rows);
    else print("No schedules.");
    for (const { id, reason, firings } of reply.schedules) {
      const note = reason ?? firings[0]?.error;
      if (note) print(`${id}: ${note}`);
    }
  });
}

async function pause(context: Context, schedule: string): Promise<void> {
  const view = await context.client.call("schedule.pause", await named(context, schedule));
  result(context.flags.json, view, `${view.name} is paused.`);
}

/** Its firings then have this shell's keys. */
async function withKeys(context: Context, schedule: string) {
  const which = await named(context, schedule);
  await context.shareEnvironment(which.session_id);
  return which;
}

async function resume(context: Context, schedule: string): Promise<void> {
  const view = await context.client.call("schedule.resume", await withKeys(context, schedule));
  result(context.flags.json, view, summary(view));
}

async function fire(context: Context, schedule: string): Promise<void> {
  const firing = await context.client.call("schedule.fire", await withKeys(context, schedule));
  result(context.flags.json, firing, `Started. \`rookery logs -f ${firing.work_id}\` follows it.`);
}

async function remove(context: Context, schedule: string): Promise<void> {
  const reply = await context.client.call("schedule.delete", await named(context, schedule));
  const rest = reply.running ? ` Its last firing goes on: \`rookery cancel ${reply.running}\` stops it.` : "";
  result(context.flags.json, reply, `Deleted.${rest}`);
}

export function addScheduleCommands(program: Command): void {
  const schedule = program.command("schedule").description("automations and loops: work that comes back by itself");
  startsWork(schedule.command("add"))
    .description("an automation, with one trigger. It is read-only unless --permissions says more")
    .argument("<name>")
    .argument("[prompt...]", "or the workflow's input. - reads it from standard input")
    .option("--every <time>", "an interval, such as 30m or 2d12h")
    .option("--at <HH:MM>", "a time of day")
    .option("--days <days>", "with --at: daily, weekdays, weekends, or such as mon,thu")
    .option("--cron <pattern>", "five fields")
    .option("--timezone <zone>", "for --at and --cron (default: this shell's)")
    .option("--watch <path>", "when this file or folder changes")
    .option("--webhook", "on an HTTP POST")
    .option("--run-ended <workflow>", "when a run of this workflow ends; * for any")
    .option("--agent <name>", "who gets the prompt (default: general)")
    .option("--model <model>")
    .option("--workflow <name>", "a workflow, in place of a prompt")
    .option("--args <json>", "the workflow's arguments", parseJson)
    .action(action(add));
  schedule
    .command("loop")
    .description("repeat a prompt in the main conversation")
    .argument("<prompt...>")
    .requiredOption("--every <time>", "the pause between iterations")
    .option("--until <condition>", "in words; the agent judges it")
    .option("--max-iterations <number>", "(default: 100)", positiveNumber)
    .option("--max-age-days <number>", "(default: 7)", positiveNumber)
    .action(action(loop));
  schedule.command("list").description("all, with their next and last firings").action(action(list));
  for (const [name, description, run] of [
    ["pause", "fire nothing until it is resumed", pause],
    ["resume", "go on from now, with this shell's keys", resume],
    ["fire", "fire once now", fire],
    ["delete", "delete it; its records stay", remove],
    ["webhook", "print the command that calls its webhook", showWebhook],
  ] as const) {
    schedule.command(name).description(description).argument("<schedule>", "its name or id").action(action(run));
  }
}
