import { RookeryError } from "../../../protocol/errors.ts";
import type { scriptMethods } from "../../../protocol/methods/scripts.ts";
import type { RunProgress } from "../../../protocol/progress.ts";
import { notesOf, phasesOf } from "../../core/run-progress.ts";
import type { Session } from "../../core/session.ts";
import type { Run } from "../../core/state.ts";
import { findRun } from "../../tools/reports.ts";
import type { Handlers } from "../request.ts";
import { type Route, sendJson } from "../routes.ts";
import { runDetail } from "../views.ts";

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

export const workflowsRoute: Route = {
  path: /^\/chat\/([^/]+)\/workflows\/?$/,
  async handle({ request, response, host, identity, captures: [session_id] }) {
    if (!identity) return sendJson(response.setHeader("www-authenticate", "Bearer"), 401, { error: "Unauthorized" });
    if (identity.scope) return sendJson(response, 403, { error: "An agent's token can't read this." });
    if (request.method !== "GET") return sendJson(response.setHeader("allow", "GET"), 405, { error: "Use GET." });
    try {
      sendJson(response, 200, await host.call("workflow.progress", { session_id }));
    } catch (error) {
      if (!(error instanceof RookeryError) || error.kind !== "session_not_found") throw error;
      sendJson(response, 404, { error: error.message });
    }
  },
};
