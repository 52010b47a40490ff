import * as z from "zod";
import {
  boolean,
  inSession,
  method,
  number,
  optionalBoolean,
  optionalString,
  positive,
  scoped,
  string,
} from "../common.ts";
import { worktreeView } from "../views.ts";

const what = string.describe("A task, a run, or AGENT/HANDLE for an instance's latest task.");
const check = z
  .union([string.trim().min(1), z.literal(false)])
  .optional()
  .describe("A shell command to run on the merged files. The default is `mergeCheck` in the config; false runs none.");

const checkResult = z.object({ command: string, ok: boolean, output: string });
export type CheckResult = z.output<typeof checkResult>;

export const discardOutcome = z.object({
  task_id: string,
  status: z.enum(["discarded", "refused"]),
  commit: optionalString.describe("Holds its work. Absent for a run with several worktrees."),
  detail: string.describe("How to get its work back, or why it was not discarded."),
});
export type DiscardOutcome = z.output<typeof discardOutcome>;

const mergeOutcome = z.object({
  task_id: string,
  branch: string,
  status: z.enum(["merged", "unchanged", "conflict", "check_failed", "refused"]),
  commit: optionalString.describe("The commit that landed."),
  landed_on: optionalString.describe("The branch that was asked for."),
  check: checkResult.optional().describe("The check that ran, or the hook that failed."),
  resolving: optionalString.describe("The task that `resolve` started. Merge again once it has ended."),
  conflicts: z.array(string).optional(),
  detail: optionalString.describe("Why it was not merged, or what was kept after it was."),
});
export type MergeOutcome = z.output<typeof mergeOutcome>;

export const worktreeMethods = {
  "worktree.list": scoped(
    method("A session's worktrees, oldest first, each with the latest task that used it.", inSession, {
      worktrees: z.array(
        worktreeView.extend({
          task_id: string,
          run_id: optionalString.describe("The run whose result it is part of."),
          label: string,
          busy: boolean,
        }),
      ),
    }),
  ),
  "worktree.diff": scoped(
    method(
      "A task's own changes as they stand in its worktree, or a run's combined, as a unified diff. `snapshot` names them for a merge.",
      { ...inSession, task_id: what, max_chars: positive.default(1_000_000) },
      { worktree: worktreeView, snapshot: string, diff: string, diff_chars: number, truncated: boolean },
    ),
  ),
  "worktree.merge": method(
    "Lands these changes in order, each as one commit, on the checked-out branch: those that `snapshots` name, or else those last shown. Stops at the first that can't be, which changes nothing.",
    {
      ...inSession,
      task_ids: z.array(what).min(1),
      snapshots: z.array(string).optional(),
      message: string.trim().min(1).optional().describe("For each commit. The default is drawn from its task."),
      check,
      branch: string
        .min(1)
        .optional()
        .describe("A new branch to land on, which starts from HEAD. The checkout stays as it is."),
      resolve: optionalBoolean.describe("Hands a conflict or a failed check back to the agent that made the change."),
    },
    { ok: boolean, results: z.array(mergeOutcome) },
  ),
  "worktree.check": method(
    "Runs a check on what a merge would make, and lands nothing. With a conflict, or no command, none runs.",
    { ...inSession, task_id: what, check },
    { check: checkResult.optional(), conflicts: z.array(string).optional() },
  ),
  "worktree.cancel": method(
    "Stops the merge or the check of this change. One that has begun to move your branch finishes.",
    { ...inSession, task_id: what },
    { found: boolean },
  ),
  "worktree.discard": method(
    "Removes these worktrees without merging them. Files that git can't bring back are kept, unless `force` is set.",
    { ...inSession, task_ids: z.array(what).min(1), force: optionalBoolean },
    { ok: boolean, results: z.array(discardOutcome) },
  ),
};
