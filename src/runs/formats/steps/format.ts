// The format of JSON and YAML files with `steps`.
import { refusal } from "../../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../../protocol/format/text.ts";
import { isRecord } from "../../../../protocol/objects.ts";
import { type Step, stepWorkflow } from "../../../../protocol/step-workflow.ts";
import { checkDocument, type Document, normalized, refuseIn } from "../../../config/document.ts";
import { type GraphCheck, planSubWorkflows } from "../../drivers/graph/check.ts";
import type { GraphNode } from "../../drivers/graph/graph.ts";
import type { Workflow, WorkflowArguments, WorkflowFile } from "../../library/format.ts";
import { checkRunSize } from "../../run-context.ts";
import type { Template } from "../../template.ts";
import { argumentsRead, checkSteps } from "./steps.ts";

const namesIn = (paths: ReadonlySet<string>) => [...paths].flatMap((path) => path.split(".").slice(1));

/** Arguments that no step uses are passed to the first steps. */
function appendUnread({ nodes, notices }: GraphCheck, read: ReadonlySet<string>, given: WorkflowArguments): void {
  const { input, args } = given;
  const known = namesIn(read);
  const unread: Template = input && !read.has("input") ? [{ given: "input" }] : [];
  if (args !== undefined && !read.has("args") && !known.length) unread.push({ given: "args" });
  for (const [name, value] of isRecord(args) && !read.has("args") && known.length ? Object.entries(args) : []) {
    if (known.includes(name)) continue;
    unread.push(JSON.stringify({ [name]: value }));
    notices.add(`No step reads the argument "${oneLine(name)}", so the first steps get it. ${suggest(name, known)}`);
  }
  for (const { dependsOn, template } of nodes) {
    if (!dependsOn?.length) for (const part of unread) template.push(...(template.length ? ["\n\n", part] : [part]));
  }
}

/** A generator decides from the outputs of what it needs, so one that cites nothing is shown them all. */
function informGenerators(nodes: GraphNode[]): void {
  for (const { generator, data, template, dependsOn = [] } of nodes) {
    if (!generator || data || template.some((part) => typeof part !== "string" && "node" in part)) continue;
    for (const node of new Set(dependsOn)) template.push(`\n\n${node}:\n`, { node });
  }
}

/** An argument that only conditions read may be left out, since `var` can have a default. */
function argsSchemaOf(steps: readonly Step[], read: ReadonlySet<string>) {
  const names = namesIn(read);
  if (!names.length) return undefined;
  const required = namesIn(argumentsRead(steps.map((step) => ({ ...step, when: undefined }))));
  return { type: "object", properties: Object.fromEntries(names.map((name) => [name, {}])), required };
}

export function parseStepWorkflow(file: WorkflowFile): Workflow {
  const document = normalized(stepWorkflow, file.document as Document);
  const { name, description, steps, execution_mode, token_budget } = checkDocument(stepWorkflow, document);
  const read = argumentsRead(steps);
  const argsSchema = argsSchemaOf(steps, read);
  return {
    name,
    description,
    argsSchema,
    async plan({ session, access, checkOnly, input, args, plan }) {
      checkRunSize(session, steps.length);
      const gaps = argsSchema?.required
        .filter((key) => !isRecord(args) || args[key] === undefined)
        .map((key) => `"${name ?? file.name}" needs the argument "${key}", as in --var ${key}=VALUE.`);
      if (gaps?.length && !checkOnly) throw refusal("invalid_params", gaps);
      const given = { input, args };
      const subWorkflows = await planSubWorkflows(steps, true, (reference) => plan(reference, { checkOnly: true }));
      const checked = checkSteps(session, steps, { access, checkOnly, given, subWorkflows });
      if (checked.problems.length) refuseIn(document, checked.problemsUnder("steps"));
      appendUnread(checked, read, given);
      informGenerators(checked.nodes);
      const planned = checked.plan(name ?? file.name, { given, levels: execution_mode !== "streaming" });
      return { ...planned, gaps, budget: token_budget ? { tokens: token_budget } : undefined };
    },
  };
}
