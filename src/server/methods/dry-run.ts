import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import type { runTestMethods } from "../../../protocol/methods/run-tests.ts";
import { returnedBy, terminalOutputs, textOf } from "../../core/session/run-summary.ts";
import type { Session } from "../../core/session/session.ts";
import type { Run } from "../../core/state/state.ts";
import { dataOf, holds, namesRead } from "../../runs/drivers/graph/conditions.ts";
import { findRun } from "../../views/reports.ts";
import type { Handlers } from "../request.ts";

/** The outputs of several last nodes go under their ids. */
function resultData(session: Session, run: Run): unknown {
  const outputs = terminalOutputs(session, run);
  if (outputs.length > 1) return Object.fromEntries(outputs.map(({ node, text }) => [node, dataOf(text)]));
  const returned = returnedBy(session, run);
  return returned === undefined || typeof returned === "string" ? dataOf(textOf(session, run)) : returned;
}

export const runTestHandlers: Handlers<keyof typeof runTestMethods> = {
  async "workflow.test"({ condition, run_id }, request) {
    try {
      namesRead(condition);
      if (run_id === undefined) return { holds: false };
      const session = request.sessionOf(run_id);
      if (!session) throw new RookeryError("not_found", `There is no run "${run_id}".`);
      return { holds: await holds(condition, resultData(session, findRun(session, run_id))) };
    } catch (error) {
      if (error instanceof RookeryError) throw error;
      throw new RookeryError("invalid_params", `The condition can't be used: ${messageOf(error)}`);
    }
  },
};
