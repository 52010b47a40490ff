import { resolve } from "node:path";
import type { Command } from "commander";
import { hasEnded, sessionIdOf } from "../../../protocol/enums.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { action, type Context, type Flags, parseBudget, type WorkFlags } from "../context.ts";
import { age, print, printJson, printTable, progress, result } from "../output.ts";
import { describe, howToAnswer } from "../questions.ts";
import {
  conclude,
  decisionsFor,
  type FollowFlags,
  followRun,
  printResult,
  summaryLine,
} from "../workflow/follow-run.ts";
import { mermaid, preview, referenceTo, sayValid } from "../workflow/previews.ts";
import { type ArgumentFlags, addRunCommand, argumentsOf, takesArguments, takesFailIf } from "../workflow/run.ts";

const RECENT = 20;

const CONTROLS = {
  pause: "start nothing new, and let running steps end",
  resume: "release a paused run, or do what a failed or stopped one left unfinished",
  stop: "cancel a run",
  restart: "run an ended run again from the start, under a new id",
};

async function list(context: Context<Flags & { all?: boolean }>): Promise<void> {
  const { client, flags } = context;
  const session_key = await context.workSession();
  const [{ workflows }, { runs }] = await Promise.all([
    client.call("workflow.definitions", { session_key }),
    client.call("workflow.list", { session_key }),
  ]);
  result(flags.json, { workflows, runs }, () => {
    const saved = workflows.map(({ name, format = "", scope, trusted, error, description = "" }) => [
      name,
      format,
      scope,
      trusted ? (error ? `Broken: ${error}` : oneLine(description, 120)) : "Not trusted yet: see `rookery trust`.",
    ]);
    if (saved.length) printTable(["WORKFLOW", "FORMAT", "FROM", "ABOUT"], saved);
    else print("There are no workflows. Save one in .rookery/workflows/.");
    const rows = runs
      .filter((row, i) => flags.all || i < RECENT || !hasEnded(row))
      .map((row) => [
        row.id,
        row.status,
        String(row.attempt),
        age(row.started_at),
        [row.name, row.given].filter(Boolean).join(": "),
      ]);
    if (!rows.length) return;
    print("");
    printTable(["RUN", "STATUS", "ATTEMPT", "AGE", "WORKFLOW"], rows);
  });
}

async function status(context: Context, id: string): Promise<void> {
  const { client, flags } = context;
  const run_id = await context.fullId(id);
  const detail = await client.call("workflow.detail", { run_id });
  const [{ run }, { requests, questions }, decisions] = await Promise.all([
    client.call("dag.get", { run_id }),
    client.call("approval.pending", { session_key: sessionIdOf(run_id) }),
    decisionsFor(client, run_id),
  ]);
  const open = [...requests, ...questions].filter(({ work_ids }) => work_ids.includes(run_id));
  result(flags.json, { ...detail, nodes: run.files, questions: open }, () => {
    print(summaryLine(detail));
    if (run.error) print(run.error);
    const rows = run.files.map((file) => [
      file.node_summary || file.node,
      file.subagent,
      file.status,
      file.task_id ?? "",
      file.error ?? [file.verdict, file.verdict_detail].filter(Boolean).join(": "),
    ]);
    if (rows.length) printTable(["STEP", "AGENT", "STATUS", "TASK", "NOTE"], rows);
    if (detail.run.result) print("");
    printResult(detail);
    for (const question of open) progress(`${describe(question)}\nTo answer: ${howToAnswer(question)}`, "yellow");
    for (const decision of decisions) progress(`To decide: ${decision}`, "yellow");
  });
}

async function wait(context: Context<FollowFlags>, id: string): Promise<number> {
  const run_id = await context.fullId(id);
  const { run, seq } = await context.client.call("dag.get", { run_id });
  if (run.finalized) return conclude(context, await context.client.call("workflow.detail", { run_id }));
  return followRun(context, run_id, seq, run.files);
}

function control(verb: keyof typeof CONTROLS) {
  return async (context: Context<WorkFlags>, id: string): Promise<void> => {
    const run_id = await context.fullId(id);
    if (verb === "resume" || verb === "restart") await context.shareEnvironment(run_id);
    const run = await (verb === "resume"
      ? context.client.call("workflow.resume", { run_id, budget: context.flags.budget })
      : context.client.call(`workflow.${verb}`, { run_id }));
    result(context.flags.json, run, verb === "restart" ? run.id : `${run.id} is ${run.status}.`);
    if (verb === "restart" && !context.flags.json)
      progress(`Attempt ${run.attempt}. \`rookery workflow wait ${run.id}\` follows it.`);
  };
}

async function redo(context: Context<WorkFlags & { prompt?: string; agent?: string }>, id: string, node: string) {
  const { prompt, agent, budget, json } = context.flags;
  const run_id = await context.fullId(id);
  await context.shareEnvironment(run_id);
  const run = await context.client.call("workflow.redo", { run_id, node, prompt, agent, budget });
  result(json, run, `${run.run_id} is ${run.status}.`);
  if (!json) progress(`\`rookery workflow wait ${run.run_id}\` follows it.`);
}

function look(show: Parameters<typeof preview>[2]) {
  return action((context: Context<ArgumentFlags>, name: string) =>
    preview(context, { workflow: referenceTo(name), args: argumentsOf(context.flags) }, show),
  );
}

async function save(context: Context, name: string, file: string): Promise<void> {
  const session_key = await context.workSession();
  const saved = await context.client.call("workflow.save", { session_key, name, file: resolve(file) });
  for (const notice of saved.notices) progress(notice, "yellow");
  result(context.flags.json, saved, saved.reference);
}

export function addWorkflowCommands(program: Command): void {
  const workflow = program.command("workflow").description("run, watch and control saved workflows");
  const onRun = (name: string, about: string) => workflow.command(name).description(about).argument("<run>");
  addRunCommand(workflow);
  workflow
    .command("list")
    .description("list the saved workflows, and the session's runs")
    .option("--all", "older runs too")
    .action(action(list));
  onRun("status", "show a run's steps, usage and result, and what it waits for").action(action(status));
  takesFailIf(onRun("wait", "follow a run as `run` does; Ctrl-C stops it")).action(action(wait));
  const takesCaps = (command: Command) =>
    command.option("--budget <caps>", "new caps, which count what is already used: 400k,5usd", parseBudget);
  for (const [verb, about] of Object.entries(CONTROLS)) {
    const command = onRun(verb, about).action(action(control(verb as keyof typeof CONTROLS)));
    if (verb === "resume") takesCaps(command);
  }
  takesCaps(onRun("redo", "do one step of an ended run again, and what depends on it"))
    .argument("<step>", "its id, its label or its task's id")
    .option("--prompt <text>", "in place of its whole prompt")
    .option("--agent <name>", "in place of its agent")
    .action(action(redo));
  takesArguments(workflow.command("validate")).description("check a workflow, and run nothing").action(look(sayValid));
  takesArguments(workflow.command("graph"))
    .description("print a workflow's steps as a Mermaid flowchart")
    .action(look((checked) => print(mermaid(checked))));
  workflow
    .command("schema")
    .description("print the JSON Schema of step workflows, for an editor")
    .action(action(async ({ client }: Context) => printJson((await client.call("workflow.schema", {})).schema)));
  workflow
    .command("save")
    .description("check a workflow file, and store it as the next version of a name")
    .argument("<namespace/name>")
    .argument("<file>")
    .action(action(save));
}
