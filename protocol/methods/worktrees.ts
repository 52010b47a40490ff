import * as z from "zod";
import { boolean, inSession, method, number, optionalString, positive, scoped, string } from "../common.ts";
import { worktreeView } from "../views.ts";

const mergeOutcome = z.object({
  task_id: string,
  branch: string,
  status: z.enum(["merged", "unchanged", "conflict", "refused"]),
  conflicts: z.array(string).optional(),
  detail: optionalString.describe("Why it was not merged, or what was kept after it was."),
});
export type MergeOutcome = z.output<typeof mergeOutcome>;

export const worktreeMethods = {
  "worktree.list": scoped(
    method("A session's worktrees, oldest first, each with the latest task that used it.", inSession, {
      worktrees: z.array(worktreeView.extend({ task_id: string, label: string, busy: boolean })),
    }),
  ),
  "worktree.diff": scoped(
    method(
      "A task's own changes as they stand in its worktree, as a unified diff. `snapshot` names them for a merge.",
      { ...inSession, task_id: string, max_chars: positive.default(1_000_000) },
      { worktree: worktreeView, snapshot: string, diff: string, diff_chars: number, truncated: boolean },
    ),
  ),
  "worktree.merge": method(
    "Merges these tasks' changes, in order, into the checked-out branch: those that `snapshots` name, or else those last shown. Stops at the first that can't be, which changes nothing.",
    { ...inSession, task_ids: z.array(string).min(1), snapshots: z.array(string).optional() },
    { ok: boolean, results: z.array(mergeOutcome) },
  ),
};
