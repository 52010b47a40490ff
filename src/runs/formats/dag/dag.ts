// Checks what a model, a client or a playbook wrote as DAG nodes, and turns it into the graph driver's input.

import * as z from "zod";
import { refusal } from "../../../../protocol/errors.ts";
import { type DagNode, dagNode } from "../../../../protocol/methods/delegation.ts";
import type { TaskOptions } from "../../../../protocol/task-options.ts";
import { checkDocument, normalized } from "../../../config/document.ts";
import { parseDataFile } from "../../../config/yaml.ts";
import type { Session } from "../../../core/session/session.ts";
import { GraphCheck, type GraphRules } from "../../drivers/graph/check.ts";
import { parseData } from "../../template.ts";
import { type PlaceholderScope, parsePlaceholders } from "./placeholders.ts";

export interface DagRules extends GraphRules, Pick<PlaceholderScope, "fileScope" | "replanned" | "fillParams"> {
  /** Whether a model judges the nodes that don't say. */
  verify?: boolean;
  /** Options that the format adds to a node. */
  optionsFor?(node: DagNode): TaskOptions | undefined;
}

const typedDag = z.strictObject({ nodes: z.array(dagNode).min(1, "must have at least one node") });

/** Nodes as a person writes them, in YAML or JSON. */
export async function parseDagNodes(file: string, text: string): Promise<DagNode[]> {
  return checkDocument(typedDag, normalized(typedDag, await parseDataFile(file, text))).nodes;
}

/** A node without an id is a lone spawn. */
export function checkDagNodes(session: Session, given: readonly DagNode[], rules: DagRules): GraphCheck {
  const links = given.map(({ id, depends_on }) => ({ id, dependsOn: depends_on }));
  const check = new GraphCheck(session, links, rules, { agent: "subagent", needs: "depends_on" });
  const spellings = new Map<string, string>();
  const scopeOf = (field: string): PlaceholderScope => ({
    ...rules,
    session,
    siblings: check.topology.index,
    citeSibling: (id) => check.cite(field, id),
    report: (message) => check.report(field, message),
  });
  const [inPrompt, inArgs] = [scopeOf("prompt_template"), scopeOf("args")];
  return check.each(given, (node) => {
    const { id, subagent, prompt_template, inputs, args, node_summary, depends_on, skills } = node;
    const name = id.toLowerCase();
    if (rules.accessFor && session.state.names.has(name))
      check.report("id", "this id is taken in the session. Pick a new one.");
    if ((spellings.get(name) ?? id) !== id)
      check.report("id", `this id differs from "${spellings.get(name)}" only in case.`);
    spellings.set(name, id);
    if (skills?.length) check.notices.add(`${id}: skills are not applied.`);
    if (subagent !== undefined && prompt_template === undefined)
      check.report(undefined, 'it needs a "prompt_template".');
    if (subagent !== undefined && args !== undefined)
      check.report("args", '"args" is for a workflow. An agent takes "inputs".');
    const verify = subagent === undefined ? node.verify : (node.verify ?? rules.verify) || undefined;
    const assigned = check.assign(id, Object.assign({ agent: subagent }, node, { verify }), rules.optionsFor?.(node));
    // A spread here costs more than all the checks.
    return Object.assign(assigned, {
      label: node_summary,
      dependsOn: depends_on,
      template: parsePlaceholders(prompt_template ?? "", inputs, inPrompt),
      data: args === undefined ? undefined : parseData(args, (text) => parsePlaceholders(text, {}, inArgs)),
    });
  });
}

/** Throws one refusal with every problem. */
export function checkDag(session: Session, given: readonly DagNode[], rules: DagRules): GraphCheck {
  const check = checkDagNodes(session, given, rules);
  if (!check.problems.length) return check;
  const kinds = new Set(check.problems.map(({ kind }) => kind));
  const [only = "config_validation_error"] = kinds.size === 1 ? kinds : [];
  const lines = check.problems.map(({ node, message }) =>
    given[node]?.id ? `Node "${given[node].id}": ${message}` : message.replace(/^./, (first) => first.toUpperCase()),
  );
  throw refusal(only, [...new Set(lines)]);
}
