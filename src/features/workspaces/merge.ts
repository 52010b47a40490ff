// Showing a task's change, and merging exactly that.
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import type { MergeOutcome } from "../../../protocol/methods/worktrees.ts";
import type { Session } from "../../core/session/session.ts";
import type { Worktree } from "../../core/state/entries.ts";
import type { Task } from "../../core/state/state.ts";
import { advance, isUnsettled, settle } from "./advance.ts";
import { between, type ChangeSet, diffOf, summaryOf } from "./changes.ts";
import { isCheckedOut } from "./checkout.ts";
import { checkSettled, listed, withRepoLock } from "./git.ts";
import { planLanding } from "./landing.ts";
import { checkRemovable, isOwn, removeWorktree } from "./removal.ts";
import { commitToBranch, currentChange, gitIn, keptText, recordClosed, usersOf, worktreesOf } from "./worktrees.ts";

type Outcome = Omit<MergeOutcome, "task_id" | "branch">;

export function worktreeOf(task: Task): Worktree {
  if (task.worktree) return task.worktree;
  throw new RookeryError(
    "not_found",
    `${task.id} has no worktree. Only a task with isolation "worktree" gets one, when it starts.`,
  );
}

/** A task's diff. It is noted as the one last shown, which is all that a merge will land. */
export function showChange(session: Session, task: Task): Promise<{ diff: string; snapshot: string }> {
  const tree = worktreeOf(task);
  const git = gitIn(session, tree.repository);
  return withRepoLock(tree.path, async () => {
    const isOpen = tree.state === "open";
    const change = await (isOpen ? currentChange(session, task, tree) : between(git, tree.base, tree.head));
    const diff = await diffOf(git, change);
    if (isOpen && change.snapshot !== tree.snapshot)
      session.append({ type: "worktree", task: task.id, tree: { ...tree, ...(await summaryOf(git, change)) } });
    return { diff, snapshot: change.snapshot };
  });
}

/** Removes a worktree whose change has landed. Says what had to stay. */
async function cleanUp(session: Session, tree: Worktree, { head }: ChangeSet): Promise<string | undefined> {
  const git = gitIn(session, tree.repository);
  if (!isOwn(session.services.home, tree)) return keptText(tree, "It belongs to another home.");
  try {
    if (isCheckedOut(tree.path)) await commitToBranch(session, tree, head);
    await checkRemovable(git, tree, head);
    const { branchKept } = await removeWorktree(git, tree);
    return branchKept ? `The branch ${tree.branch} is kept, since no other has its commits.` : undefined;
  } catch (error) {
    return keptText(tree, error);
  }
}

/** Why a task that has not ended keeps its worktree from being merged. */
function whyBusy({ id, status }: Task): string {
  return status === "interrupted" || status === "exception"
    ? `${id} waits for your decision: rookery resolve ${id} retry|continue|abandon`
    : `${id} is still at work there. Wait for it, or cancel it.`;
}

async function merge(session: Session, task: Task, tree: Worktree, wanted: string | undefined): Promise<Outcome> {
  if (tree.state === "merged") return { status: "merged", detail: "That was done earlier. Nothing changed now." };
  if (tree.state !== "open") return { status: tree.state };
  const [user] = usersOf(session, tree);
  if (user) throw new Error(whyBusy(user));
  const git = gitIn(session, tree.repository);
  if (isCheckedOut(tree.path)) await checkSettled(git.at(tree.path));
  const shown = wanted ?? (tree.snapshot || (await between(git, tree.base, tree.head)).snapshot);
  const { change, conflicts } = await withRepoLock<{ change: ChangeSet; conflicts?: string[] }>(
    tree.repository,
    async () => {
      await settle(git);
      const change = await currentChange(session, task, tree);
      if (change.from === change.to) return { change };
      if (change.snapshot !== shown)
        throw new Error(`Its changes are not those that were shown. Look again: rookery merge ${task.id} --diff`);
      const landing = await planLanding(git, change, `Merge ${tree.branch}: ${task.facts.label}`);
      if ("conflicts" in landing) return { change, ...landing };
      if (landing.to !== landing.from) await advance(git, landing.from, landing.to, `merge ${tree.branch}`);
      return { change };
    },
  );
  if (conflicts) {
    const detail = `It conflicts in ${listed(conflicts)}, so nothing was changed. \`git merge --no-ff ${tree.branch}\` lets you resolve that.`;
    return { status: "conflict", conflicts, detail };
  }
  const isEmpty = change.from === change.to;
  // With nothing left to land, its commits may have been merged by hand, or just before a crash.
  const wasMerged = isEmpty && change.head !== tree.base && change.bases.includes(change.head);
  const state = isEmpty && !wasMerged ? "unchanged" : "merged";
  const detail = await cleanUp(session, tree, change);
  const base = wasMerged ? tree.base : change.from;
  await recordClosed(session, task, { ...tree, base, head: change.head, state, problem: detail ?? "" });
  return { status: state, detail };
}

/**
 * Lands a task's change on whatever its repository has checked out, wholly or not at all. It must be the change that
 * `snapshot` names, or else the one last shown.
 */
export async function mergeWorktree(session: Session, task: Task, snapshot?: string): Promise<MergeOutcome> {
  const tree = worktreeOf(task);
  const outcome = await withRepoLock(tree.path, () => merge(session, task, tree, snapshot)).catch((error) => ({
    status: "refused" as const,
    detail: messageOf(error),
  }));
  return { task_id: task.id, branch: tree.branch, ...outcome };
}

/** Undoes any merge that the last host was killed in the middle of. */
export function recoverMerges(session: Session): void {
  for (const repository of new Set([...worktreesOf(session).keys()].map((tree) => tree.repository)))
    if (isUnsettled(repository))
      withRepoLock(repository, () => settle(gitIn(session, repository))).catch(session.background);
}
