// Checks what a model or a client wrote as DAG nodes, and turns it into the graph driver's input.
import { type ErrorName, messageOf, RookeryError, refusal } from "../../../protocol/errors.ts";
import type { DagNode } from "../../../protocol/methods/delegation.ts";
import type { Mode } from "../../../protocol/words.ts";
import type { Agent } from "../../core/backend.ts";
import { checkConfinement } from "../../core/delegation.ts";
import type { Access, NodePlan } from "../../core/entries.ts";
import type { Reach } from "../../core/paths.ts";
import { modeOf } from "../../core/permissions.ts";
import { agentFor, PATHS_STAY_HERE } from "../../core/placement.ts";
import type { Session } from "../../core/session.ts";
import { instanceKey } from "../../core/state.ts";
import { checkStateful } from "../../core/tasks.ts";
import type { GraphNode } from "./graph-driver.ts";
import { parseTemplate } from "./template.ts";
import { Topology } from "./topology.ts";

/** Past this many, the rest of a hopeless graph isn't worth the time. */
const MOST_PROBLEMS = 100;

export interface DagRules {
  reach: Reach;
  /** A node's access, given the mode that it asks for. Throws if that is too wide. */
  accessFor(wanted: Mode | undefined): Access;
  /** Its ids must be new to the session. */
  sharesNames: boolean;
}

export interface CheckedDag {
  nodes: GraphNode[];
  plans: NodePlan[];
  agents: Set<Agent>;
  notices: string[];
}

/** Throws one refusal with every problem. A node without an id is a lone spawn. */
export function checkDag(session: Session, given: readonly DagNode[], rules: DagRules): CheckedDag {
  const topology = new Topology(given.map(({ id, depends_on }) => ({ id, dependsOn: depends_on })));
  const problems = [...topology.problems];
  const kinds = new Set<ErrorName>(problems.length ? ["config_validation_error"] : []);
  const checked: CheckedDag = { nodes: [], plans: [], agents: new Set(), notices: [] };
  const citations: [node: number, cited: number][] = [];
  const spellings = new Map<string, string>();
  let at = 0;
  const report = (message: string, kind: ErrorName = "config_validation_error") => {
    problems.push({ node: at, message });
    kinds.add(kind);
  };
  const attempt = <T>(step: () => T): T | undefined => {
    try {
      return step();
    } catch (error) {
      report(messageOf(error), error instanceof RookeryError ? error.kind : undefined);
      return undefined;
    }
  };
  const scope = { session, reach: rules.reach, siblings: topology.index, report };

  for (const node of given) {
    if (problems.length > MOST_PROBLEMS) break;
    const { id, instance, permissions, model, timeout, mcps, isolation, pool } = node;
    const name = id.toLowerCase();
    if (rules.sharesNames && session.state.names.has(name)) report("this id is taken in the session. Pick a new one.");
    if ((spellings.get(name) ?? id) !== id) report(`this id differs from "${spellings.get(name)}" only in case.`);
    spellings.set(name, id);
    const agent = attempt(() => agentFor(session, node.subagent, { pool, handle: instance }));
    const access = attempt(() => rules.accessFor(permissions));
    if (agent && access) attempt(() => checkConfinement(agent, modeOf(access, session.state.mode)));
    if (agent && instance) attempt(() => checkStateful(agent));
    if (agent) checked.agents.add(agent);
    if (node.skills?.length) checked.notices.push(`${id}: skills are not applied.`);
    const template = parseTemplate(node.prompt_template, node.inputs, scope);
    for (const part of template) {
      if (agent?.pool && typeof part !== "string" && part.path) report(PATHS_STAY_HERE);
      if (typeof part !== "string" && "node" in part) citations.push([at, topology.index.get(part.node) ?? 0]);
    }
    const plan = { id, agent: agent?.name ?? "", label: node.node_summary, dependsOn: node.depends_on };
    const options =
      model || timeout || mcps || isolation || pool ? { model, timeout, mcps, isolation, pool } : undefined;
    checked.nodes.push({
      id,
      agent: plan.agent,
      label: plan.label,
      dependsOn: plan.dependsOn,
      instance,
      permissions,
      options,
      template,
    });
    checked.plans.push(instance ? { ...plan, lane: instanceKey(plan.agent, instance) } : plan);
    at++;
  }
  for (const [node, cited] of topology.withoutAncestry(citations)) {
    at = node;
    report(`it cites "${given[cited]?.id}", which is not among its ancestors. Add that to its depends_on.`);
  }
  if (!problems.length) return checked;
  const [only = "config_validation_error"] = kinds.size === 1 ? kinds : [];
  const lines = problems
    .sort((a, b) => a.node - b.node)
    .map(({ node, message }) =>
      given[node]?.id ? `Node "${given[node].id}": ${message}` : message.replace(/^./, (first) => first.toUpperCase()),
    );
  throw refusal(only, [...new Set(lines)]);
}
