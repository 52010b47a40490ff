import * as z from "zod";
import { count, flag, inSession, method, optionalText, positive, scoped, text } from "../common.ts";
import { worktreeView } from "../views.ts";

const mergeOutcome = z.object({
  task_id: text,
  branch: text,
  status: z.enum(["merged", "unchanged", "conflict", "refused"]),
  conflicts: z.array(text).optional(),
  detail: optionalText.describe("Why it was not merged, or what was kept after it was."),
});
export type MergeOutcome = z.output<typeof mergeOutcome>;

export const worktreeMethods = {
  "worktree.list": scoped(
    method("A session's worktrees, oldest first, each with the latest task that used it.", inSession, {
      worktrees: z.array(worktreeView.extend({ task_id: text, label: text, busy: flag })),
    }),
  ),
  "worktree.diff": scoped(
    method(
      "A task's own changes as they stand in its worktree, as a unified diff. `snapshot` names them for a merge.",
      { ...inSession, task_id: text, max_chars: positive.default(1_000_000) },
      { worktree: worktreeView, snapshot: text, diff: text, diff_chars: count, truncated: flag },
    ),
  ),
  "worktree.merge": method(
    "Merges these tasks' changes, in order, into the checked-out branch: those that `snapshots` name, or else those last shown. Stops at the first that can't be, which changes nothing.",
    { ...inSession, task_ids: z.array(text).min(1), snapshots: z.array(text).optional() },
    { ok: flag, results: z.array(mergeOutcome) },
  ),
};
