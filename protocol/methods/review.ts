import * as z from "zod";
import { boolean, inSession, message, method, number, optionalString, positive, string, usage } from "../common.ts";
import { worktreeView } from "../views.ts";
import { discardOutcome } from "./worktrees.ts";

const range = string
  .regex(/^[0-9a-f]{40,64}\.\.[0-9a-f]{40,64}$/, "Give the `range` of an earlier review.diff.")
  .describe("The two git trees that a diff compares.");

const lineComment = z.object({
  path: string.min(1).max(4096).describe("From the top of the repository."),
  line: positive,
  side: z.enum(["old", "new"]).default("new").describe("`old` for a removed line."),
  text: message,
});
export type LineComment = z.output<typeof lineComment>;

const attempt = z.object({
  task_id: string,
  label: string,
  error: optionalString.describe("Why its task did not complete."),
  stat: optionalString.describe("Left out if it changed nothing."),
  check: z.object({ ok: boolean, output: string }).optional(),
  duration_ms: number,
  usage,
});
export type Attempt = z.output<typeof attempt>;

const competition = z.object({ run_id: string, label: string, command: optionalString, attempts: z.array(attempt) });
export type Competition = z.output<typeof competition>;

export const reviewMethods = {
  "review.list": method(
    "What a session's tasks and runs have changed, in worktrees or in its directory, oldest first.",
    inSession,
    {
      changes: z.array(
        z.object({
          id: string.describe("Stays the same through follow-ups."),
          task_id: string.describe("What to give the other methods."),
          work_ids: z.array(string).describe("Every task and run that has a part in it."),
          part_of: optionalString.describe("The run whose change includes this one."),
          label: string,
          status: string.describe("Of its latest task."),
          busy: boolean,
          worktree: worktreeView.optional(),
        }),
      ),
      competitions: z.array(competition),
    },
  ),
  "review.diff": method(
    "The unified diff of a task, an instance or a run. With `since`, only what changed after the last comments, if it is `reviewed`. With `range`, an earlier diff again.",
    {
      ...inSession,
      task_id: string,
      since: boolean.default(false),
      range: range.optional(),
      max_chars: positive.default(5_000_000),
    },
    {
      diff: string,
      truncated: boolean,
      range,
      snapshot: optionalString.describe("Names the whole change for `worktree.merge`."),
      reviewed: boolean.describe("It has had comments, and still starts from the same files."),
      since: boolean.describe("The diff has only what changed after them."),
    },
  ),
  "review.send": method(
    "Gives comments on a diff to the agent that made it, as one message: a steer if it is working, or else a follow-up. Lines are those of `range`, or else of the whole change as it is now.",
    {
      ...inSession,
      task_id: string,
      comments: z.array(lineComment).min(1).max(200),
      range: range.optional(),
      idempotency_key: string.max(256).optional(),
    },
    {
      sent: z
        .array(z.object({ task_id: string, delivery: z.enum(["steer", "follow_up"]) }))
        .describe("Several only for a run, whose comments go to the node that changed their file."),
    },
  ),
  "compete.keep": method(
    "Keeps one attempt of a competition, and discards the others.",
    { ...inSession, task_id: string },
    { ok: boolean, results: z.array(discardOutcome.extend({ label: string })) },
  ),
};
