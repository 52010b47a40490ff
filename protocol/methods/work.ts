import * as z from "zod";
import { count, flag, inSession, method, optionalCount, optionalText, positive, scoped, text } from "../common.ts";
import {
  messageRow,
  nodeFile,
  nodeStatus,
  runDetail,
  runRow,
  runStatus,
  runSummary,
  seq,
  taskReport,
  terminalOutputs,
  waiting,
  waits,
} from "../views.ts";

const itemStatus = z.enum(["queued", "run", "ok", "error", "cancelled", "skipped"]);
const ofRun = { ...inSession, run_id: text };
const control = (summary: string) => method(summary, ofRun, runRow.extend({ run_id: text }).shape);

export const workMethods = {
  "subagent.list": scoped(
    method("A session's spawned tasks and DAG nodes, latest first.", inSession, {
      items: z.array(
        z.object({
          id: text,
          label: text,
          status: itemStatus,
          kind: z.enum(["spawn", "dag"]),
          run_id: optionalText,
          node: optionalText,
          agent: text,
          instance: optionalText,
          started_at: optionalText,
          ended_at: optionalText,
          tokens: optionalCount,
        }),
      ),
    }),
  ),
  "subagent.context": scoped(
    method(
      "A task's transcript.",
      { ...inSession, id: text },
      { id: text, status: itemStatus, messages: z.array(messageRow), seq },
    ),
  ),
  "subagent.interrupt": scoped(
    method(
      "Cancels a task or a run, with all that it started.",
      { subagent_id: text },
      { found: flag, subagent_id: text },
    ),
  ),
  "subagent.cancel_session": method("Cancels all of a session's delegated work.", inSession, { cancelled: count }),
  "tasks.list": scoped(
    method(
      "A session's spawns and runs, latest first. Direct and host turns (`chat`) show when asked for or interrupted.",
      { ...inSession, kind: z.enum(["spawn", "dag", "chat"]).optional(), id: optionalText },
      {
        tasks: z.array(
          z.object({
            id: text,
            kind: z.enum(["spawn", "dag", "chat"]),
            status: text,
            waiting: waiting.optional(),
            waits: waits.optional(),
            task_summary: text,
            parent_id: optionalText,
            started_at: count,
            ended_at: optionalCount,
            counts: runSummary,
            nodes: z.array(
              z.object({
                node_id: text,
                task_id: optionalText,
                agent: text,
                status: nodeStatus,
                waiting: waiting.optional(),
                depends_on: z.array(text),
                instance: optionalText,
                error: optionalText,
              }),
            ),
          }),
        ),
        seq,
      },
    ),
  ),
  "tasks.waiting": scoped(
    method(
      "How many tasks run, and what the rest wait for: in one task or run, or else in the session.",
      { ...inSession, id: optionalText },
      { running: count, waits },
    ),
  ),
  "task.wait": scoped(
    method("Returns once a task has ended or needs a decision.", { ...inSession, task_id: text }, taskReport.shape),
  ),
  "task.resolve": method(
    "Decides on an `interrupted` or `exception` task: run it again, let it go on with `message`, or give it up.",
    { ...inSession, task_id: text, decision: z.enum(["retry", "continue", "abandon"]), message: optionalText },
    { ok: flag, task_id: text },
  ),
  "dag.get": scoped(
    method(
      "A run with all its nodes. `brief` leaves out their paths and outputs.",
      { ...ofRun, brief: flag.optional() },
      {
        run: z.object({
          run_id: text,
          status: runStatus,
          dir: text,
          finalized: flag,
          task_summary: text,
          error: optionalText,
          files: z.array(nodeFile),
          terminal_outputs: terminalOutputs,
          summary: runSummary,
        }),
        seq,
      },
    ),
  ),
  "dag.node": scoped(
    method(
      "One node's prompt and output.",
      { ...ofRun, node: text, max_output_chars: positive.default(20_000) },
      {
        node: nodeFile.extend({
          prompt: optionalText,
          output: optionalText,
          output_chars: count,
          output_truncated: flag,
        }),
      },
    ),
  ),
  "workflow.list": scoped(
    method("Runs, latest first: of one session, or of all that are open.", inSession, { runs: z.array(runRow) }),
  ),
  "workflow.detail": scoped(method("A run's progress, usage and result.", ofRun, runDetail.shape)),
  "workflow.wait": scoped(method("The detail, once the run has ended or needs a decision.", ofRun, runDetail.shape)),
  "workflow.pause": control("Admits nothing new, and lets running work end."),
  "workflow.resume": control(
    "Releases a paused or interrupted run, or does what a failed or stopped one left unfinished.",
  ),
  "workflow.stop": control("Cancels a run."),
  "workflow.restart": control("Runs an ended run again from the start, under a new id."),
};
