// Turns a flow as it is written into the driver's input, with every check that can be made before it runs.

import type { Diagnostics } from "../../../config/diagnostics.ts";
import { type Flow, type FlowNode, INPUT } from "../../drivers/flow/flow.ts";
import { checkRunSize } from "../../run-context.ts";
import { findFunction } from "./find-function.ts";
import { readAgent } from "./read-agent.ts";
import { type ReadRouter, readRouter } from "./read-router.ts";
import { readReference } from "./references.ts";
import type { Names, Scope } from "./scope.ts";
import type { BodySyntax, SubSyntax } from "./syntax.ts";
import { checkNode, type Declared, localName, wire } from "./wiring.ts";

const MAX_STEPS = 35;
const BODY_KEYS = ["agents", "function_nodes", "routers", "iterators", "foreach_nodes", "ariums", "workflow"] as const;

interface Declaration extends Declared {
  name: string;
  read(): Promise<FlowNode | undefined> | FlowNode | undefined;
}

async function readSub(sub: SubSyntax, diagnostics: Diagnostics, scope: Scope, siblings: Names) {
  const inherits = sub.inherit_variables ?? true;
  // `args.input` is the run's input, of which a sub-workflow gets only what is forwarded.
  const { [INPUT]: _input, ...shared } = scope.variables;
  const variables = { ...(inherits && shared), ...sub.variables };
  const sealedBy = inherits ? scope.sealedBy : sub.name;
  if (!BODY_KEYS.some((key) => sub[key])) {
    const at = diagnostics.at(sub.yaml_file ? "yaml_file" : "name");
    return at.attempt(() => readReference(sub.yaml_file ?? sub.name, variables, sub.variables, { ...scope, sealedBy }));
  }
  if (sub.yaml_file) return diagnostics.problem("give either yaml_file or a body, not both.");
  if (!sub.workflow)
    return diagnostics.problem(`the sub-workflow "${sub.name}" needs a "workflow" with its start and end.`);
  const outerNodes = { has: (name: string) => siblings.has(name) || scope.outerNodes.has(name) };
  const inner = { ...scope, variables, outerNodes, sealedBy };
  return {
    kind: "flow",
    flow: await readFlow({ ...sub, workflow: sub.workflow }, diagnostics, inner),
  } satisfies FlowNode;
}

function declarationsOf(
  body: BodySyntax,
  top: Diagnostics,
  scope: Scope,
  all: ReadonlyMap<string, Declared>,
): Declaration[] {
  const under = <Item extends { name: string; input_filter?: string[] }>(
    key: keyof BodySyntax,
    items: Item[] | undefined,
    read: (item: Item, diagnostics: Diagnostics) => ReturnType<Declaration["read"]>,
  ) =>
    (items ?? []).map((item, i) => {
      const diagnostics = top.at(key, i);
      const name = key === "ariums" ? localName(item.name) : item.name;
      return { name, diagnostics, filter: item.input_filter, read: () => read(item, diagnostics) };
    });
  const iteratorNames = new Set([...(body.iterators ?? []), ...(body.foreach_nodes ?? [])].map(({ name }) => name));
  const iterators = (key: "iterators" | "foreach_nodes") =>
    under(key, body[key], ({ execute_node: each, forward_all_results = false }, diagnostics) => {
      const at = diagnostics.at("execute_node");
      if (iteratorNames.has(each)) {
        return at.problem("an iterator can't run an iterator. Put that one in a sub-workflow.");
      }
      return checkNode(each, at, all) ? { kind: "iterator", each, keepAll: forward_all_results } : undefined;
    });
  return [
    ...under("agents", body.agents, async (agent, diagnostics) => {
      const worker = await readAgent(agent, diagnostics, scope);
      return worker && { kind: "agent", worker };
    }),
    ...under("function_nodes", body.function_nodes, async (node, diagnostics) => {
      const callee = await findFunction(node, diagnostics, scope);
      return callee && { kind: "function", callee, prefilled: node.prefilled_params };
    }),
    ...under("ariums", body.ariums, (sub, diagnostics) => readSub(sub, diagnostics, scope, all)),
    ...iterators("iterators"),
    ...iterators("foreach_nodes"),
  ];
}

export async function readFlow(body: BodySyntax, diagnostics: Diagnostics, scope: Scope): Promise<Flow> {
  const declared = new Map<string, Declaration>();
  for (const node of declarationsOf(body, diagnostics, scope, declared)) {
    const at = node.diagnostics.at("name");
    if (declared.has(node.name)) at.problem(`there are two nodes called "${node.name}".`);
    else if (node.name === INPUT) at.problem(`"${INPUT}" is what the flow is given, so a node can't be called that.`);
    else if (node.name.includes("#")) at.problem('a name can\'t have "#" in it.');
    else declared.set(node.name, node);
  }
  checkRunSize(scope.invocation.session, declared.size);
  const nodes = new Map<string, FlowNode>();
  for (const { name, filter, read } of declared.values()) {
    const node = await read();
    if (node) nodes.set(name, { ...node, filter: filter && [...new Set(filter)] });
  }
  const routers = new Map<string, Declared & { read?: ReadRouter }>();
  for (const [i, router] of (body.routers ?? []).entries()) {
    const at = diagnostics.at("routers", i);
    if (routers.has(router.name)) at.at("name").problem(`there are two routers called "${router.name}".`);
    routers.set(router.name, {
      diagnostics: at,
      filter: router.input_filter,
      read: await readRouter(router, at, scope),
    });
  }
  const iterated = new Set([...nodes.values()].flatMap((node) => (node.kind === "iterator" ? node.each : [])));
  const { workflow } = body;
  const edges = wire(workflow, diagnostics.at("workflow"), {
    nodes: declared,
    routers,
    iterated,
    outerNodes: scope.outerNodes,
  });
  return {
    nodes: Object.fromEntries(nodes),
    start: workflow.start,
    end: workflow.end,
    edges,
    // The limit is there for cycles, so a flow always has room to visit each node once.
    maxSteps: workflow.max_steps ?? Math.max(MAX_STEPS, nodes.size),
    variables: scope.variables,
  };
}
