// The `{{ … }}` placeholders of spawns, DAG nodes and playbooks.
import { statSync } from "node:fs";
import { messageOf, type Wording } from "../../../../protocol/errors.ts";
import { nearest, suggest } from "../../../../protocol/format/text.ts";
import type { DagNode } from "../../../../protocol/methods/delegation.ts";
import { entryOf } from "../../../../protocol/objects.ts";
import { type FileScope, readablePath } from "../../../core/session/paths.ts";
import type { Session } from "../../../core/session/session.ts";
import type { Run } from "../../../core/state/state.ts";
import { type Source, splitTemplate, type Template } from "../../template.ts";

export interface PlaceholderScope {
  session: Session;
  fileScope: FileScope;
  /** The ids of the graph that the template is in. */
  siblings: ReadonlyMap<string, unknown>;
  citeSibling(id: string): boolean;
  /** The run that this graph replaces, whose nodes it may cite. */
  replanned?: Run;
  /** Puts a playbook's params into a text. Undefined if one of them has no value yet. */
  fillParams?(text: string): string | undefined;
  report(problem: Wording): void;
}

const PLACEHOLDER = /\{\{((?:[^{}]|\{params\.\w+\}|\{\{ ?params\.\w+ ?\}\}){1,1024})\}\}|\$\{params\.\w+\}/g;
const NODE_FIELDS = ["output", "output_path"];

function citeNode(scope: PlaceholderScope, id: string, path: boolean): Source | undefined {
  const { session, siblings, report } = scope;
  if (scope.citeSibling(id)) return { node: id, path: path || undefined };
  const named = scope.replanned?.nodes.get(id) ?? session.state.names.get(id.toLowerCase()) ?? session.state.task(id);
  const work = named?.is === "node" ? named.work : named;
  if (work?.status === "completed") return { work: work.id, path: path || undefined };
  if (named)
    report(
      `it cites "${id}", which is ${work?.status ?? "not started"}. Only completed work of other runs can be cited.`,
    );
  else
    report(
      () =>
        `it cites "${id}", and there is no such node. ${suggest(id, [...siblings.keys(), ...(scope.replanned?.nodes.keys() ?? []), ...session.state.names.keys()].slice(0, 2000))}`,
    );
  return undefined;
}

function citeFile(
  { fileScope, report, fillParams }: PlaceholderScope,
  typed: string,
  asPath: boolean,
): Source | undefined {
  const path = fillParams ? fillParams(typed) : typed;
  if (path === undefined) return undefined;
  try {
    const file = readablePath(fileScope, path);
    const stat = statSync(file, { throwIfNoEntry: false });
    if (stat && (asPath || stat.isFile())) return { file, path: asPath || undefined };
    report(`there is no file ${path} in ${fileScope.workdir}.`);
  } catch (error) {
    report(messageOf(error));
  }
  return undefined;
}

export function parsePlaceholders(text: string, inputs: DagNode["inputs"] = {}, scope: PlaceholderScope): Template {
  const unused = new Set(Object.keys(inputs));

  function citeInput(key: string, asPath: boolean): string | Source | undefined {
    unused.delete(key);
    const input = entryOf(inputs, key);
    if (input === undefined) scope.report(() => `it has no input "${key}". ${suggest(key, Object.keys(inputs))}`);
    else if (typeof input !== "string")
      return "file" in input ? citeFile(scope, input.file, asPath) : citeNode(scope, input.node, asPath);
    else if (asPath) scope.report(`the input "${key}" is text, so it has no path.`);
    return input && (scope.fillParams?.(input) ?? input);
  }

  /** Undefined leaves the braces as typed: prompts also quote Jinja, Vue and GitHub Actions. */
  function cite(name: string, afterDollar: boolean): string | Source | undefined {
    const file = /^ref(_path)?:\s*(.+)$/s.exec(name);
    if (file) return citeFile(scope, file[2] as string, Boolean(file[1]));
    const [, id = "", field = "", path] = /^([\w-]+)\.([\w-]+)(\.path)?$/.exec(name) ?? [];
    if (!id) return undefined;
    if (id === "inputs")
      return afterDollar && !Object.hasOwn(inputs, field) ? undefined : citeInput(field, Boolean(path));
    if (!path && NODE_FIELDS.includes(field)) return citeNode(scope, id, field === "output_path");
    if (scope.siblings.has(id) || (nearest(field, NODE_FIELDS) && scope.session.state.names.has(id.toLowerCase()))) {
      scope.report(`{{ ${name} }} is no placeholder. ${suggest(field, NODE_FIELDS)}`);
    }
    return undefined;
  }

  const template = splitTemplate(text, PLACEHOLDER, ({ 0: whole, 1: name, index }) =>
    !name || /^\s*params\./.test(name) ? scope.fillParams?.(whole) : cite(name.trim(), text[index - 1] === "$"),
  );
  // An input that the template forgot to place was still meant for the agent.
  for (const key of unused) template.push(`\n\n${key}:\n`, citeInput(key, false) ?? "");
  return template;
}
