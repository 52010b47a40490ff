// The worktrees that some work has used.
import type { Worktree } from "../../core/state/entries.ts";
import type { Task, Work } from "../../core/state/state.ts";

export interface Member {
  task: Task;
  tree: Worktree;
}

export const tasksOf = (work: Work): Task[] =>
  work.is === "task" ? [work] : [...work.nodes.values()].flatMap((node) => (node.work ? tasksOf(node.work) : []));

export function membersOf(tasks: Task[]): Member[] {
  const members = new Map<Worktree, Member>();
  for (const task of tasks.toSorted((a, b) => (a.end ?? Infinity) - (b.end ?? Infinity))) {
    if (!task.worktree) continue;
    members.delete(task.worktree);
    members.set(task.worktree, { task, tree: task.worktree });
  }
  return [...members.values()];
}
