import { existsSync } from "node:fs";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import type { MergeOutcome } from "../../../protocol/methods/worktrees.ts";
import type { Worktree } from "../entries.ts";
import type { Session } from "../session.ts";
import type { Task } from "../state.ts";
import { inTurn } from "./git.ts";
import { commitAll, gitIn, recordRemoval, remove, reportKept, usersOf } from "./worktrees.ts";

export function worktreeOf(task: Task): Worktree {
  if (task.worktree) return task.worktree;
  throw new RookeryError(
    "not_found",
    `${task.id} has no worktree. Only a task with isolation "worktree" gets one, when it starts.`,
  );
}

async function merge(
  session: Session,
  task: Task,
  before: Worktree,
): Promise<Omit<MergeOutcome, "task_id" | "branch">> {
  if (before.state !== "open") return { status: before.state };
  const [user] = usersOf(session, before);
  if (user) throw new Error(`${user.id} is still at work there. Wait for it, or cancel it.`);
  const git = gitIn(session, before.repository);
  const isMerging = () => git.succeeds("rev-parse", "--verify", "MERGE_HEAD");
  if (await isMerging()) throw new Error(`A merge is under way in ${before.repository}. Finish it first.`);
  // The user may have mended something in the worktree since the task ended.
  const tree = existsSync(before.path) ? await commitAll(session, before, task.facts.label || task.id) : before;
  try {
    await git.authored(
      "merge",
      "--ff",
      "--commit",
      "--no-squash",
      "--no-overwrite-ignore",
      "--message",
      `Merge ${tree.branch}: ${task.facts.label}`,
      tree.head,
    );
  } catch (error) {
    if (!(await isMerging())) throw error;
    const conflicts = await git.names("diff", "--name-only", "-z", "--diff-filter=U");
    await git.run("merge", "--abort");
    const detail = `It conflicts in ${conflicts.join(", ")}, so nothing was changed. \`git merge ${tree.branch}\` lets you resolve that.`;
    return { status: "conflict", conflicts, detail };
  }
  await remove(session, tree).catch((error) => reportKept(session, tree, error));
  const state = tree.head === tree.base ? "unchanged" : "merged";
  await recordRemoval(session, task, { ...tree, state });
  return { status: state };
}

/** Merges a task's branch into whatever its repository has checked out, wholly or not at all. */
export async function mergeWorktree(session: Session, task: Task): Promise<MergeOutcome> {
  const tree = worktreeOf(task);
  const outcome = await inTurn(tree.repository, () => merge(session, task, tree)).catch((error) => ({
    status: "refused" as const,
    detail: messageOf(error),
  }));
  return { task_id: task.id, branch: tree.branch, ...outcome };
}
