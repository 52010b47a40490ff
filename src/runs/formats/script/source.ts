// A script's text: `export const meta = {…}`, then a body with top-level await and return.
import { type AnyNode, type Expression, type Program, parse } from "acorn";
import { full } from "acorn-walk";
import * as z from "zod";
import { optionalString, string } from "../../../../protocol/common.ts";
import { messageOf, RookeryError } from "../../../../protocol/errors.ts";
import { checkDocument, locationIn } from "../../../config/document.ts";
import { CALL_NAMES, LOCATE } from "../../quickjs/messages.ts";

const MAX_SCRIPT = 1024 * 1024;
const META = 'export const meta = { name: "…", description: "…" }';

const jsonType = z.enum(["string", "number", "integer", "boolean", "array", "object", "null"]);
const metaSchema = z.object({
  name: string.min(1),
  description: optionalString,
  phases: z.array(z.union([string, z.object({ title: string }).transform(({ title }) => title)])).optional(),
  args: z
    .record(
      string,
      z.looseObject({
        type: z.union([jsonType, z.array(jsonType)]).optional(),
        enum: z.array(z.union([string, z.number(), z.boolean(), z.null()])).optional(),
      }),
    )
    .optional(),
});
export type Meta = z.output<typeof metaSchema>;

/** What a script can be seen to ask for before it runs. Whatever else it asks for is held to the run's mode. */
export interface Mentions {
  tools: Set<string>;
  agents: Set<string>;
  workflows: Set<string>;
  /** The agents that `agent()` calls name outright, to run on this host. */
  workers: Set<string>;
}

export interface Script {
  meta: Meta;
  /** An expression that gives an async function, with every line where it was. */
  code: string;
  mentions: Mentions;
}

type Refuse = (offset: number, cause: string) => never;

function stringIn(node: AnyNode | null | undefined): string | undefined {
  if (node?.type === "TemplateLiteral" && !node.expressions.length) return node.quasis[0]?.value.cooked ?? undefined;
  return node?.type === "Literal" && typeof node.value === "string" ? node.value : undefined;
}

function keyOf(node: AnyNode): string | undefined {
  if (node.type !== "Property" || node.computed) return undefined;
  return node.key.type === "Identifier" ? node.key.name : stringIn(node.key);
}

/** Nothing of a script is ever evaluated outside the sandbox, so `meta` is read from its syntax. */
function literalValue(node: AnyNode, refuse: Refuse): unknown {
  const notLiteral = (at: AnyNode) => refuse(at.start, "meta must be a plain literal, with no variables or calls.");
  const inner = (child: AnyNode | null) => (child ? literalValue(child, refuse) : null);
  if (node.type === "Literal" && !node.regex && !node.bigint) return node.value;
  if (node.type === "ArrayExpression") return node.elements.map(inner);
  if (node.type === "UnaryExpression" && node.operator === "-") return -Number(inner(node.argument));
  if (node.type === "BinaryExpression" && node.operator === "+") return `${inner(node.left)}${inner(node.right)}`;
  if (node.type !== "ObjectExpression") return stringIn(node) ?? notLiteral(node);
  return Object.fromEntries(
    node.properties.map((each) => [keyOf(each) ?? notLiteral(each), each.type === "Property" && inner(each.value)]),
  );
}

function findMeta(tree: Program, refuse: Refuse): { exportAt: number; value: Expression } {
  let found: { exportAt: number; value: Expression } | undefined;
  for (const statement of tree.body) {
    if (statement.type === "ImportDeclaration")
      refuse(statement.start, "a script can't import: it has no files, network or process.");
    if (!statement.type.startsWith("Export")) continue;
    const declaration = statement.type === "ExportNamedDeclaration" ? statement.declaration : undefined;
    const [first] = declaration?.type === "VariableDeclaration" ? declaration.declarations : [];
    if (first?.id.type !== "Identifier" || first.id.name !== "meta" || !first.init)
      refuse(
        statement.start,
        "a script exports only `meta`. Write its body at the top level, and `return` its result.",
      );
    found = { exportAt: statement.start, value: first.init };
  }
  return found ?? refuse(0, `a script starts with \`${META}\`.`);
}

function workersIn(options: AnyNode | undefined): string[] {
  const properties = options?.type === "ObjectExpression" ? options.properties : [];
  const hasPool = properties.some((each) => each.type !== "Property" || keyOf(each) === "pool");
  return properties.flatMap((each) => {
    const names = keyOf(each) === "agentType" || (keyOf(each) === "agent" && !hasPool);
    return (names && each.type === "Property" && stringIn(each.value)) || [];
  });
}

function mentionsIn(tree: Program): Mentions {
  const mentions: Mentions = { tools: new Set(), agents: new Set(), workflows: new Set(), workers: new Set() };
  const add = (to: Set<string>, name: string | undefined) => name !== undefined && to.add(name);
  const listedIn = (root: AnyNode) =>
    full(root, (node) => {
      if (node.type === "ArrayExpression") for (const each of node.elements) add(mentions.tools, stringIn(each));
    });
  let toolsAreIndirect = false;
  full(tree, (node) => {
    if (node.type === "Property") {
      const { value } = node;
      const key = keyOf(node);
      if (key === "agent" || key === "agentType" || key === "model")
        full(value, (part) => add(mentions.agents, stringIn(part)));
      if (key === "scriptPath") add(mentions.workflows, stringIn(value));
      if (key !== "allowedTools") return;
      if (value.type === "ArrayExpression" && value.elements.every(stringIn)) listedIn(value);
      else toolsAreIndirect = true;
    } else if (node.type === "CallExpression" && node.callee.type === "Identifier") {
      if (node.callee.name === "workflow") add(mentions.workflows, stringIn(node.arguments[0]));
      if (node.callee.name === "agent") for (const name of workersIn(node.arguments[1])) mentions.workers.add(name);
      if (node.callee.name === "runCheck" || node.callee.name === "compareAttempts") mentions.tools.add("Bash");
    }
  });
  if (toolsAreIndirect) listedIn(tree);
  return mentions;
}

/** The source without its `export`, and with each call of the API told its line. */
function bodyOf(source: string, tree: Program, exportAt: number): string {
  const edits = [{ start: exportAt, end: exportAt + "export".length, text: "" }];
  full(tree, (node) => {
    const callee = node.type === "CallExpression" ? node.callee : undefined;
    if (callee?.type === "Identifier" && CALL_NAMES.some((name) => name === callee.name))
      edits.push({ start: callee.start, end: callee.end, text: callee.name });
  });
  let body = "";
  let line = 1;
  let done = 0;
  for (const { start, end, text } of edits.sort((a, b) => a.start - b.start)) {
    const between = source.slice(done, start);
    line += between.split("\n").length - 1;
    body += between + (text && `${LOCATE}(${line}, ${text})`);
    done = end;
  }
  return body + source.slice(done);
}

export function readScript(file: string, given: string): Script {
  if (given.length > MAX_SCRIPT)
    throw new RookeryError("limit_exceeded", `${file} is larger than 1 MiB. Pass data in \`args\`.`);
  // QuickJS counts only line feeds, and would take a #! line for code once it is wrapped.
  const source = given
    .replace(/^\ufeff/, "")
    .replace(/\r\n?/g, "\n")
    .replace(/^#!/, "//");
  const refuse: Refuse = (offset, cause) => {
    throw new RookeryError("config_validation_error", `${locationIn(file, source, offset)}: ${cause}`);
  };
  try {
    const tree = parse(source, { ecmaVersion: "latest", sourceType: "module", allowReturnOutsideFunction: true });
    const { exportAt, value } = findMeta(tree, refuse);
    const locate = () => `${locationIn(file, source, value.start)}: meta`;
    const meta = checkDocument(metaSchema, { value: literalValue(value, refuse), locate });
    const body = bodyOf(source, tree, exportAt);
    return { meta, code: `(async function () { "use strict"; ${body}\n})`, mentions: mentionsIn(tree) };
  } catch (error) {
    if (error instanceof RookeryError) throw error;
    const { pos = 0 } = error as { pos?: number };
    return refuse(pos, `not valid JavaScript: ${messageOf(error).replace(/ \(\d+:\d+\)$/, "")}.`);
  }
}
