// Closing a worktree, because its change has landed or is not wanted.
import { messageOf } from "../../../protocol/errors.ts";
import type { DiscardOutcome } from "../../../protocol/methods/worktrees.ts";
import type { Session } from "../../core/session/session.ts";
import type { Worktree } from "../../core/state/entries.ts";
import { isCheckedOut } from "./checkout.ts";
import type { Member } from "./members.ts";
import { checkRemovable, isOwn, removeWorktree, shelve } from "./removal.ts";
import { snapshotCommit } from "./snapshot.ts";
import { checkIdle, type Subject, withWorktrees } from "./subject.ts";
import { commitToBranch, currentChange, gitIn, keptText, recordClosed } from "./worktrees.ts";

/** Says what had to stay. */
async function cleanUp(session: Session, tree: Worktree, force: boolean): Promise<string | undefined> {
  const git = gitIn(session, tree.repository);
  if (!isOwn(session.services.home, tree)) return keptText(tree, "It belongs to another home.");
  try {
    if (!force && isCheckedOut(tree.path)) await commitToBranch(session, tree, tree.head);
    if (!force) await checkRemovable(git, tree, tree.head);
    const { branchKept } = await removeWorktree(git, tree);
    return branchKept ? `The branch ${tree.branch} is kept, since no other has its commits.` : undefined;
  } catch (error) {
    return keptText(tree, error);
  }
}

/** Removes a worktree, with `head` as all of its work. Says what had to stay. */
export async function closeWorktree(
  session: Session,
  { task, tree }: Member,
  end: Pick<Worktree, "state" | "base" | "head">,
  force = false,
): Promise<string | undefined> {
  const closed = { ...tree, ...end };
  await shelve(gitIn(session, tree.repository), tree, end.head);
  const problem = await cleanUp(session, closed, force);
  await recordClosed(session, task, { ...closed, problem: problem ?? "" });
  return problem;
}

async function discardOne(session: Session, member: Member, force: boolean) {
  const { task, tree } = member;
  const isOpen = tree.state === "open";
  if (!isOpen && !isCheckedOut(tree.path)) return { detail: `${tree.branch} was removed earlier.` };
  const { from, head } = isOpen
    ? await currentChange(session, task, tree)
    : { from: tree.base, head: await snapshotCommit(gitIn(session, tree.path), task.facts.label || task.id) };
  const end = { state: isOpen ? "discarded" : tree.state, base: from, head } as const;
  const problem = await closeWorktree(session, member, end, force);
  const lines = [`To get its work back: git branch recovered/${tree.id} ${head}`];
  if (problem) lines.push(problem);
  if (problem && !force && isCheckedOut(tree.path))
    lines.push(`To delete that too: rookery discard --force ${task.id}`);
  return { commit: head, detail: lines.join("\n") };
}

/** Gives up a subject's worktrees. Files that git can't bring back are kept, unless `force` is set. */
export async function discard(session: Session, subject: Subject, force = false): Promise<DiscardOutcome> {
  const task_id = subject.work.id;
  try {
    return await withWorktrees(subject, async () => {
      checkIdle(session, subject);
      const results = [];
      for (const member of subject.members) results.push(await discardOne(session, member, force));
      const commit = results.length === 1 ? results[0]?.commit : undefined;
      return { task_id, status: "discarded", commit, detail: results.map(({ detail }) => detail).join("\n") };
    });
  } catch (error) {
    return { task_id, status: "refused", detail: messageOf(error) };
  }
}
