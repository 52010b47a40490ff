import { RookeryError } from "../../../protocol/errors.ts";
import { cut } from "../../../protocol/format/text.ts";
import type { DiscardOutcome, MergeOutcome, worktreeMethods } from "../../../protocol/methods/worktrees.ts";
import type { Session } from "../../core/session/session.ts";
import { locate } from "../../server/methods/task.ts";
import type { Handlers, Request } from "../../server/request.ts";
import { findWork, worktreeView } from "../../views/reports.ts";
import { summaryOf } from "./changes.ts";
import { discard } from "./close.ts";
import { checkSubject, mergeSubject } from "./merge.ts";
import { RunningChecks } from "./running-checks.ts";
import { showChange } from "./shown.ts";
import { findSubject } from "./subject.ts";
import { gitIn, resultOf, usersOf, worktreesOf } from "./worktrees.ts";

function find(request: Request, name: string, options?: { all: boolean }) {
  const session = locate(request, name);
  return { session, subject: findSubject(session, name, options) };
}

/** The command that was given, or else the project's own. */
function checkFor(session: Session, given: string | false | undefined): string | undefined {
  if (given !== undefined) return given || undefined;
  session.reloadSetup();
  return session.setup.config.mergeCheck;
}

export const worktreeHandlers: Handlers<keyof typeof worktreeMethods> = {
  "worktree.list"(_params, { session }) {
    return {
      worktrees: [...worktreesOf(session)].map(([tree, task]) => ({
        ...worktreeView(tree),
        task_id: task.id,
        run_id: resultOf(session.state.task(tree.startedBy ?? tree.id) ?? task)?.id,
        label: task.facts.label,
        busy: usersOf(session, tree).length > 0,
      })),
    };
  },

  async "worktree.diff"({ task_id, max_chars }, request) {
    const { session, subject } = find(request, task_id);
    const { diff, change } = await showChange(session, subject, !request.peer.scope);
    const { tree } = subject.last;
    return {
      worktree: worktreeView({ ...tree, ...(await summaryOf(gitIn(session, tree.repository), change)) }),
      snapshot: change.snapshot,
      diff: cut(diff, max_chars),
      diff_chars: diff.length,
      truncated: diff.length > max_chars,
    };
  },

  async "worktree.merge"({ task_ids, snapshots, message, check, branch, resolve }, request) {
    if (snapshots && snapshots.length !== task_ids.length)
      throw new RookeryError("invalid_params", "snapshots: Give one for each task, in the same order.");
    for (const id of task_ids) find(request, id);
    const results: MergeOutcome[] = [];
    for (const [i, id] of task_ids.entries()) {
      const { session, subject } = find(request, id);
      const options = { snapshot: snapshots?.[i], message, check: checkFor(session, check), branch, resolve };
      const outcome = await mergeSubject(session, subject, options);
      results.push(outcome);
      if (outcome.status !== "merged" && outcome.status !== "unchanged") return { ok: false, results };
    }
    return { ok: true, results };
  },

  "worktree.check"({ task_id, check }, request) {
    const { session, subject } = find(request, task_id);
    return checkSubject(session, subject, checkFor(session, check));
  },

  "worktree.cancel"({ task_id }, request) {
    const session = locate(request, task_id);
    return { found: session.service(RunningChecks).cancel(findWork(session, task_id)) };
  },

  async "worktree.discard"({ task_ids, force }, request) {
    const results: DiscardOutcome[] = [];
    for (const { session, subject } of task_ids.map((id) => find(request, id, { all: true })))
      results.push(await discard(session, subject, force));
    return { ok: results.every(({ status }) => status === "discarded"), results };
  },
};
