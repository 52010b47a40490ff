import { createInterface } from "node:readline/promises";
import type { Command } from "commander";
import { RookeryError } from "../../../protocol/errors.ts";
import { CONVERSATION_TEXT, rewindText } from "../../../protocol/format/rewind.ts";
import type { RewindPlan } from "../../../protocol/methods/rewind.ts";
import { parseTarget } from "../../../protocol/target.ts";
import { action, type Context, type Flags, positiveNumber } from "../../cli/context.ts";
import { age, EXIT, print, printTable, progress, result } from "../../cli/output.ts";

const MAX_FILES_IN_ROW = 3;
const INSTANCE = "AGENT/HANDLE, or host for the main conversation";

async function list(context: Context<Flags & { limit?: number }>, name: string): Promise<void> {
  const address = await context.instance(name);
  const reply = await context.client.call("subagents.instance.checkpoints", { ...address, limit: context.flags.limit });
  const { checkpoints, total } = reply;
  const rows = checkpoints.map(({ id, at_ms, agent, files, file_count, summary, undone }) => [
    id.slice(address.session_key.length + 1),
    age(at_ms),
    agent,
    files.slice(0, MAX_FILES_IN_ROW).join(" ") +
      (file_count > MAX_FILES_IN_ROW ? ` +${file_count - MAX_FILES_IN_ROW}` : ""),
    `${undone ? "(undone) " : ""}${summary}`,
  ]);
  result(context.flags.json, reply, () =>
    total ? printTable(["CHECKPOINT", "AGE", "AGENT", "FILES", "WHAT"], rows) : print(`${name} has had no turn.`),
  );
  if (total > rows.length) progress(`These are the latest of ${total}. --limit shows more.`);
  for (const problem of new Set(checkpoints.flatMap((row) => row.problem ?? []))) progress(problem, "yellow");
}

function describe(plan: RewindPlan): string {
  return [
    rewindText(plan),
    ...plan.files.map(({ path, change }) => `  ${change.padEnd(7)} ${path}`),
    ...(plan.files.length ? [] : ["No file changes."]),
    ...plan.kept.map(({ path, reason }) => `Left alone: ${path} (${reason})`),
    ...plan.not_undone,
  ].join("\n");
}

async function agrees(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) throw new RookeryError("invalid_params", `${question} Add --yes to agree.`);
  using terminal = createInterface({ input: process.stdin, output: process.stderr });
  return /^y(es)?$/i.test((await terminal.question(`${question} [y/N] `).catch(() => "")).trim());
}

async function rewind(context: Context<Flags & { to?: string; yes?: boolean }>, name: string): Promise<number> {
  const { client, flags } = context;
  const address = await context.instance(name);
  const request = { ...address, to: flags.to };
  const preview = () => client.call("subagents.instance.rewind", { ...request, dry_run: true });
  let shown: RewindPlan | undefined;
  if (!flags.yes) {
    shown = await preview().catch(async (error) => {
      const isBusy = error instanceof RookeryError && error.kind === "turn_in_progress";
      if (!isBusy) throw error;
      if (!(await agrees(`${name} has work that has not ended. Stop it?`))) return undefined;
      await client.call("subagent.cancel_instance", address);
      return preview();
    });
    if (shown) progress(describe(shown), "reset");
    if (!shown || !(await agrees("Rewind?"))) {
      progress("Nothing was rewound.");
      return EXIT.failed;
    }
  }
  const done = await client.call("subagents.instance.rewind", { ...request, plan: shown?.plan, stop: flags.yes });
  const isAsShown = shown?.kept.length === done.kept.length;
  const undo = `Rewound. To undo it: rookery rewind ${name} --to ${done.undo}`;
  result(flags.json, done, isAsShown ? undo : `${describe(done)}\n${undo}`);
  return EXIT.ok;
}

async function fork(context: Context<Flags & { at?: string }>, name: string, into: string): Promise<void> {
  const { at, json } = context.flags;
  const address = await context.instance(name);
  const reply = await context.client.call("subagents.instance.fork", { ...address, into: parseTarget(into), at });
  const made = `${reply.instance.agent}/${reply.instance.handle}`;
  result(json, reply, `Made ${made}. ${CONVERSATION_TEXT[reply.conversation]}\nTo go on: rookery send ${made} MESSAGE`);
  for (const notice of reply.notices) progress(notice, "yellow");
}

export function addRewindCommands(program: Command): void {
  program
    .command("checkpoints")
    .description("list the points that a conversation can go back to")
    .argument("<instance>", INSTANCE)
    .option("--limit <count>", "how many of the latest to list (default: 100)", positiveNumber)
    .action(action(list));
  program
    .command("rewind")
    .description("take a conversation and its file changes back")
    .argument("<instance>", INSTANCE)
    .option("--to <checkpoint>", "where to (default: before the last turn)")
    .option("--yes", "don't ask, and stop the instance if it is working")
    .action(action(rewind));
  program
    .command("fork")
    .description("make a new instance from a conversation, in a worktree of its own")
    .argument("<instance>", INSTANCE)
    .argument("<new>", "AGENT/HANDLE, on the same agent or another")
    .option("--at <checkpoint>", "where from (default: now)")
    .action(action(fork));
}
