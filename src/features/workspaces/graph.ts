// An isolated node starts with the changes of the nodes that came before it.
import type { Session } from "../../core/session/session.ts";
import type { Worktree } from "../../core/state/entries.ts";
import type { Run, Task, Work } from "../../core/state/state.ts";
import type { Git } from "../../lib/git.ts";
import { combine, contributionOf, leavesOf, moveWorktree } from "./combine.ts";
import { listed } from "./git.ts";
import { membersOf, tasksOf } from "./members.ts";

/** In a script or a flow, the order is known only as it runs: a node depends on all that had ended when it was started. */
function earlierIn(run: Run, work: Work): Work[] {
  const own = run.nodes.get(work.facts.node ?? "");
  if (run.facts.driver !== "graph")
    return [...run.nodes.values()].flatMap((node) =>
      node.work && (node.work.end ?? Infinity) < (own?.firstStart ?? work.ref) ? node.work : [],
    );
  const ids = new Set(own?.plan.dependsOn);
  for (const id of ids) for (const next of run.nodes.get(id)?.plan.dependsOn ?? []) ids.add(next);
  return [...ids].flatMap((id) => run.nodes.get(id)?.work ?? []);
}

/** Direct and indirect ones, and those of the workflows that it is nested in. */
function dependenciesOf(work: Work): Task[] {
  const run = work.parent;
  return run?.is === "run" ? [...dependenciesOf(run), ...earlierIn(run, work).flatMap(tasksOf)] : [];
}

/** Brings a node's dependencies' changes into its worktree, and tells it of any conflict. Gives the worktree as it then is. */
export async function takeInDependencies(session: Session, task: Task, tree: Worktree, git: Git): Promise<Worktree> {
  if (task.turns.length || task.worktree || task.facts.options?.from) return tree;
  const others = membersOf(dependenciesOf(task).filter(({ status }) => status === "completed"))
    .filter((other) => other.tree.id !== tree.id && other.tree.state === "open" && other.tree.head !== other.tree.base)
    .map((other) => contributionOf(other.tree));
  const own = contributionOf(tree);
  const takes = leavesOf(session, [...others, own]).filter((each) => each !== own);
  if (!takes.length) return tree;
  const isFresh = tree.head === tree.base;
  const combined = await combine(session, git, [own, ...takes], own.from);
  const parents = [tree.head, ...takes.map(({ to }) => to)];
  const head = await git.commit(combined.tree, parents, "Take in the changes of earlier steps");
  await moveWorktree(git, tree, head);
  if (combined.conflicts.length) {
    const files = listed(combined.conflicts);
    const note = `The changes of the steps before this one are in your working directory, and they conflict in ${files}. Resolve that first: keep what each side meant to do, and remove any conflict markers.`;
    session.append({
      type: "task.status",
      task: task.id,
      status: "queued",
      prompt: `${session.promptAt(task.ref)}\n\n${note}`,
    });
    session.append({
      type: "notice",
      text: `The dependencies of ${task.id} conflict in ${files}. It is asked to resolve that.`,
    });
  }
  const kept = (tree.takes ?? []).filter(({ id }) => !takes.some((each) => each.id === id));
  return { ...tree, base: isFresh ? head : tree.base, head, origin: own.from, takes: [...kept, ...takes] };
}
