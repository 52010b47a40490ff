import { RookeryError } from "../../../protocol/errors.ts";
import { cut } from "../../../protocol/format/text.ts";
import type { MergeOutcome, worktreeMethods } from "../../../protocol/methods/worktrees.ts";
import { locate } from "../../server/methods/task.ts";
import type { Handlers } from "../../server/request.ts";
import { findTask, worktreeView } from "../../views/reports.ts";
import type { Feature } from "../feature.ts";
import { Checkpoints } from "./checkpoints.ts";
import { Collisions } from "./collisions.ts";
import { leftovers } from "./leftovers.ts";
import { mergeWorktree, recoverMerges, showChange, worktreeOf } from "./merge.ts";
import {
  diffFileOf,
  enterWorktree,
  isIsolated,
  leaveWorktree,
  usersOf,
  worktreeLine,
  worktreesOf,
} from "./worktrees.ts";

const worktreeHandlers: Handlers<keyof typeof worktreeMethods> = {
  "worktree.list"(_params, { session }) {
    return {
      worktrees: [...worktreesOf(session)].map(([tree, task]) => ({
        ...worktreeView(tree),
        task_id: task.id,
        label: task.facts.label,
        busy: usersOf(session, tree).length > 0,
      })),
    };
  },

  async "worktree.diff"({ task_id, max_chars }, request) {
    const session = locate(request, task_id);
    const task = findTask(session, task_id);
    const { diff, snapshot } = await showChange(session, task);
    return {
      worktree: worktreeView(worktreeOf(task)),
      snapshot,
      diff: cut(diff, max_chars),
      diff_chars: diff.length,
      truncated: diff.length > max_chars,
    };
  },

  async "worktree.merge"({ task_ids, snapshots }, request) {
    if (snapshots && snapshots.length !== task_ids.length)
      throw new RookeryError("invalid_params", "snapshots: Give one for each task, in the same order.");
    const wanted = task_ids.map((id) => {
      const session = locate(request, id);
      const task = findTask(session, id);
      worktreeOf(task);
      return { session, task };
    });
    const results: MergeOutcome[] = [];
    for (const [i, { session, task }] of wanted.entries()) {
      const outcome = await mergeWorktree(session, task, snapshots?.[i]);
      results.push(outcome);
      if (outcome.status === "conflict" || outcome.status === "refused") return { ok: false, results };
    }
    return { ok: true, results };
  },
};

export const workspaces: Feature = {
  methods: worktreeHandlers,
  hooks: {
    beforeRecovery: recoverMerges,
    beforeTurn: (session, task) => (isIsolated(task) ? enterWorktree(session, task) : undefined),
    beforeWrite: (session, turn) => session.service(Checkpoints).beforeWrite(turn),
    afterTurn: (session, turn) => session.service(Checkpoints).afterTurn(turn),
    afterTool(session, task, { ok, changed }, notice) {
      for (const path of ok && changed ? changed : []) {
        const collision = session.service(Collisions).note(task, path);
        if (collision) notice(collision);
      }
    },
    beforeEnd: (session, task) => task.worktree && leaveWorktree(session, task),
    waitReason: (task) => (isIsolated(task) ? { reason: "worktree" } : undefined),
    outcomeNote: worktreeLine,
    diffFile: diffFileOf,
    leftovers,
  },
};
