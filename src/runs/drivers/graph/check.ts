// What is checked of every graph, whichever way it was written.

import type { Mode } from "../../../../protocol/enums.ts";
import { type ErrorName, messageOf, RookeryError, type Wording, worded } from "../../../../protocol/errors.ts";
import { type WorkerFields, workerFields } from "../../../../protocol/methods/delegation.ts";
import type { TaskOptions } from "../../../../protocol/task-options.ts";
import type { Problem } from "../../../../protocol/validate.ts";
import type { Agent } from "../../../core/session/backend.ts";
import { agentFor, PATHS_STAY_HERE, remoteAgent } from "../../../core/session/roster.ts";
import { agentForModel, agentsNamed, findAgent } from "../../../core/session/services.ts";
import type { Session } from "../../../core/session/session.ts";
import type { Access, NodePlan } from "../../../core/state/entries.ts";
import { isWider, modeOf, narrower } from "../../../core/state/modes.ts";
import { instanceKey } from "../../../core/state/state.ts";
import { checkStateful } from "../../../core/task/start-task.ts";
import { checkConfinement } from "../../../core/turn/caller.ts";
import { checkSchema } from "../../../lib/json-output.ts";
import { isPath, type WorkflowPlan } from "../../library/format.ts";
import type { Graph, GraphNode } from "./graph.ts";
import { type Linked, Topology } from "./topology.ts";

/** Past this many, the rest of a hopeless graph isn't worth the time. */
const MAX_PROBLEMS = 100;

const AGENT_FIELDS = Object.keys(workerFields).filter((field) => field !== "permissions") as (keyof WorkerFields)[];

const OPTION_FIELDS = new Set(AGENT_FIELDS.filter((field) => field !== "instance") as string[]);

export type SubWorkflows = ReadonlyMap<string, WorkflowPlan | Error>;

export interface GraphRules {
  /** What the run will be allowed. */
  access: Access;
  /**
   * Given for a DAG, whose nodes have the run's mode and are refused a wider one. Without it this is a saved workflow,
   * whose nodes are read-only unless they request more, and then get what the run has.
   */
  accessFor?(wanted: Mode | undefined): Access;
  subWorkflows?: SubWorkflows;
  /** Nodes that are in the run already. */
  known?: readonly Linked[];
  /** Nothing is to start, so an agent that isn't ready here is no fault of the graph. */
  checkOnly?: boolean;
}

/** Checks the workflows that nodes name. A path that a model wrote could lead to a file that nobody has read. */
export async function planSubWorkflows(
  nodes: readonly { workflow?: string }[],
  takesPaths: boolean,
  plan: (reference: string) => Promise<WorkflowPlan>,
): Promise<SubWorkflows> {
  const plans = new Map<string, WorkflowPlan | Error>();
  for (const { workflow } of nodes) {
    if (workflow === undefined || plans.has(workflow)) continue;
    const isBarred = !takesPaths && isPath(workflow);
    plans.set(
      workflow,
      isBarred ? new Error("name a saved workflow here, not a file.") : await plan(workflow).catch((error) => error),
    );
  }
  return plans;
}

export interface Assignment extends WorkerFields {
  agent?: string;
  workflow?: string;
}

/** Collects a graph's nodes and all its problems. Call `each` with what checks one node. */
export class GraphCheck {
  readonly nodes: GraphNode[] = [];
  readonly plans: NodePlan[] = [];
  readonly agents = new Set<Agent>();
  readonly notices = new Set<string>();
  readonly problems: { node: number; field?: string; message: string; kind?: ErrorName }[];
  readonly topology: Topology;
  readonly #session: Session;
  readonly #rules: GraphRules;
  readonly #ids: string[];
  readonly #citations: [node: number, cited: number, field: string][] = [];
  readonly #modes: [id: string, mode: Mode][] = [];
  /** What the format calls these fields. */
  readonly #fields: { agent: string; needs: string };
  readonly #offset: number;
  #at = 0;
  /** The last node that was assigned to a pool. */
  #remoteAt = -1;

  constructor(session: Session, links: readonly Linked[], rules: GraphRules, fields: { agent: string; needs: string }) {
    const all = [...(rules.known ?? []), ...links];
    this.#session = session;
    this.#rules = rules;
    this.#fields = fields;
    this.#offset = all.length - links.length;
    this.#ids = all.map(({ id }) => id);
    this.topology = new Topology(all);
    this.problems = this.topology.problems.map(({ node, message, ofId }) => ({
      node: node - this.#offset,
      field: ofId ? "id" : fields.needs,
      message,
    }));
  }

  each<Given>(given: readonly Given[], check: (one: Given) => GraphNode): this {
    for (const one of given) {
      if (this.problems.length > MAX_PROBLEMS) break;
      const node = check(one);
      const { id, agent, label, dependsOn, instance } = node;
      if (this.#remoteAt === this.#at && node.template.some((part) => typeof part !== "string" && part.path))
        this.report(undefined, PATHS_STAY_HERE);
      const plan = { id, agent, label, dependsOn, internal: node.generator };
      this.nodes.push(node);
      this.plans.push(instance && this.#rules.accessFor ? { ...plan, lane: instanceKey(agent, instance) } : plan);
      this.#at++;
    }
    for (const [node, cited, field] of this.topology.withoutAncestry(this.#citations)) {
      const message = `it cites "${this.#ids[cited]}", which is not among its ancestors. Add that to its ${this.#fields.needs}.`;
      this.problems.push({ node: node - this.#offset, field, message });
    }
    this.problems.sort((a, b) => a.node - b.node);
    return this;
  }

  report(field: string | undefined, message: Wording, kind?: ErrorName): undefined {
    this.problems.push({ node: this.#at, field, message: worded(message, this.problems.length), kind });
  }

  attempt<T>(field: string, step: () => T): T | undefined {
    try {
      return step();
    } catch (error) {
      return this.report(field, messageOf(error), error instanceof RookeryError ? error.kind : undefined);
    }
  }

  /** Notes that the node at hand reads another's output. False if the graph has no such node. */
  cite(field: string, id: string): boolean {
    const cited = this.topology.index.get(id);
    if (cited !== undefined) this.#citations.push([this.#at + this.#offset, cited, field]);
    return cited !== undefined;
  }

  /** Who does the node at hand, in which mode and with which options. */
  assign(id: string, given: Assignment, more?: TaskOptions, mayBeGranted?: boolean): Omit<GraphNode, "template"> {
    const { agent: name, workflow, permissions, instance, schema } = given;
    const { accessFor, access } = this.#rules;
    const allowed = accessFor ? this.attempt("permissions", () => accessFor(permissions)) : access;
    const limit = modeOf(allowed ?? access, this.#session.state.mode);
    if (!accessFor && permissions && isWider(permissions, limit) && !mayBeGranted)
      this.notices.add(`${id} asks for ${permissions}, and gets the run's mode, ${limit}.`);
    if ((name === undefined) === (workflow === undefined)) {
      this.report(undefined, `it needs either "${this.#fields.agent}" or "workflow".`);
      return { id, agent: "" };
    }
    if (workflow !== undefined) {
      this.#checkSubWorkflow(id, given, narrower(limit, permissions));
      return { id, agent: `workflow:${workflow}`, workflow, atMost: permissions };
    }
    const { agent, type, model } = this.attempt(this.#fields.agent, () => this.#resolve(name ?? "", given)) ?? {};
    if (!agent || !type) return { id, agent: "" };
    if (agent.pool) this.#remoteAt = this.#at;
    const { requests = "read-only" } = findAgent(this.#session.setup, name ?? "") ?? {};
    // A read-only task gets no MCP tools, so to name a server is to ask for the next mode.
    const least = given.mcps?.length && requests === "read-only" ? "ask" : requests;
    const requested = permissions ?? (accessFor ? undefined : least);
    const atMost = type.permissions ? narrower(type.permissions, requested) : requested;
    const mode = narrower(narrower(limit, atMost), agent.permissions);
    this.agents.add(agent);
    this.#modes.push([id, mode]);
    if (!mayBeGranted || atMost === "read-only") this.attempt(this.#fields.agent, () => checkConfinement(agent, mode));
    if (instance) this.attempt("instance", () => checkStateful(agent));
    if (schema) this.attempt("schema", () => checkSchema(schema));
    if (given.check && mode === "read-only" && !mayBeGranted)
      this.notices.add(`${id} is read-only, so its check can't run and it will be unverified.`);
    if (given.mcps?.length && mode === "read-only" && !mayBeGranted)
      this.notices.add(`${id} is read-only, so it gets no tools from MCP servers.`);
    const options: TaskOptions = { ...more };
    for (const field of Object.keys(given) as (keyof WorkerFields)[])
      if (OPTION_FIELDS.has(field) && given[field] !== undefined) Object.assign(options, { [field]: given[field] });
    if (given.model !== model) options.model = model;
    if (type !== agent) options.systemPrompt = type.systemPrompt;
    if (schema || given.check || given.verify) options.adjudicate = true;
    const hasOptions = Object.keys(options).length > 0;
    return { id, agent: agent.name, instance, atMost, options: hasOptions ? options : undefined };
  }

  problemsUnder(list: string): Problem[] {
    return this.problems.map(({ node, field, message }) => ({
      path: field ? [list, node, field] : [list, node],
      message,
    }));
  }

  plan(label: string, graph?: Omit<Graph, "nodes">): WorkflowPlan<Graph> {
    const inner = [...(this.#rules.subWorkflows?.values() ?? [])] as WorkflowPlan[];
    return {
      driver: "graph",
      label,
      definition: { ...graph, nodes: this.nodes },
      nodes: this.plans,
      agents: [...this.agents].map(({ name }) => name),
      modes: Object.fromEntries(this.#modes),
      confirm: inner.some(({ confirm }) => confirm),
      notices: [...this.notices],
    };
  }

  /** A `model` that names a roster agent moves the node there. An agent type takes its prompt and mode along. */
  #resolve(name: string, { model: wanted, pool, instance }: Assignment): { agent: Agent; type: Agent; model?: string } {
    const { setup } = this.#session;
    // A saved workflow's instances are its own, so they live nowhere yet.
    const placement = { pool, handle: this.#rules.accessFor ? instance : undefined };
    if (pool !== undefined) {
      const isExcused = this.#rules.checkOnly && !setup.config.cluster;
      const agent = isExcused ? remoteAgent({ name }, pool, setup.config) : agentFor(this.#session, name, placement);
      if (isExcused) this.notices.add(`It can't run here yet. ${agent.unavailable}`);
      return { agent, type: agent, model: wanted };
    }
    const named = findAgent(setup, name);
    const general = findAgent(setup, "general");
    const followsDefault = named && (named === general || named.basedOn) && named.model === general?.model;
    const role = !this.#rules.accessFor && followsDefault && !named.pool ? "workflow" : undefined;
    const { agent: chosen, model } = agentForModel(setup, wanted ?? role, name);
    const found = findAgent(setup, chosen);
    const isExcused = this.#rules.checkOnly && found?.unavailable;
    if (isExcused) this.notices.add(`It can't run here yet. ${found.unavailable}`);
    const agent = isExcused ? found : agentFor(this.#session, named ? chosen : name, placement);
    return { agent, type: named?.basedOn && named.name !== agent.name ? named : agent, model };
  }

  #checkSubWorkflow(id: string, given: Assignment, mode: Mode): void {
    for (const field of AGENT_FIELDS) {
      if (given[field] !== undefined) this.report(field, `"${field}" is for an agent, and can't go with "workflow".`);
    }
    const plan = this.#rules.subWorkflows?.get(given.workflow ?? "");
    if (!plan || plan instanceof Error) {
      this.report("workflow", plan?.message ?? "a workflow can't be named here.");
      return;
    }
    for (const agent of agentsNamed(this.#session.setup, plan.agents)) this.agents.add(agent);
    for (const notice of plan.notices ?? []) this.notices.add(notice);
    this.#modes.push([id, mode]);
  }
}
