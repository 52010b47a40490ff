// What `rookery ps` and the panel tell a user who comes back.
import { hasEnded } from "../enums.ts";
import type { Result } from "../methods.ts";

export type ListedTask = Result<"tasks.list">["tasks"][number];
type Worktree = Result<"worktree.list">["worktrees"][number];

/** Work that another task started is part of that task's outcome. */
export const hasFinished = (task: ListedTask) => hasEnded(task) && !task.parent_id;

export const waitsForReview = ({ state, busy }: Worktree) => state === "open" && !busy;

export function causeOfFailure({ status, nodes }: ListedTask): string | undefined {
  return status === "failed" ? nodes.find((node) => node.status === "failed")?.error : undefined;
}
