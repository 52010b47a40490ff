// A node that names a saved workflow. A flow is inlined; any other format is checked now, and planned when it is reached.
import { basename } from "node:path";
import { refusal } from "../../../../protocol/errors.ts";
import { widest } from "../../../core/state/modes.ts";
import type { Fields, FlowNode, FlowRun, Message, WorkflowNode } from "../../drivers/flow/flow.ts";
import { fieldsOf, transcriptOf, wholeOf } from "../../drivers/flow/memory.ts";
import type { WorkflowArguments, WorkflowPlan } from "../../library/format.ts";
import { askForGrant, type Needs, type Scope, setItUnder } from "./scope.ts";

const STAND_IN = "(What the flow forwards.)";

const only = (names: readonly string[], fields: Fields) =>
  Object.fromEntries(Object.entries(fields).filter(([name]) => names.includes(name)));

const unlessEmpty = (fields: Fields) => (Object.keys(fields).length ? fields : undefined);

function addNeeds(needs: Needs, plan: WorkflowPlan): void {
  for (const agent of plan.agents ?? []) needs.agents.add(agent);
  needs.notices.push(...(plan.notices ?? []));
  needs.confirm ||= plan.confirm;
  askForGrant(needs, plan.grant);
}

/** The newest version is the newest of now, even if another is saved during the run. */
function pinned(reference: string, { source = "" }: WorkflowPlan): string {
  return /[@.]/.test(basename(reference))
    ? reference
    : reference + (/@\d+(?=\.\w+$|\/playbook\.md$)/.exec(source)?.[0] ?? "");
}

/** `own` are the variables that were set for this node, which it gets whether or not it declares them. */
export async function readReference(
  reference: string,
  variables: Fields,
  own: Fields | undefined,
  { invocation, needs, sealedBy }: Scope,
): Promise<FlowNode> {
  const { format, workflow } = await invocation.find(reference);
  if (format === "flow") {
    const { required = [] } = (workflow.argsSchema ?? {}) as { required?: string[] };
    const shutOut = sealedBy ? required.filter((name) => !Object.hasOwn(variables, name)) : [];
    if (sealedBy && shutOut.length) {
      const problems = shutOut.map((name) => `the variable <${name}> has no value. ${setItUnder(sealedBy)}`);
      throw refusal("config_validation_error", problems);
    }
    const plan = await invocation.plan(reference, { input: STAND_IN, args: variables });
    addNeeds(needs, plan);
    return { kind: "flow", flow: (plan.definition as FlowRun).flow, source: plan.source };
  }
  const schema = workflow.argsSchema;
  const params = schema && Object.keys(schema.properties ?? {});
  const args = unlessEmpty(params ? { ...only(params, variables), ...own } : variables);
  const text = workflow.refusesText ? "none" : schema?.additionalProperties === false ? "plain" : "all";
  // An argument that is missing now may be in what is forwarded.
  const checkOnly = invocation.checkOnly || params?.some((name) => !Object.hasOwn(args ?? {}, name));
  const plan = await invocation.plan(reference, { input: text === "all" ? STAND_IN : undefined, args, checkOnly });
  addNeeds(needs, plan);
  const mode = widest([plan.grant, ...Object.values(plan.modes ?? {})]);
  return { kind: "workflow", reference: pinned(reference, plan), args, params, text, widest: mode };
}

export function argumentsFor({ args, params = [], text }: WorkflowNode, forwarded: Message[]): WorkflowArguments {
  const found = forwarded.flatMap((message) => Object.entries(only(params, fieldsOf(message) ?? {})));
  const asText = text === "none" ? [] : forwarded.filter((message) => text === "all" || !fieldsOf(message, wholeOf));
  return { input: transcriptOf(asText) || undefined, args: unlessEmpty({ ...Object.fromEntries(found), ...args }) };
}
