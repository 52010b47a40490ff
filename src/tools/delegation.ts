import { RookeryError } from "../../protocol/errors.ts";
import { plural } from "../../protocol/format/text.ts";
import type { DagNode, delegationTools } from "../../protocol/methods/delegation.ts";
import type { ToolArguments } from "../../protocol/methods.ts";
import { routeModel } from "../agents/models.ts";
import { cancel } from "../core/session/cancel.ts";
import type { Session } from "../core/session/session.ts";
import { narrower } from "../core/state/modes.ts";
import { nodeStatus, type Run } from "../core/state/state.ts";
import { cancelFor } from "../core/task/cancel-for.ts";
import { delegate } from "../core/task/delegate.ts";
import { resolveTask } from "../core/task/start-task.ts";
import {
  accessFor,
  accessUnder,
  type Caller,
  checkAuthority,
  grantUnconfined,
  needsGrant,
  originFor,
} from "../core/turn/caller.ts";
import { refuseCycle, waitFor } from "../core/turn/wait.ts";
import { planSubWorkflows } from "../runs/drivers/graph/check.ts";
import { checkDag } from "../runs/formats/dag/dag.ts";
import { planFor, startOnce, startRun } from "../runs/library/start.ts";
import { checkRunSize } from "../runs/run-context.ts";
import { renderTemplate } from "../runs/template.ts";
import { findNode, findRun, runReport, taskReport } from "../views/reports.ts";
import { callKey, fileScopeOf } from "./call-key.ts";
import type { ToolHandlers } from "./tool.ts";

const orNone = (notices: string[]) => (notices.length ? notices : undefined);

type DagRequest = ToolArguments<"run_subagent_dag"> & { key?: string; replanned?: Run };

async function startDag(session: Session, caller: Caller, request: DagRequest) {
  const { task_summary, nodes, permissions, budget, key, replanned } = request;
  checkRunSize(session, nodes.length);
  const origin = originFor(session, caller, permissions);
  const rules = {
    fileScope: fileScopeOf(session, caller),
    access: origin,
    accessFor: accessUnder.bind(null, session, origin),
    verify: request.verify ?? session.setup.config.models?.judge !== undefined,
    subWorkflows: await planSubWorkflows(nodes, false, (name) =>
      planFor(session, caller, name, { permissions, checkOnly: true }),
    ),
    replanned,
  };
  const check = () => checkDag(session, nodes, rules);
  let checked = check();
  if (replanned || needsGrant(caller, checked.agents)) {
    await grantUnconfined(caller, checked.agents);
    if (replanned)
      await cancel(session, replanned, "It was replanned.").then(() => waitFor(session, caller, replanned));
    // Another call may have taken an id meanwhile.
    checked = check();
  }
  const plan = checked.plan(task_summary);
  if (!request.background)
    refuseCycle(
      session,
      caller,
      checked.plans.flatMap(({ lane }) => lane ?? []),
    );
  const asks = request.confirm || plan.confirm;
  const confirm = asks
    ? `Run "${task_summary}" (${plural(nodes.length, "task")} on ${plan.agents?.join(", ")})?`
    : undefined;
  const settings = { ...origin, key, confirm, budget, sharesNames: true, replans: replanned?.id };
  return startRun(session, plan, [...checked.agents], settings);
}

/** The new run has the old one's mode and budget, as far as its starter may give them. */
function replan(session: Session, caller: Caller, replanned: Run, given: DagNode[], key: string | undefined) {
  const { label, cap, budget } = replanned.facts;
  const ids = new Set(given.map(({ id }) => id));
  const isDone = (id: string) => !ids.has(id) && replanned.nodes.get(id)?.work?.status === "completed";
  const nodes = given.map((node) => ({ ...node, depends_on: node.depends_on?.filter((id) => !isDone(id)) }));
  const permissions = cap && narrower(cap, caller.agent?.mode);
  return startDag(session, caller, {
    task_summary: label,
    nodes,
    background: true,
    permissions,
    budget,
    key,
    replanned,
  });
}

/** A spawn is written as a DAG node is, so the same code reads it. */
function checkAssignment(session: Session, caller: Caller, given: DagNode) {
  const { agents, nodes } = checkDag(session, [given], {
    fileScope: fileScopeOf(session, caller),
    access: originFor(session, caller, given.permissions),
    accessFor: accessFor.bind(null, session, caller),
  });
  const [[agent], [node]] = [agents, nodes];
  if (!agent || !node) throw new Error("A checked spawn has one node.");
  const { prompt, readable } = renderTemplate({ session }, node.template);
  let options = readable ? { ...node.options, readable } : node.options;
  if (options?.model !== undefined && !caller.agent) {
    const { problem } = agent.kind === "builtin" ? routeModel(options.model, session.setup.config, session.env) : {};
    if (problem) throw new RookeryError("model_not_available", problem);
    options = { ...options, exactModel: true };
  }
  return { agent, prompt, options, handle: node.instance, atMost: node.atMost };
}

export const delegatingTools: ToolHandlers<keyof typeof delegationTools> = {
  async spawn(args, { session, caller }) {
    const { node_id: node, task_summary: label, wait, budget, ...assignment } = args;
    const { task, notices } = await delegate(session, caller, callKey(caller, args), () => ({
      ...checkAssignment(session, caller, { ...assignment, id: node ?? "" }),
      ...{ node, label, budget, permissions: args.permissions, awaited: wait },
    }));
    // If the journal can't take it, that is the error to give, and not one about its record.
    await (wait ? waitFor(session, caller, task) : session.journal.written());
    return { ...taskReport(session, task), notices: orNone(notices) };
  },

  async run_subagent_dag(args, { session, caller }) {
    const key = callKey(caller, args);
    const { run, notices } = await startOnce(session, key, () => startDag(session, caller, { ...args, key }));
    if (args.background) return { run_id: run.id, status: run.status, notices: orNone(notices) };
    await waitFor(session, caller, run);
    return { ...runReport(session, run), notices: orNone(notices) };
  },

  async dag_status({ run_id }, { session }) {
    if (run_id !== undefined) return runReport(session, findRun(session, run_id));
    const live = [...session.state.open].filter((work) => work.is === "run");
    return {
      runs: live.map((run) => ({ ...runReport(session, run), terminal_outputs: undefined, unfinished: undefined })),
    };
  },

  async resolve_dag_node(args, { session, caller }) {
    const { run_id, node_id, decision, message, nodes } = args;
    const run = findRun(session, run_id);
    checkAuthority(caller, run);
    const node = findNode(run, node_id);
    if ((decision === "replan") !== Boolean(nodes))
      throw new RookeryError("invalid_params", "`nodes` goes with the decision replan, which needs it.");
    const key = callKey(caller, args);
    const earlier = session.state.keys.get(key ?? "");
    if (earlier) return { ...runReport(session, run), replan_run_id: earlier.id };
    const { work } = node;
    // Only the user can know what a task that was cut off has changed.
    const isOpen = work?.status === "exception" || (work?.status === "interrupted" && !caller.agent);
    if (work?.is !== "task" || !isOpen) {
      throw new RookeryError(
        "invalid_params",
        `"${node_id}" is ${nodeStatus(node)}. Only a node that is an exception takes this decision.`,
      );
    }
    if (decision !== "replan") {
      await resolveTask(session, work, decision, message);
      return runReport(session, run);
    }
    if (run.parent?.is === "run")
      throw new RookeryError(
        "invalid_params",
        `${run.id} is a step of ${run.parent.id}, so it can't be replanned by itself.`,
      );
    const { run: next, notices } = await replan(session, caller, run, nodes ?? [], key);
    return { ...runReport(session, run), replan_run_id: next.id, notices: orNone(notices) };
  },

  async cancel_dag({ run_id }, { session, caller }) {
    const run = findRun(session, run_id);
    await cancelFor(session, caller, [run]);
    return runReport(session, run);
  },
};
