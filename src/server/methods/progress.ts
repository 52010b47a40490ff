import type { scriptMethods } from "../../../protocol/methods/scripts.ts";
import type { RunProgress } from "../../../protocol/progress.ts";
import { notesOf, phasesOf } from "../../core/session/run-summary.ts";
import type { Session } from "../../core/session/session.ts";
import type { Run } from "../../core/state/state.ts";
import { findRun } from "../../views/reports.ts";
import { runDetail } from "../../views/views.ts";
import type { Handlers } from "../request.ts";

const LATEST_NOTES = 50;

function progressOf(session: Session, run: Run): RunProgress {
  const logs = notesOf(session, run, LATEST_NOTES).flatMap((note) =>
    note.kind === "log" ? [{ text: note.text, warning: note.warning }] : [],
  );
  return { ...runDetail(session, run), phase: run.phase, phases: phasesOf(run), logs };
}

export const scriptHandlers: Handlers<keyof typeof scriptMethods> = {
  "workflow.progress"({ run_id, task_id }, { session }) {
    const runs =
      run_id === undefined
        ? [...session.state.work.values()].filter((work): work is Run => work.is === "run" && work.parent?.is !== "run")
        : [findRun(session, run_id)];
    // A call's key starts with its turn's prompt id.
    const wanted = runs.filter(({ facts }) => task_id === undefined || facts.key?.startsWith(`${task_id}@`));
    return { workflows: wanted.reverse().map((run) => progressOf(session, run)), seq: session.checkpoint() };
  },
};
