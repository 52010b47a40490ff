import { RookeryError } from "../../../protocol/errors.ts";
import type { workflowMethods } from "../../../protocol/methods/workflows.ts";
import { jsonSchemaOf } from "../../../protocol/openrpc.ts";
import { stepWorkflow } from "../../../protocol/step-workflow.ts";
import { parseDagNodes } from "../../runs/formats/dag/dag.ts";
import { listDefinitions } from "../../runs/library/library.ts";
import { saveWorkflow } from "../../runs/library/save.ts";
import { planFor, startPlanned } from "../../runs/library/start.ts";
import { delegatingTools } from "../../tools/delegation.ts";
import { findTask } from "../../views/reports.ts";
import type { Handlers } from "../request.ts";
import { locate } from "./task.ts";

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

  "workflow.save": ({ name, file }, request) => saveWorkflow(request.freshSession, name, file),

  "workflow.schema": () => ({
    schema: {
      $schema: "http://json-schema.org/draft-07/schema#",
      title: "A Rookery step workflow",
      ...jsonSchemaOf(stepWorkflow),
    },
  }),

  "workflow.definitions": async (_params, { session }) => ({ workflows: await listDefinitions(session) }),
};
