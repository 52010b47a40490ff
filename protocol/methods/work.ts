import * as z from "zod";
import {
  boolean,
  budget,
  inSession,
  method,
  number,
  optionalNumber,
  optionalString,
  positive,
  scoped,
  string,
} from "../common.ts";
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
import { whole } from "./sessions.ts";

const itemStatus = z.enum(["queued", "run", "ok", "error", "cancelled", "skipped"]);
const ofRun = { ...inSession, run_id: string };
const controlled = runRow.extend({ run_id: string }).shape;
const control = (summary: string) => method(summary, ofRun, controlled);

export const workMethods = {
  "subagent.list": scoped(
    method("A session's spawned tasks and DAG nodes, latest first.", inSession, {
      items: z.array(
        z.object({
          id: string,
          label: string,
          status: itemStatus,
          kind: z.enum(["spawn", "dag"]),
          run_id: optionalString,
          node: optionalString,
          agent: string,
          instance: optionalString,
          started_at: optionalString,
          ended_at: optionalString,
          tokens: optionalNumber,
        }),
      ),
    }),
  ),
  "subagent.context": scoped(
    method(
      "A task's transcript.",
      { ...inSession, id: string, whole },
      { id: string, status: itemStatus, messages: z.array(messageRow), seq },
    ),
  ),
  "subagent.interrupt": scoped(
    method(
      "Cancels a task or a run, with all that it started.",
      { subagent_id: string },
      { found: boolean, subagent_id: string },
    ),
  ),
  "subagent.cancel_session": method("Cancels all of a session's delegated work.", inSession, { cancelled: number }),
  "tasks.list": scoped(
    method(
      "A session's spawns and runs, latest first. Direct and host turns (`chat`) show when asked for or interrupted.",
      { ...inSession, kind: z.enum(["spawn", "dag", "chat"]).optional(), id: optionalString },
      {
        tasks: z.array(
          z.object({
            id: string,
            kind: z.enum(["spawn", "dag", "chat"]),
            status: string,
            waiting: waiting.optional(),
            waits: waits.optional(),
            task_summary: string,
            parent_id: optionalString,
            started_at: number,
            ended_at: optionalNumber,
            counts: runSummary,
            nodes: z.array(
              z.object({
                node_id: string,
                handed_over_from: z.array(string).optional(),
                task_id: optionalString,
                agent: string,
                status: nodeStatus,
                waiting: waiting.optional(),
                depends_on: z.array(string),
                instance: optionalString,
                error: optionalString,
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
      { ...inSession, id: optionalString },
      { running: number, waits },
    ),
  ),
  "task.wait": scoped(
    method("Returns once a task has ended or needs a decision.", { ...inSession, task_id: string }, taskReport.shape),
  ),
  "task.resolve": method(
    "Decides on an `interrupted` or `exception` task: run it again, let it go on with `message`, or give it up. `agent` hands it over, also while it waits for a quota.",
    {
      ...inSession,
      task_id: string,
      decision: z.enum(["retry", "continue", "abandon"]),
      message: optionalString,
      agent: optionalString,
    },
    { ok: boolean, task_id: string },
  ),
  "dag.get": scoped(
    method(
      "A run with all its nodes. `brief` leaves out their paths and outputs.",
      { ...ofRun, brief: boolean.optional() },
      {
        run: z.object({
          run_id: string,
          status: runStatus,
          dir: string,
          finalized: boolean,
          task_summary: string,
          error: optionalString,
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
      { ...ofRun, node: string, max_output_chars: positive.default(20_000) },
      {
        node: nodeFile.extend({
          prompt: optionalString,
          output: optionalString,
          output_chars: number,
          output_truncated: boolean,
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
  "workflow.resume": method(
    "Releases a paused or interrupted run, or does what a failed or stopped one left unfinished.",
    {
      ...ofRun,
      budget: budget.optional().describe("New caps. What it has used still counts, and its other caps stay."),
    },
    controlled,
  ),
  "workflow.stop": control("Cancels a run."),
  "workflow.restart": control("Runs an ended run again from the start, under a new id."),
};
