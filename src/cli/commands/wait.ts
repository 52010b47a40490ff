import type { Command } from "commander";
import { isRunId } from "../../../protocol/enums.ts";
import type { Result } from "../../../protocol/methods.ts";
import { action, type Context } from "../context.ts";
import { concludeTask, finishTask } from "../follow.ts";
import { EXIT, print, progress } from "../output.ts";
import { conclude, followRun } from "../workflow/follow-run.ts";

type Found = Result<"work.find">;

const nameOf = ({ id, agent = id, handle }: Found) => (handle ? `${agent}/${handle}` : agent);

async function waitFor(context: Context, id: string): Promise<number> {
  const { call } = context.client;
  if (isRunId(id)) {
    const { run, seq } = await call("dag.get", { run_id: id, brief: true });
    if (run.finalized) return conclude(context, await call("workflow.detail", { run_id: id }));
    return followRun(context, id, seq, run.files);
  }
  // It may have ended while those before it were waited for.
  const task = await context.findWork(id);
  if (task.ended) return concludeTask(context, await call("task.wait", { task_id: id }), nameOf(task));
  return finishTask(context, { task_id: id }, task.after_seq, nameOf(task));
}

async function wait(context: Context, names: string[]): Promise<number> {
  // This comes before the listener that would cancel the work, which this command did not start.
  process.on("SIGINT", () => {
    progress("The work goes on.");
    process.exit(EXIT.interrupted);
  });
  const found = await Promise.all(names.map((name) => context.findWork(name)));
  const all = new Map(found.map((work) => [work.id, work]));
  const codes = new Set<number>();
  for (const [id, work] of all) {
    if (all.size > 1 && !context.flags.json) print(`## ${work.agent ? `${nameOf(work)} (${id})` : id}`);
    codes.add(await waitFor(context, id));
  }
  return [EXIT.failed, EXIT.waiting].find((code) => codes.has(code)) ?? EXIT.ok;
}

export function addWaitCommand(program: Command): void {
  program
    .command("wait")
    .description("wait for tasks or runs, and print their results")
    .argument("<what...>", "a task, a run or AGENT/HANDLE")
    .action(action(wait));
}
