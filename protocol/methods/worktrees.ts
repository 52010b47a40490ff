import * as z from "zod";
import { count, flag, inSession, method, optionalText, positive, scoped, text } from "../common.ts";
import { worktreeView } from "../views.ts";

const mergeOutcome = z.object({
  task_id: text,
  branch: text,
  status: z.enum(["merged", "unchanged", "conflict", "refused"]),
  conflicts: z.array(text).optional(),
  detail: optionalText,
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
      "What has been committed in a task's worktree, as a unified diff.",
      { ...inSession, task_id: text, max_chars: positive.default(1_000_000) },
      { worktree: worktreeView, diff: text, diff_chars: count, truncated: flag },
    ),
  ),
  "worktree.merge": method(
    "Merges these tasks' branches, in order, into the checked-out branch. Stops at the first that can't be, which changes nothing.",
    { ...inSession, task_ids: z.array(text).min(1) },
    { ok: flag, results: z.array(mergeOutcome) },
  ),
};
