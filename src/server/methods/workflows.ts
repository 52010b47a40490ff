import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import type { workflowMethods } from "../../../protocol/methods/workflows.ts";
import { jsonSchemaOf } from "../../../protocol/openrpc.ts";
import type { RunProgress } from "../../../protocol/progress.ts";
import { stepWorkflow } from "../../../protocol/step-workflow.ts";
import { notesOf, phasesOf, returnedBy, terminalOutputs, textOf } from "../../core/session/run-summary.ts";
import type { Session } from "../../core/session/session.ts";
import type { Run, RunNode } from "../../core/state/state.ts";
import { dataOf, holds, namesRead } from "../../runs/drivers/graph/conditions.ts";
import { parseDagNodes } from "../../runs/formats/dag/dag.ts";
import { listDefinitions } from "../../runs/library/library.ts";
import { saveWorkflow } from "../../runs/library/save.ts";
import { planFor, startPlanned } from "../../runs/library/start.ts";
import { RunManager } from "../../runs/run-manager.ts";
import { delegatingTools } from "../../tools/delegation.ts";
import { findRun, findTask } from "../../views/reports.ts";
import { runDetail } from "../../views/views.ts";
import type { Handlers } from "../request.ts";
import { locate } from "./task.ts";

/** The outputs of several last nodes go under their ids. */
function resultData(session: Session, run: Run): unknown {
  const outputs = terminalOutputs(session, run);
  if (outputs.length > 1) return Object.fromEntries(outputs.map(({ node, text }) => [node, dataOf(text)]));
  const returned = returnedBy(session, run);
  return returned === undefined || typeof returned === "string" ? dataOf(textOf(session, run)) : returned;
}

/** A script's workers have ids that nobody would type. */
function nodeNamed(run: Run, name: string): RunNode {
  const nodes = [...run.nodes.values()];
  const exact = run.nodes.get(name);
  const found = exact
    ? [exact]
    : nodes.filter(({ work, plan }) => work?.id === name || work?.id.endsWith(`-${name}`) || plan.label === name);
  const [only] = found;
  if (only && found.length === 1) return only;
  if (only) {
    const ids = oneLine(found.map(({ work, plan }) => work?.id ?? plan.id).join(", "), 500);
    throw new RookeryError(
      "invalid_params",
      `${found.length} nodes are called "${oneLine(name)}". Name one of: ${ids}`,
    );
  }
  const names = nodes.map(({ plan }) => (plan.internal && plan.label) || plan.id);
  throw new RookeryError("not_found", `Run ${run.id} has no node "${oneLine(name)}". ${suggest(name, names)}`);
}

const LATEST_NOTES = 50;

function progressOf(session: Session, run: Run): RunProgress {
  const logs = notesOf(session, run, LATEST_NOTES).flatMap((note) =>
    note.kind === "log" ? [{ text: note.text, warning: note.warning }] : [],
  );
  return { ...runDetail(session, run), phase: run.phase, phases: phasesOf(run), logs };
}

export const workflowHandlers: Handlers<keyof typeof workflowMethods> = {
  async "workflow.run"({ workflow, input, args, permissions, budget }, request) {
    const session = request.freshSession;
    const caller = request.callerIn(session);
    const plan = await planFor(session, caller, workflow, { input, args, permissions });
    const { run, notices } = await startPlanned(session, caller, plan, { permissions, budget });
    return { run_id: run.id, status: run.status, notices };
  },

  async "workflow.validate"({ workflow, input, args, permissions }, request) {
    const session = request.freshSession;
    try {
      const plan = await planFor(session, request.callerIn(session), workflow, {
        input,
        args,
        permissions,
        checkOnly: true,
      });
      const nodes = (plan.nodes ?? []).map(({ id, agent, label, dependsOn = [] }) => {
        return { id, agent, label, depends_on: dependsOn, permissions: plan.modes?.[id] ?? "read-only" };
      });
      return { errors: [], notices: plan.notices ?? [], gaps: plan.gaps, name: plan.label, nodes };
    } catch (error) {
      if (!(error instanceof RookeryError)) throw error;
      return { errors: [...error.problems], notices: [], nodes: [] };
    }
  },

  async "workflow.replan"({ task_id, plan, file = "plan" }, request) {
    const session = locate(request, task_id);
    session.reloadSetup();
    const { id, parent, facts } = findTask(session, task_id);
    if (parent?.is !== "run" || facts.node === undefined)
      throw new RookeryError("invalid_params", `${id} is no node of a run, so there is nothing to replan.`);
    const nodes = await parseDagNodes(file, plan);
    const { replan_run_id = "", notices = [] } = await delegatingTools.resolve_dag_node(
      { run_id: parent.id, node_id: facts.node, decision: "replan", nodes },
      { session, caller: request.callerIn(session) },
    );
    return { run_id: replan_run_id, notices };
  },

  "workflow.redo"({ run_id, node, prompt, agent, budget }, request) {
    const session = locate(request, run_id);
    session.reloadSetup();
    const run = session.service(RunManager).redo(nodeNamed(findRun(session, run_id), node), { prompt, agent }, budget);
    return { run_id: run.id, status: run.status };
  },

  "workflow.save": ({ name, file }, request) => saveWorkflow(request.freshSession, name, file),

  "workflow.schema": () => ({
    schema: {
      $schema: "http://json-schema.org/draft-07/schema#",
      title: "A Rookery step workflow",
      ...jsonSchemaOf(stepWorkflow),
    },
  }),

  "workflow.definitions": async (_params, { session }) => ({ workflows: await listDefinitions(session) }),

  async "workflow.test"({ condition, run_id }, request) {
    try {
      namesRead(condition);
      if (run_id === undefined) return { holds: false };
      const session = locate(request, run_id);
      return { holds: await holds(condition, resultData(session, findRun(session, run_id))) };
    } catch (error) {
      if (error instanceof RookeryError) throw error;
      throw new RookeryError("invalid_params", `The condition can't be used: ${messageOf(error)}`);
    }
  },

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
