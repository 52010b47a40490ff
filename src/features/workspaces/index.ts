import type { Feature } from "../feature.ts";
import { Checkpoints } from "./checkpoints.ts";
import { Collisions } from "./collisions.ts";
import { leftovers } from "./leftovers.ts";
import { recoverMerges } from "./merge.ts";
import { worktreeHandlers } from "./methods.ts";
import { diffFileOf, enterWorktree, isIsolated, leaveWorktree, worktreeLine } from "./worktrees.ts";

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
