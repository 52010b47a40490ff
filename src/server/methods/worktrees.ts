import type { MergeOutcome, worktreeMethods } from "../../../protocol/methods/worktrees.ts";
import { cut } from "../../../protocol/text.ts";
import type { Worktree } from "../../core/entries.ts";
import type { Task } from "../../core/state.ts";
import { mergeWorktree, worktreeOf } from "../../core/worktrees/merge.ts";
import { diffOf, usersOf } from "../../core/worktrees/worktrees.ts";
import { findTask, worktreeView } from "../../tools/reports.ts";
import type { Handlers } from "../request.ts";
import { locate } from "./work.ts";

export const worktreeHandlers: Handlers<keyof typeof worktreeMethods> = {
  "worktree.list"(_params, { session }) {
    const latest = new Map<Worktree, Task>();
    for (const work of session.state.work.values())
      if (work.is === "task" && work.worktree) latest.set(work.worktree, work);
    return {
      worktrees: [...latest].map(([tree, task]) => ({
        ...worktreeView(tree),
        task_id: task.id,
        label: task.facts.label,
        busy: usersOf(session, tree).length > 0,
      })),
    };
  },

  async "worktree.diff"({ task_id, max_chars }, request) {
    const session = locate(request, task_id);
    const tree = worktreeOf(findTask(session, task_id));
    const diff = await diffOf(session, tree);
    return {
      worktree: worktreeView(tree),
      diff: cut(diff, max_chars),
      diff_chars: diff.length,
      truncated: diff.length > max_chars,
    };
  },

  async "worktree.merge"({ task_ids }, request) {
    const wanted = task_ids.map((id) => {
      const session = locate(request, id);
      const task = findTask(session, id);
      worktreeOf(task);
      return { session, task };
    });
    const results: MergeOutcome[] = [];
    for (const { session, task } of wanted) {
      const outcome = await mergeWorktree(session, task);
      results.push(outcome);
      if (outcome.status === "conflict" || outcome.status === "refused") return { ok: false, results };
    }
    return { ok: true, results };
  },
};
