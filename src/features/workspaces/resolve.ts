// Hands a change that could not land back to the agent that made it.
import type { MergeOutcome } from "../../../protocol/methods/worktrees.ts";
import type { Session } from "../../core/session/session.ts";
import { isCheckedOut } from "./checkout.ts";
import { contributionOf, moveWorktree } from "./combine.ts";
import { followUp } from "./follow-up.ts";
import { listed } from "./git.ts";
import { isOwn } from "./removal.ts";
import type { Part } from "./shown.ts";
import { commitToBranch, gitIn } from "./worktrees.ts";

function promptFor({ conflicts, check }: Pick<MergeOutcome, "conflicts" | "check">): string {
  const start =
    "Your change could not be merged. Your working directory now has it on top of the branch that it is for.";
  if (conflicts)
    return `${start} There are conflicts in ${listed(conflicts)}. Resolve them: keep what each side meant to do, and remove any conflict markers.`;
  return `${start} There, ${check?.command} failed. Fix the cause. Its output:\n\n${check?.output}`;
}

/**
 * Makes the last worktree hold `merged`, as a change to the commit `target`, and starts a task there.
 * For a run, that worktree stands for the others from then on.
 */
export async function handBack(
  session: Session,
  parts: Part[],
  { target, merged }: { target: string; merged: string },
  failure: Pick<MergeOutcome, "conflicts" | "check">,
): Promise<string> {
  const { task, tree } = parts.at(-1) as Part;
  if (!isOwn(session.services.home, tree)) throw new Error(`${tree.path} belongs to another home.`);
  for (const part of parts)
    if (isCheckedOut(part.tree.path)) await commitToBranch(session, part.tree, part.change.head);
  const parents = [target, ...parts.map(({ change }) => change.head)];
  const git = gitIn(session, tree.repository);
  const head = await git.commit(merged, parents, "Take in the target branch");
  await moveWorktree(git, tree, head);
  const takes = parts.slice(0, -1).map((part) => contributionOf(part.tree, part.change));
  session.append({ type: "worktree", task: task.id, tree: { ...tree, base: target, head, origin: "", takes } });
  const label = failure.conflicts ? `Resolve conflicts: ${task.facts.label}` : `Fix the check: ${task.facts.label}`;
  return followUp(session, task, promptFor(failure), label).id;
}
