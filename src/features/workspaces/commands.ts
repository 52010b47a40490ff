import type { Command } from "commander";
import { sessionIdOf } from "../../../protocol/enums.ts";
import type { MergeOutcome } from "../../../protocol/methods/worktrees.ts";
import { action, type Context, type Flags } from "../../cli/context.ts";
import { finishTask } from "../../cli/follow.ts";
import { EXIT, print, printReply, printTable, progress, result } from "../../cli/output.ts";

async function list(context: Context): Promise<number> {
  const reply = await context.client.call("worktree.list", { session_key: await context.existingSession() });
  const open = reply.worktrees.filter(({ state }) => state === "open");
  const hasRuns = open.some(({ run_id }) => run_id);
  const rows = open.map(({ task_id, run_id, busy, stat, problem, label }) => [
    task_id,
    ...(hasRuns ? [run_id ?? ""] : []),
    busy ? "not ended" : stat || (problem ? "see below" : "no changes"),
    label,
  ]);
  result(context.flags.json, reply, () =>
    open.length
      ? printTable(["TASK", ...(hasRuns ? ["RUN"] : []), "CHANGES", "ABOUT"], rows)
      : print("There is nothing to merge."),
  );
  for (const { task_id, busy, problem } of open) if (problem && !busy) progress(`${task_id}: ${problem}`, "yellow");
  return EXIT.ok;
}

function describe({ task_id, status, detail, commit, landed_on, check }: MergeOutcome): string {
  const landed = `${commit ? ` as ${commit.slice(0, 7)}` : ""}${landed_on ? ` on the branch ${landed_on}` : ""}`;
  const lines =
    status === "merged"
      ? [`Merged ${task_id}${landed}.`, check && `It passed ${check.command}`, detail]
      : status === "unchanged"
        ? [`${task_id} has no changes.`, detail]
        : [check?.output, `Stopped at ${task_id}. ${detail}`];
  return lines.filter(Boolean).join("\n");
}

/** Whole ids name their own session. An instance or a short id is looked up in the current one. */
export async function named(context: Context, given: string[]) {
  const task_ids = await Promise.all(given.map((name) => (name.includes("/") ? name : context.fullId(name))));
  return {
    task_ids,
    session_key: given.some((name) => name.includes("/")) ? await context.existingSession() : undefined,
  };
}

interface MergeFlags extends Flags {
  diff?: boolean;
  snapshot?: string;
  message?: string;
  check?: string | false;
  branch?: string;
  resolve?: boolean;
}

async function merge(context: Context<MergeFlags>, given: string[]): Promise<number> {
  const { client, flags } = context;
  if (!given.length) return list(context);
  const { task_ids, session_key } = await named(context, given);
  if (flags.diff) {
    for (const task_id of task_ids) {
      const reply = await client.call("worktree.diff", { session_key, task_id, max_chars: Number.MAX_SAFE_INTEGER });
      result(flags.json, reply, () => printReply(reply.diff));
      if (reply.diff && reply.worktree.state === "open" && !flags.json)
        progress(`To merge exactly this: rookery merge ${task_id} --snapshot ${reply.snapshot}`);
    }
    return EXIT.ok;
  }
  // Checks and hooks need this shell's PATH, and a follow-up needs its keys.
  for (const id of task_ids) await context.shareEnvironment(session_key ?? id);
  const { message, check, branch, resolve } = flags;
  const snapshots = flags.snapshot?.split(",");
  const cancel = () => {
    progress("Cancelling…");
    for (const task_id of task_ids) client.call("worktree.cancel", { session_key, task_id }).catch(() => {});
  };
  process.once("SIGINT", cancel);
  const reply = await client.call("worktree.merge", {
    session_key,
    task_ids,
    snapshots,
    message,
    check,
    branch,
    resolve,
  });
  process.off("SIGINT", cancel);
  const untried = task_ids.slice(reply.results.length);
  const lines = [...reply.results.map(describe), ...(untried.length ? [`Not tried: ${untried.join(", ")}`] : [])];
  result(flags.json, reply, lines.join("\n"));
  const last = reply.results.at(-1);
  if (last?.resolving && !flags.json) {
    await finishTask(
      context,
      { task_id: last.resolving },
      await context.seqNow(sessionIdOf(last.resolving)),
      "Its agent",
    );
    progress(`Nothing of ${last.task_id} has landed yet. To see what it is now: rookery merge ${last.task_id} --diff`);
  }
  return reply.ok ? EXIT.ok : EXIT.failed;
}

async function discard(context: Context<Flags & { force?: boolean }>, given: string[]): Promise<number> {
  const { client, flags } = context;
  const reply = await client.call("worktree.discard", { ...(await named(context, given)), force: flags.force });
  const lines = reply.results.map(({ task_id, status, detail }) =>
    status === "discarded" ? `Discarded ${task_id}.\n${detail}` : `${task_id} is kept. ${detail}`,
  );
  result(flags.json, reply, lines.join("\n"));
  return reply.ok ? EXIT.ok : EXIT.failed;
}

export function addMergeCommand(program: Command): void {
  program
    .command("merge")
    .description("commit isolated tasks' changes, or list those that wait")
    .argument("[what...]", "tasks, runs or AGENT/HANDLE instances, which land in this order")
    .option("--diff", "show the changes, and merge nothing")
    .option("--snapshot <ids>", "merge only the changes that --diff named so, with commas between several")
    .option("-m, --message <text>", "the commit's message")
    .option("--check <command>", "land only if this passes on the merged files (default: mergeCheck in the config)")
    .option("--no-check", "skip the config's mergeCheck")
    .option("--branch <name>", "land on a new branch, and leave your checkout as it is")
    .option("--resolve", "hand a conflict or a failed check back to the agent")
    .action(action(merge));
  program
    .command("discard")
    .description("remove isolated tasks' worktrees without merging them")
    .argument("<what...>", "tasks, runs or AGENT/HANDLE instances")
    .option("--force", "also delete ignored files, which can't be brought back")
    .action(action(discard));
}
