// A playbook.md: frontmatter, prose for people, and one fenced block for the machine.
import * as z from "zod";
import { optionalString } from "../../../../protocol/common.ts";
import { messageOf, RookeryError, refusal } from "../../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../../protocol/format/text.ts";
import { dagNode } from "../../../../protocol/methods/delegation.ts";
import { isRecord } from "../../../../protocol/objects.ts";
import { check, normalize, type Problem, pathText } from "../../../../protocol/validate.ts";
import { camelCase, checkDocument, type Document, normalized, refuseIn } from "../../../config/document.ts";
import { isSecret } from "../../../config/environment.ts";
import { readFrontmatter } from "../../../config/frontmatter.ts";
import { parseYamlDocument } from "../../../config/yaml.ts";
import { sessionScope } from "../../../core/session/paths.ts";
import type { Session } from "../../../core/session/session.ts";
import { planSubWorkflows } from "../../drivers/graph/check.ts";
import type { Invocation, Workflow, WorkflowFile, WorkflowPlan } from "../../library/format.ts";
import { checkRunSize } from "../../run-context.ts";
import { checkDagNodes } from "../dag/dag.ts";
import { fillParams, fillServers, paramProblems, resolveParams } from "./params.ts";
import { type PlaybookNode, type PlaybookSpec, playbookSpec } from "./spec.ts";

const OPENING = /^(`{3,}|~{3,})[ \t]*ya?ml[ \t]+playbook-spec[ \t]*$/;
const JSON_TYPES: Record<string, string> = { integer: "integer", number: "number", boolean: "boolean" };

/** The fields that say what a node does. What it may do, and what checks it, is for the file alone to say. */
const FILLABLE = ["subagent", "prompt_template", "node_summary", "inputs"] as const;

const frontmatter = z.object({ name: optionalString, description: optionalString });

const isBlank = (value: unknown) => (typeof value === "string" ? !value.trim() : !Object.keys(value ?? {}).length);

function blankFields(node: PlaybookNode): string[] {
  const needed = node.workflow ? [] : (["subagent", "prompt_template"] as const);
  return needed.filter((field) => isBlank(node[field])).map(camelCase);
}

const blanksOf = (node: PlaybookNode) => blankFields(node).map((field) => `${node.id}.${field}`);

const allRequired = (entries: unknown[][]) => ({
  type: "object",
  properties: Object.fromEntries(entries),
  required: entries.map(([name]) => name),
});

export class Playbook implements Workflow {
  readonly name: string;
  readonly description: string | undefined;
  readonly refusesText = true;
  readonly spec: PlaybookSpec;
  readonly #document: Document;

  constructor(name: string, description: string | undefined, document: Document) {
    this.name = name;
    this.description = description;
    this.#document = document;
    this.spec = checkDocument(playbookSpec, document);
    const { mode, nodes, prompts, mcp_servers } = this.spec;
    const problems: Problem[] = paramProblems(this.spec);
    const isDag = mode === "dag";
    if (isDag !== nodes.length > 0)
      problems.push({ path: ["nodes"], message: "these go with the mode dag, which needs them." });
    if (isDag !== !prompts)
      problems.push({ path: ["prompts"], message: "these go with the mode prompt, which needs them." });
    if (!isDag && !isBlank(mcp_servers))
      problems.push({ path: ["mcp_servers"], message: "these go with the mode dag." });
    if (problems.length) refuseIn(document, problems);
  }

  get blanks(): string[] {
    return this.spec.nodes.flatMap(blanksOf);
  }

  get argsSchema(): Record<string, unknown> {
    const asked = Object.entries(this.spec.params).filter(([, { type }]) => type !== "secret");
    const properties = asked.map(([name, param]) => [
      name,
      {
        type: JSON_TYPES[param.type] ?? "string",
        enum: param.enum?.map(String),
        default: param.default ?? undefined,
        description: param.description,
      },
    ]);
    const required = asked
      .filter(([, param]) => param.required && (param.default ?? undefined) === undefined)
      .map(([name]) => name);
    const byNode = this.spec.nodes.flatMap((node) => {
      const fields = blankFields(node).map((field) => [field, { type: "string" }]);
      return fields.length ? [[node.id, allRequired(fields)]] : [];
    });
    return {
      type: "object",
      properties: Object.fromEntries(byNode.length ? [...properties, ["fills", allRequired(byNode)]] : properties),
      required: byNode.length ? [...required, "fills"] : required,
      additionalProperties: false,
    };
  }

  /** `args` are its params, with the fills under `fills`. Throws for what is wrong, and lists what is missing. */
  complete(session: Session, args: unknown = {}) {
    if (!isRecord(args))
      throw new RookeryError("invalid_params", "A playbook's arguments are an object of its params.");
    const { fills = {}, ...params } = args;
    const { values, gaps, problems } = resolveParams(this.spec.params, params, session.env, sessionScope(session));
    const nodes = this.#filled(fills, problems);
    if (problems.length) throw refusal("invalid_params", problems);
    return {
      values,
      nodes,
      gaps: [...gaps, ...nodes.flatMap(blanksOf).map((blank) => `fills.${blank} is left for you to write`)],
    };
  }

  async plan({ session, access, checkOnly, input, args, plan }: Invocation): Promise<WorkflowPlan> {
    const { spec } = this;
    if (input)
      throw new RookeryError(
        "invalid_params",
        `A playbook takes params, not text. ${suggest("", Object.keys(spec.params))}`,
      );
    const { values, nodes, gaps } = this.complete(session, args);
    if (spec.mode === "prompt" && !checkOnly)
      throw new RookeryError(
        "invalid_params",
        `"${this.name}" is guidance from which a model builds the graph. Ask for it in the main conversation.`,
      );
    if (gaps.length && !checkOnly) throw refusal("invalid_params", gaps);
    checkRunSize(session, nodes.length);
    let mcpServers: ReturnType<typeof fillServers>;
    try {
      mcpServers = fillServers(spec, values);
    } catch (error) {
      throw new RookeryError("invalid_params", messageOf(error));
    }
    const fill = (text: string) => fillParams(text, values);
    // What is still blank gets a stand-in, so that the rest can be checked.
    const whole = nodes.map((node) => ({
      ...node,
      ...(blanksOf(node).length && {
        subagent: node.subagent?.trim() || "general",
        prompt_template: node.prompt_template ?? "",
      }),
      node_summary: node.node_summary ? fill(node.node_summary) : undefined,
    }));
    const checked = checkDagNodes(session, whole, {
      access,
      checkOnly,
      fileScope: sessionScope(session),
      fillParams: fill,
      verify: session.setup.config.models?.judge !== undefined,
      subWorkflows: await planSubWorkflows(nodes, true, (reference) => plan(reference, { checkOnly: true })),
      optionsFor: ({ mcps }) => (mcps?.some((name) => Object.hasOwn(mcpServers, name)) ? { mcpServers } : undefined),
    });
    if (checked.problems.length) refuseIn(this.#document, checked.problemsUnder("nodes"));
    for (const [name, { type }] of Object.entries(spec.params)) {
      if (type === "secret" && !isSecret(name, session.setup.config))
        checked.notices.add(
          `Rename ${name} to ${name}_SECRET, or agents' shells will see this variable like any other.`,
        );
    }
    const planned = checked.plan(fill(spec.task_summary ?? "") || this.name);
    return { ...planned, confirm: spec.confirm || planned.confirm, gaps };
  }

  #filled(fills: unknown, problems: string[]): PlaybookNode[] {
    const nodes = new Map(this.spec.nodes.map((node) => [node.id, node]));
    if (!isRecord(fills)) problems.push("fills: must be an object, by node id.");
    const byNode = new Map<string, object>();
    for (const [id, given] of Object.entries(isRecord(fills) ? fills : {})) {
      const node = nodes.get(id);
      const { value, problems: wrong = [] } = check(dagNode.partial(), normalize(dagNode, given));
      if (!node) problems.push(`fills: there is no node "${oneLine(id)}". ${suggest(id, nodes.keys())}`);
      for (const { path, message } of wrong) problems.push(`${pathText(["fills", id, ...path])}: ${message}`);
      for (const field of node ? Object.keys(value ?? {}) : []) {
        const isOpen = FILLABLE.some((each) => each === field && isBlank(node?.[each]));
        if (!isOpen) problems.push(`fills.${id}.${camelCase(field)}: the playbook doesn't leave this to be filled.`);
      }
      byNode.set(id, value ?? {});
    }
    const filled = this.spec.nodes.map((node) => ({ ...node, ...byNode.get(node.id) }));
    // A fill must not reach a secret either.
    const misused = byNode.size ? paramProblems({ params: this.spec.params, nodes: filled }) : [];
    problems.push(...misused.map(({ path, message }) => `fills.${filled[Number(path[1])]?.id}: ${message}`));
    return filled;
  }
}

export async function parsePlaybook({ name, path, text }: WorkflowFile): Promise<Playbook> {
  const { head } = readFrontmatter(path, text, frontmatter);
  const lines = text.split(/\r\n?|\n/);
  const wrong = (line: number, cause: string) =>
    new RookeryError("config_validation_error", `${path}:${line + 1}: ${cause}`);
  const start = lines.findIndex((line) => OPENING.test(line));
  if (start < 0) throw wrong(0, "it has no block that opens with ```yaml playbook-spec.");
  const fence = OPENING.exec(lines[start] ?? "")?.[1];
  const end = lines.findIndex((line, i) => i > start && line.trimEnd() === fence);
  if (end < 0) throw wrong(start, "this block is never closed.");
  const second = lines.findIndex((line, i) => i > end && OPENING.test(line));
  if (second >= 0) throw wrong(second, "a playbook has one playbook-spec block, and this is a second.");
  const document = await parseYamlDocument(path, `${lines.slice(start + 1, end).join("\n")}\n`, start + 2);
  return new Playbook(head.name ?? name, head.description, normalized(playbookSpec, document));
}
