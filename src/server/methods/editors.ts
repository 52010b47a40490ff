import { setTimeout as sleep } from "node:timers/promises";
import type { editorMethods } from "../../../protocol/methods/editors.ts";
import type { Session } from "../../core/session/session.ts";
import { HOST } from "../../core/state/entries.ts";
import { inMainConversation, type Task, type Work } from "../../core/state/state.ts";
import { cancelFor } from "../../core/task/cancel-for.ts";
import { WakeUpScheduler } from "../../core/task/wake-ups.ts";
import { USER } from "../../core/turn/caller.ts";
import { isSettled, waitFor } from "../../core/turn/wait.ts";
import { findTask, taskReport, usageOf } from "../../views/reports.ts";
import type { Handlers } from "../request.ts";

const WAKE_POLL_MS = 5;

function followsFrom(first: Task, work: Work): boolean {
  return work.ref >= first.ref && (work.facts.replyTo === HOST || (work.is === "task" && inMainConversation(work)));
}

/** Calls `attend` until nothing that `matters` is open, and no wake-up is about to start. */
async function untilQuiet(
  session: Session,
  matters: (work: Work) => boolean,
  attend: (works: Work[]) => Promise<unknown>,
): Promise<void> {
  for (;;) {
    if (session.closed) throw session.closed;
    const works = [...session.state.open].filter(matters);
    if (works.length) await attend(works);
    else if (session.service(WakeUpScheduler).idle) return;
    else await sleep(WAKE_POLL_MS);
  }
}

export const editorHandlers: Handlers<keyof typeof editorMethods> = {
  async "turn.settle"({ task_id }, { session }) {
    const first = findTask(session, task_id);
    const goesOn = (work: Work) => work.status !== "paused" && !isSettled(session, work);
    await untilQuiet(
      session,
      (work) => followsFrom(first, work) && goesOn(work),
      async (works) => {
        for (const work of works) await waitFor(session, USER, work, () => !goesOn(work));
      },
    );
    const latest = session.state.conversation.findLast(({ task }) => task.ref >= first.ref)?.task;
    return { last: taskReport(session, latest ?? first), usage: usageOf(session.state.used) };
  },

  async "turn.abort"({ task_id }, { session }) {
    const first = findTask(session, task_id);
    let cancelled = 0;
    const stop = async (work: Work) => {
      // A wake-up that never took up its inbox would only be followed by another.
      if (work.is === "task" && work.facts.kind === "wake")
        await waitFor(session, USER, work, () => work.status !== "queued");
      if ((await cancelFor(session, USER, [work])).length) cancelled++;
    };
    await untilQuiet(session, followsFrom.bind(null, first), (works) => Promise.all(works.map(stop)));
    return { cancelled };
  },
};
