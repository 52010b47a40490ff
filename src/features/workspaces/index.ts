import type { Feature } from "../feature.ts";
import { Checkpoints } from "./checkpoints.ts";
import { Collisions } from "./collisions.ts";
import { leftovers } from "./leftovers.ts";
import { recoverMerges } from "./merge.ts";
import { worktreeHandlers } from "./methods.ts";
import { pruneStores } from "./prune-stores.ts";
import { copiesOf } from "./ready.ts";
import { reviewHandlers } from "./review-methods.ts";
import { diffFileOf, enterWorktree, isIsolated, leaveWorktree, worktreeLine } from "./worktrees.ts";

export const workspaces: Feature = {
  methods: { ...worktreeHandlers, ...reviewHandlers },
  hooks: {
    beforeRecovery: recoverMerges,
    beforeTurn: (session, task, agent) => (isIsolated(task) ? enterWorktree(session, task, agent) : undefined),
    beforeTool: (_session, task) => copiesOf(task.worktree),
    beforeWrite: (session, turn) => session.service(Checkpoints).beforeWrite(turn),
    afterTurn: (session, turn) => {
      const finish = () => session.service(Checkpoints).afterTurn(turn);
      // A check may follow, and needs the copies. They may be another task's, which a cancel doesn't stop.
      return (turn.task.cancelling ? undefined : copiesOf(turn.task.worktree))?.then(finish) ?? finish();
    },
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
    prune: pruneStores,
  },
};
