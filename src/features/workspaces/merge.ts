// Lands exactly the change that was shown, as one checked commit.
import { existsSync } from "node:fs";
import { messageOf } from "../../../protocol/errors.ts";
import type { MergeOutcome } from "../../../protocol/methods/worktrees.ts";
import type { Session } from "../../core/session/session.ts";
import type { Git } from "../../lib/git.ts";
import { advance, isUnsettled, settle } from "./advance.ts";
import { applyChange } from "./changes.ts";
import { checkPathOf } from "./check-checkout.ts";
import { deleteCheckout, isCheckedOut } from "./checkout.ts";
import { closeWorktree } from "./close.ts";
import { checkDraft, checkedCommit, runPostCommit } from "./commit.ts";
import { checkSettled, listed, withRepoLock } from "./git.ts";
import { planLanding, REFLOG_PREFIX, targetOf } from "./landing.ts";
import { messageFor } from "./message.ts";
import { handBack } from "./resolve.ts";
import { RunningChecks } from "./running-checks.ts";
import { changeOf, type SubjectChange, wasShown } from "./shown.ts";
import { checkIdle, type Subject, withWorktrees } from "./subject.ts";
import { gitIn, worktreesOf } from "./worktrees.ts";

type Outcome = Omit<MergeOutcome, "task_id" | "branch">;

interface MergeOptions {
  /** Names the change to land. Without it, that is the one last shown. */
  snapshot?: string;
  message?: string;
  check?: string;
  branch?: string;
  resolve?: boolean;
}

/** The target commit, and the tree that the change would make of it. */
async function plan(git: Git, { change, conflicts }: SubjectChange, branch?: string) {
  await withRepoLock(git.cwd, () => settle(git));
  const target = await targetOf(git, branch);
  if (!conflicts.length) return { target, ...(await planLanding(git, change, target)) };
  const landing = await applyChange(git, change, target);
  return { target, tree: landing.tree, conflicts: [...new Set([...conflicts, ...(landing.conflicts ?? [])])] };
}

/** A check takes time, in which the user may have moved on. */
function moveTarget(
  git: Git,
  { from, to, head }: { from: string; to: string; head?: string },
  id: string,
  branch?: string,
) {
  return withRepoLock(git.cwd, async () => {
    const isSame = (await targetOf(git, branch)) === from && (branch || (await branchOf(git)) === head);
    if (!isSame) throw new Error("Your branch moved while the change was being checked. Merge again.");
    const reason = `${REFLOG_PREFIX} ${id}`;
    if (!branch) return advance(git, from, to, reason);
    const ref = `refs/heads/${branch}`;
    await git.run("update-ref", "--create-reflog", "-m", reason, ref, to, (await git.resolve(ref)) ? from : "");
  });
}

const branchOf = (git: Git) => git.find("symbolic-ref", "--quiet", "HEAD");

async function land(
  session: Session,
  subject: Subject,
  state: SubjectChange,
  options: MergeOptions,
  signal: AbortSignal,
): Promise<Outcome> {
  signal.throwIfAborted();
  const { work, last } = subject;
  const { branch } = options;
  const git = gitIn(session, last.tree.repository);
  const head = await branchOf(git);
  const { target, tree, conflicts } = await plan(git, state, branch);
  const fail = async (outcome: Outcome, cause: string): Promise<Outcome> => {
    const again = `rookery merge ${work.id}${branch ? ` --branch ${branch}` : ""}`;
    if (!options.resolve)
      return { ...outcome, detail: `${cause}, so nothing was changed. To hand that to its agent: ${again} --resolve` };
    const resolving = await handBack(session, state, target, outcome);
    return {
      ...outcome,
      resolving,
      detail: `${cause}, so nothing landed. Its agent is asked to mend that, as ${resolving}.`,
    };
  };
  if (conflicts) return fail({ status: "conflict", conflicts }, `It conflicts in ${listed(conflicts)}`);
  if (tree === (await git.run("rev-parse", `${target}^{tree}`)))
    return { status: "merged", detail: "The branch has this change already, so no commit was made." };
  const draft = { tree, parent: target, message: options.message ?? messageFor(session, subject) };
  const { commit, check } = await checkedCommit(session, last, draft, options.check, signal);
  signal.throwIfAborted();
  if (!commit) return fail({ status: "check_failed", check }, `It failed a check (${check?.command})`);
  await moveTarget(git, { from: target, to: commit, head }, work.id, branch);
  if (!branch) await runPostCommit(session, git).catch(session.background);
  return { status: "merged", commit, check, landed_on: branch };
}

async function merge(session: Session, subject: Subject, options: MergeOptions, signal: AbortSignal): Promise<Outcome> {
  const { repository, state: was } = subject.last.tree;
  checkIdle(session, subject);
  if (was !== "open") {
    const states = subject.members.map(({ tree }) => tree.state);
    if (states.includes("merged")) return { status: "merged", detail: "That was done earlier. Nothing changed now." };
    if (states.includes("discarded")) throw new Error("It was discarded.");
    return { status: "unchanged" };
  }
  for (const { tree } of subject.members)
    if (tree.state === "open" && isCheckedOut(tree.path)) await checkSettled(gitIn(session, tree.path));
  const state = await changeOf(session, subject);
  const { from, to, snapshot } = state.change;
  let outcome: Outcome = { status: "unchanged" };
  if (from !== to) {
    if (!(options.snapshot ? options.snapshot === snapshot : await wasShown(session, state)))
      throw new Error(`Its changes are not those that were shown. Look again: rookery merge ${subject.work.id} --diff`);
    // Landings take turns, so that each is checked on top of the last. A check doesn't hold up other use of git.
    outcome = await withRepoLock(`${repository}\0landing`, () => land(session, subject, state, options, signal));
    if (outcome.status !== "merged") return outcome;
  }
  const details = [outcome.detail];
  for (const part of state.parts) {
    const { tree, change } = part;
    // With nothing left to land, its commits may have been merged by hand.
    const byHand = change.from === change.to && change.head !== tree.base && change.bases.includes(change.head);
    if (byHand) outcome.status = "merged";
    const end = {
      state: outcome.status as "merged" | "unchanged",
      base: byHand ? tree.base : change.from,
      head: change.head,
    };
    // The change has landed, whatever becomes of its worktree.
    details.push(await closeWorktree(session, part, end).catch(messageOf));
  }
  return { ...outcome, detail: details.filter(Boolean).join("\n") || undefined };
}

const cancellable = <T>(session: Session, subject: Subject, work: (signal: AbortSignal) => Promise<T>) =>
  session.service(RunningChecks).run(subject, (signal) => withWorktrees(subject, () => work(signal)));

/** Lands a change on what its repository has checked out, or on a new branch, wholly or not at all. */
export async function mergeSubject(session: Session, subject: Subject, options: MergeOptions): Promise<MergeOutcome> {
  const outcome = await cancellable(session, subject, (signal) => merge(session, subject, options, signal)).catch(
    (error) => ({
      status: "refused" as const,
      detail: messageOf(error),
    }),
  );
  return { task_id: subject.work.id, branch: subject.last.tree.branch, ...outcome };
}

/** Runs a check on what a merge would make, and lands nothing. */
export function checkSubject(session: Session, subject: Subject, command: string | undefined) {
  const worktree = subject.last.tree;
  return cancellable(session, subject, async (signal) => {
    const state = await changeOf(session, subject);
    const { target, tree, conflicts } = await plan(gitIn(session, worktree.repository), state);
    if (conflicts || !command) return { conflicts };
    const draft = { tree, parent: target, message: messageFor(session, subject) };
    return { check: await checkDraft(session, subject.last, draft, command, signal) };
  });
}

/** Undoes any merge that the last host was killed in the middle of. */
export function recoverMerges(session: Session): void {
  const trees = [...worktreesOf(session).keys()];
  for (const repository of new Set(trees.map((tree) => tree.repository)))
    if (isUnsettled(repository))
      withRepoLock(repository, () => settle(gitIn(session, repository))).catch(session.background);
  for (const tree of trees) {
    const path = checkPathOf(session, tree);
    if (tree.state === "open" && existsSync(path))
      withRepoLock(tree.path, () => deleteCheckout(gitIn(session, tree.repository), path)).catch(session.background);
  }
}
