import type { Command } from "commander";
import type { MergeOutcome } from "../../../protocol/methods/worktrees.ts";
import { action, type Context, type Flags } from "../../cli/context.ts";
import { EXIT, print, printReply, printTable, progress, result } from "../../cli/output.ts";

async function list(context: Context): Promise<number> {
  const reply = await context.client.call("worktree.list", { session_key: await context.existingSession() });
  const open = reply.worktrees.filter(({ state }) => state === "open");
  const rows = open.map(({ task_id, busy, stat, problem, label }) => [
    task_id,
    busy ? "not ended" : stat || (problem ? "see below" : "no changes"),
    label,
  ]);
  result(context.flags.json, reply, () =>
    open.length ? printTable(["TASK", "CHANGES", "ABOUT"], rows) : print("There is nothing to merge."),
  );
  for (const { task_id, busy, problem } of open) if (problem && !busy) progress(`${task_id}: ${problem}`, "yellow");
  return EXIT.ok;
}

function describe({ status, branch, detail }: MergeOutcome): string {
  if (status === "conflict" || status === "refused") return `Stopped at ${branch}. ${detail}`;
  return `${status === "merged" ? `Merged ${branch}.` : `${branch} has no changes.`}${detail ? `\n${detail}` : ""}`;
}

async function merge(
  context: Context<Flags & { diff?: boolean; snapshot?: string }>,
  given: string[],
): Promise<number> {
  const { client, flags } = context;
  if (!given.length) return list(context);
  const task_ids = await Promise.all(given.map((id) => context.fullId(id)));
  if (flags.diff) {
    for (const task_id of task_ids) {
      const reply = await client.call("worktree.diff", { task_id, max_chars: Number.MAX_SAFE_INTEGER });
      result(flags.json, reply, () => printReply(reply.diff));
      if (reply.diff && reply.worktree.state === "open" && !flags.json)
        progress(`To merge exactly this: rookery merge ${task_id} --snapshot ${reply.snapshot}`);
    }
    return EXIT.ok;
  }
  const reply = await client.call("worktree.merge", { task_ids, snapshots: flags.snapshot?.split(",") });
  const untried = task_ids.slice(reply.results.length);
  const lines = [...reply.results.map(describe), ...(untried.length ? [`Not tried: ${untried.join(", ")}`] : [])];
  result(flags.json, reply, lines.join("\n"));
  return reply.ok ? EXIT.ok : EXIT.failed;
}

export function addMergeCommand(program: Command): void {
  program
    .command("merge")
    .description("bring isolated tasks' changes back, or list those that wait")
    .argument("[tasks...]")
    .option("--diff", "show the changes, and merge nothing")
    .option("--snapshot <ids>", "merge only the changes that --diff named so, with commas between several")
    .action(action(merge));
}
