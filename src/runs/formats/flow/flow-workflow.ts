import type { Mode } from "../../../../protocol/enums.ts";
import { overLimit, RookeryError } from "../../../../protocol/errors.ts";
import { isRecord } from "../../../../protocol/objects.ts";
import { Diagnostics } from "../../../config/diagnostics.ts";
import { checkDocument, type Document } from "../../../config/document.ts";
import { widest } from "../../../core/state/modes.ts";
import { type Fields, type Flow, type FlowNode, INPUT, type Message } from "../../drivers/flow/flow.ts";
import { flowPlan } from "../../drivers/flow/outline.ts";
import type { Workflow, WorkflowArguments, WorkflowFile } from "../../library/format.ts";
import { readFlow } from "./read-flow.ts";
import { type Needs, variablesIn } from "./scope.ts";
import { type BodySyntax, flowFile } from "./syntax.ts";

/** `args` are the variables. A caller that can pass nothing else, such as a script, gives the input in or as them. */
function argumentsOf({ input, args }: WorkflowArguments): { input: Message[]; variables: Fields } {
  const variables = isRecord(args) ? args : {};
  if (input && args !== undefined && args !== null && !isRecord(args)) {
    throw new RookeryError("invalid_params", "A flow's args are its variables, so they must be an object.");
  }
  const given = input || (isRecord(args) ? args[INPUT] : args);
  const values = given === undefined || given === null ? [] : [given].flat();
  return { input: values.map((value) => ({ from: INPUT, value })), variables };
}

function variablesOf({ agents = [], ariums = [] }: Partial<BodySyntax>): string[] {
  return [
    ...agents
      .flatMap(({ role, job, prompt, yaml_config }) => [role, job ?? prompt, yaml_config])
      .flatMap((text) => variablesIn(text ?? "")),
    ...ariums.flatMap((sub) =>
      sub.inherit_variables === false
        ? []
        : variablesOf(sub).filter((name) => !Object.hasOwn(sub.variables ?? {}, name)),
    ),
  ];
}

function depthOf({ nodes }: Flow): number {
  const depths = Object.values(nodes).map((node) =>
    node.kind === "flow" ? depthOf(node.flow) : Number(node.kind === "workflow"),
  );
  return 1 + depths.reduce((deepest, depth) => Math.max(deepest, depth), 0);
}

/** For a dry run. */
function widestMode(node: FlowNode, flow: Flow): Mode {
  if (node.kind === "agent") return node.worker.atMost ?? "read-only";
  if (node.kind === "function") return node.callee.kind === "mcp" ? "ask" : "read-only";
  if (node.kind === "iterator") return widestMode(flow.nodes[node.each] as FlowNode, flow);
  if (node.kind === "workflow") return node.widest;
  return widest(Object.values(node.flow.nodes).map((inner) => widestMode(inner, node.flow)));
}

export function flowWorkflow(file: WorkflowFile, document: Document): Workflow {
  const { metadata, arium } = checkDocument(flowFile, document);
  const name = metadata?.name?.toString();
  const required = [...new Set(variablesOf(arium))];
  const properties = Object.fromEntries(required.map((variable) => [variable, { type: "string" }]));
  return {
    name,
    description: metadata?.description ?? undefined,
    argsSchema: required.length ? { type: "object", properties, required } : undefined,
    async plan(invocation) {
      const { input, variables } = argumentsOf(invocation);
      const needs: Needs = { agents: new Set(), notices: [] };
      const scope = { invocation, file, needs, variables, outerNodes: new Set<string>() };
      const flow = await Diagnostics.checking(document, needs.notices, (top) =>
        readFlow(arium, top.at("arium"), scope),
      );
      const { depth } = invocation.session.setup.config.limits;
      if (depthOf(flow) > depth) throw overLimit("depth", depth, `${file.path} nests workflows ${depthOf(flow)} deep`);
      const modes = Object.entries(flow.nodes).map(([id, node]) => [id, widestMode(node, flow)]);
      return {
        ...flowPlan(name ?? file.name, flow, input),
        ...needs,
        agents: [...needs.agents],
        notices: [...new Set(needs.notices)],
        modes: Object.fromEntries(modes),
      };
    },
  };
}
