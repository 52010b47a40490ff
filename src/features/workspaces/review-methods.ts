import { RookeryError } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import type { Competition, reviewMethods } from "../../../protocol/methods/review.ts";
import type { Session } from "../../core/session/session.ts";
import { comparisonOf } from "../../runs/drivers/script/attempts.ts";
import { locate } from "../../server/methods/task.ts";
import type { Handlers } from "../../server/request.ts";
import { discard } from "./close.ts";
import { withRepoLock } from "./git.ts";
import { look, sendComments } from "./review.ts";
import { findChange, listChanges } from "./review-list.ts";
import { findSubject } from "./subject.ts";

function competitionsOf(session: Session): Competition[] {
  return [...session.state.work.values()].flatMap((run) => {
    const comparison = run.is === "run" && comparisonOf(session, run);
    return comparison ? { run_id: run.id, ...comparison } : [];
  });
}

export const reviewHandlers: Handlers<keyof typeof reviewMethods> = {
  "review.list": async (_params, { session }) => ({
    changes: await listChanges(session),
    competitions: competitionsOf(session),
  }),

  async "review.diff"(params, request) {
    const session = locate(request, params.task_id);
    return look(session, await findChange(session, params.task_id), params);
  },

  "review.send"(params, request) {
    const session = locate(request, params.task_id);
    // In turn, so that a repeated request finds the first one's round.
    return withRepoLock(`review in ${session.id}`, async () => {
      const sent = await sendComments(session, await findChange(session, params.task_id), params);
      return { sent: sent.map(({ task_id, delivery }) => ({ task_id, delivery })) };
    });
  },

  async "compete.keep"({ task_id }, request) {
    const session = locate(request, task_id);
    const { id, state } = findSubject(session, task_id).last.tree;
    const competition = competitionsOf(session).find(({ attempts }) => attempts.some((each) => each.task_id === id));
    if (!competition)
      throw new RookeryError("not_found", `${oneLine(task_id)} is no attempt of a finished competition.`);
    if (state !== "open" && state !== "merged")
      throw new RookeryError("invalid_params", `${id} is ${state}, so there is nothing of it to keep.`);
    const results = [];
    for (const { task_id: rival, label } of competition.attempts) {
      if (rival !== id && session.state.task(rival)?.worktree?.state === "open")
        results.push({ label, ...(await discard(session, findSubject(session, rival))) });
    }
    return { ok: results.every(({ status }) => status === "discarded"), results };
  },
};
