// Stays with a run of any format, and says how it ended.

import type { Client } from "../../../protocol/client.ts";
import { hasEnded, isRunId, isStuck, sessionIdOf } from "../../../protocol/enums.ts";
import { messageOf } from "../../../protocol/errors.ts";
import type { SessionEvent } from "../../../protocol/events.ts";
import { resolveHint } from "../../../protocol/format/hints.ts";
import { plural } from "../../../protocol/format/text.ts";
import { duration } from "../../../protocol/format/time.ts";
import type { NodeFile, RunDetail } from "../../../protocol/views.ts";
import type { Context, Flags } from "../context.ts";
import { follow } from "../follow.ts";
import { EXIT, printJson, printReply, progress } from "../output.ts";
import { RunView } from "./run-view.ts";

export type FollowFlags = Flags & { failIf?: unknown; ci?: boolean };

/** How to decide on each piece of a run, at any depth, that waits for that. */
export async function decisionsFor(client: Client, runId: string, isNested = false): Promise<string[]> {
  const [run] = (await client.call("tasks.list", { session_key: sessionIdOf(runId), id: runId })).tasks;
  if (!run) return [];
  if (run.status === "interrupted") return [`rookery workflow resume ${runId}`];
  const below = run.nodes.map(({ node_id, task_id = "", status }) => {
    if (hasEnded({ status })) return [];
    if (isRunId(task_id)) return decisionsFor(client, task_id, true);
    const others = isNested ? undefined : "retry, abandon or replan FILE";
    return isStuck({ status }) ? [`${resolveHint(task_id, others)}, for ${node_id}`] : [];
  });
  return (await Promise.all(below)).flat();
}

export function summaryLine({ run, completed, failed, skipped, total, ...used }: RunDetail): string {
  const number = (count = 0) => count.toLocaleString("en-US");
  const metered = used.input_tokens !== undefined || used.output_tokens !== undefined;
  return [
    `${run.name} ${run.status} ${hasEnded(run) ? "after" : "for"} ${duration((run.ended_at ?? Date.now()) - run.started_at)}`,
    [`${completed} of ${total} completed`, failed && `${failed} failed`, skipped && `${skipped} skipped`]
      .filter(Boolean)
      .join(", "),
    metered && `${number(used.input_tokens)} tokens in, ${number(used.output_tokens)} out`,
    used.cost_usd !== undefined && `$${used.cost_usd.toFixed(4)}`,
    used.estimated && "estimated",
    used.unmetered_steps && `usage unknown for ${plural(used.unmetered_steps, "turn")}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

export function printResult({ run: { result } }: RunDetail): void {
  if (result === undefined || result === "") return;
  printReply(typeof result === "string" ? result : JSON.stringify(result, null, 2));
}

/** Prints an ended run's result, time and usage, and gives the exit code. */
export async function conclude({ client, flags }: Context<FollowFlags>, detail: RunDetail): Promise<number> {
  const { id: run_id, status, error } = detail.run;
  if (flags.json) printJson(detail);
  else printResult(detail);
  if (error) progress(error, "red");
  if (error?.includes("The run's budget is"))
    progress(`To go on: rookery workflow resume ${run_id} --budget CAPS`, "yellow");
  for (const line of detail.branches ?? []) progress(line, "yellow");
  for (const { node, reason = "" } of detail.unverified ?? []) progress(`${node} is unverified. ${reason}`, "yellow");
  progress(summaryLine(detail), status === "completed" ? "green" : "red");
  if (status !== "completed") return EXIT.failed;
  if (flags.ci && detail.unverified) {
    progress("A build job doesn't pass on unverified work. A `check` needs the mode full, or an `allow` rule.", "red");
    return EXIT.failed;
  }
  if (flags.failIf === undefined) return EXIT.ok;
  // A result that can't be tested must not pass.
  const objection = await client
    .call("workflow.test", { run_id, condition: flags.failIf })
    .then(({ holds }) => holds && "The --fail-if condition holds.", messageOf);
  if (objection) progress(objection, "red");
  return objection ? EXIT.failed : EXIT.ok;
}

/** `afterSeq` is from before the run started, or else of the snapshot that `known` came with. */
export async function followRun(
  context: Context<FollowFlags>,
  run_id: string,
  afterSeq: number,
  known?: NodeFile[],
): Promise<number> {
  const { client, flags } = context;
  const view = new RunView(run_id, known);
  let changed = Promise.withResolvers<void>();
  let decisions: string[] = [];
  const stopListening = client.onQuestion(() => changed.resolve());
  let sawEnd = false;
  const outcome = await follow(context, {
    id: run_id,
    afterSeq,
    view,
    show(event: SessionEvent) {
      view.show(event);
      sawEnd ||= event.type === "dag.run_completed" && event.payload.run_id === run_id;
      if (event.type.startsWith("dag.")) changed.resolve();
    },
    async wait() {
      for (;;) {
        changed = Promise.withResolvers();
        const detail = await client.call("workflow.wait", { run_id });
        if (!hasEnded(detail.run)) decisions = await decisionsFor(client, run_id);
        // The answer can overtake the last of the progress. Without a decision to take, it was a question that woke us.
        if (hasEnded(detail.run) ? sawEnd : decisions.length) return detail;
        await changed.promise;
      }
    },
  }).finally(() => {
    stopListening();
    view.close();
  });
  if (typeof outcome !== "number") {
    if (hasEnded(outcome.run)) return conclude(context, outcome);
    if (flags.json) printJson(outcome);
    progress(`The run waits for a decision:\n${decisions.join("\n")}`, "yellow");
  } else if (outcome !== EXIT.waiting) return outcome;
  progress(`To go on watching: rookery workflow wait ${run_id}`);
  return EXIT.waiting;
}
