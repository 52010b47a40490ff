import type { Command } from "commander";
import type { MergeOutcome } from "../../../protocol/methods/worktrees.ts";
import { action, type Context, type Flags } from "../context.ts";
import { EXIT, print, printReply, printTable, result } from "../output.ts";

async function list(context: Context): Promise<number> {
  const reply = await context.client.call("worktree.list", { session_key: await context.existingSession() });
  const open = reply.worktrees.filter(({ state }) => state === "open");
  const rows = open.map((tree) => [tree.task_id, tree.busy ? "at work" : tree.stat || "no changes", tree.label]);
  result(context.flags.json, reply, () =>
    open.length ? printTable(["TASK", "CHANGES", "ABOUT"], rows) : print("There is nothing to merge."),
  );
  return EXIT.ok;
}

function describe({ status, branch, detail }: MergeOutcome): string {
  if (status === "merged") return `Merged ${branch}.`;
  return status === "unchanged" ? `${branch} has no changes.` : `Stopped at ${branch}. ${detail}`;
}

async function merge(context: Context<Flags & { diff?: boolean }>, given: string[]): Promise<number> {
  const { client, flags } = context;
  if (!given.length) return list(context);
  const task_ids = await Promise.all(given.map((id) => context.fullId(id)));
  if (flags.diff) {
    for (const task_id of task_ids) {
      const reply = await client.call("worktree.diff", { task_id, max_chars: Number.MAX_SAFE_INTEGER });
      result(flags.json, reply, () => printReply(reply.diff));
    }
    return EXIT.ok;
  }
  const reply = await client.call("worktree.merge", { task_ids });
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
    .action(action(merge));
}
