// Hands a change that could not land back to the agent that made it.
import type { CheckResult, MergeOutcome } from "../../../protocol/methods/worktrees.ts";
import { agentOf } from "../../core/session/roster.ts";
import type { Session } from "../../core/session/session.ts";
import type { Git } from "../../lib/git.ts";
import { applyChange } from "./changes.ts";
import { isCheckedOut } from "./checkout.ts";
import { contributionOf, moveWorktree } from "./combine.ts";
import { followUp } from "./follow-up.ts";
import { listed } from "./git.ts";
import { isOwn } from "./removal.ts";
import type { Part, SubjectChange } from "./shown.ts";
import { commitUncommitted, startingPoint } from "./starting-point.ts";
import { commitToBranch, gitIn } from "./worktrees.ts";

function promptFor(conflicts: string[], check: CheckResult | undefined): string {
  return [
    "Your change could not be merged. Your working directory now has it on top of the branch that it is for.",
    conflicts.length &&
      `There are conflicts in ${listed(conflicts)}. Resolve them: keep what each side meant to do, and remove any conflict markers.`,
    check && `On the merged files, ${check.command} failed. Fix the cause. Its output:\n\n${check.output}`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** The target with the user's uncommitted work on top, as in any worktree, unless those two conflict. */
async function baseOn(git: Git, target: string): Promise<string> {
  const { base } = await startingPoint(git);
  const { tree, conflicts } = await applyChange(git, { from: "HEAD", to: base }, target);
  return conflicts ? target : commitUncommitted(git, tree, target);
}

/**
 * Moves the change on top of the commit `target` in its worktree, and starts a task there.
 * For a run, the last worktree gets the whole change, and stands for the others from then on.
 */
export async function handBack(
  session: Session,
  { change, parts }: SubjectChange,
  target: string,
  failure: Pick<MergeOutcome, "conflicts" | "check">,
): Promise<string> {
  const { task, tree } = parts.at(-1) as Part;
  if (!isOwn(session.services.home, tree)) throw new Error(`${tree.path} belongs to another home.`);
  // Nothing is moved for an agent that is gone.
  agentOf(session, task);
  for (const part of parts)
    if (isCheckedOut(part.tree.path)) await commitToBranch(session, part.tree, part.change.head);
  const git = gitIn(session, tree.repository);
  const base = await baseOn(git, target);
  const merged = await applyChange(git, change, base);
  const parents = [base, ...parts.map((part) => part.change.head)];
  const head = await git.commit(merged.tree, parents, "Take in the target branch");
  await moveWorktree(git, tree, head);
  const takes = parts.slice(0, -1).map((part) => contributionOf(part.tree, part.change));
  session.append({ type: "worktree", task: task.id, tree: { ...tree, base, head, origin: "", takes } });
  const conflicts = [...new Set([...(failure.conflicts ?? []), ...(merged.conflicts ?? [])])];
  const label = `${failure.check ? "Fix the check" : "Resolve conflicts"}: ${task.facts.label}`;
  return followUp(session, task, promptFor(conflicts, failure.check), label).id;
}
