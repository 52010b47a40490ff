// A subject's change as it stands, and the note of what the user was last shown.
import type { Session } from "../../core/session/session.ts";
import { between, type ChangeSet, diffOf, summaryOf } from "./changes.ts";
import { combine, contributionOf } from "./combine.ts";
import type { Member } from "./members.ts";
import { type Subject, withWorktrees } from "./subject.ts";
import { currentChange, gitIn } from "./worktrees.ts";

export interface Part extends Member {
  change: ChangeSet;
}

export interface SubjectChange {
  change: ChangeSet;
  parts: Part[];
  /** Where a run's nodes conflict with each other. `change` has markers there. */
  conflicts: string[];
}

/** The change of its open worktrees, or else the one that they had. The caller holds their locks. */
export async function changeOf(session: Session, { work, members, last }: Subject): Promise<SubjectChange> {
  const git = gitIn(session, last.tree.repository);
  const isOpen = last.tree.state === "open";
  const parts: Part[] = [];
  for (const { task, tree } of members) {
    if (isOpen && tree.state !== "open") continue;
    const change = await (isOpen ? currentChange(session, task, tree) : between(git, tree.base, tree.head));
    parts.push({ task, tree, change });
  }
  if (work.is === "task" && parts[0]) return { change: parts[0].change, parts, conflicts: [] };
  const all = parts.map(({ tree, change }) => contributionOf(tree, change));
  const origin = all.at(-1)?.from ?? last.tree.base;
  const { tree, conflicts } = await combine(session, git, all, origin);
  // A node that was merged by itself is still inside the nodes that built on it.
  const taken = isOpen ? parts.flatMap((part) => part.tree.takes ?? []) : [];
  const landed = taken.filter(({ id }) => session.state.task(id)?.worktree?.state === "merged");
  const { tree: from } = await combine(session, git, landed, origin);
  return { change: await between(git, from, tree), parts, conflicts };
}

/** Whether each worktree is as it was when the user last saw it. */
export async function wasShown(session: Session, { parts }: SubjectChange): Promise<boolean> {
  for (const { tree, change } of parts) {
    const shown = tree.snapshot || (await between(gitIn(session, tree.repository), tree.base, tree.head)).snapshot;
    if (change.snapshot !== shown) return false;
  }
  return true;
}

/** A subject's diff. If the user asked, it is noted as the one last shown, which is all that a merge will land. */
export function showChange(session: Session, subject: Subject, byUser: boolean) {
  const git = gitIn(session, subject.last.tree.repository);
  return withWorktrees(subject, async () => {
    const { change, parts } = await changeOf(session, subject);
    const diff = await diffOf(git, change);
    for (const { task, tree, change } of byUser ? parts : []) {
      if (tree.state === "open" && change.snapshot !== tree.snapshot)
        session.append({ type: "worktree", task: task.id, tree: { ...tree, ...(await summaryOf(git, change)) } });
    }
    return { diff, change };
  });
}
