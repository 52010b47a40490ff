// Prompt templates are split once, when work is accepted. What is put into them later is never scanned.
import { statSync } from "node:fs";
import { messageOf } from "../../../protocol/errors.ts";
import type { DagNode } from "../../../protocol/methods/delegation.ts";
import { nearest, suggest } from "../../../protocol/text.ts";
import { redact } from "../../core/environment.ts";
import { type Reach, readablePath } from "../../core/paths.ts";
import { RecordKeeper } from "../../core/record-keeper.ts";
import { textOf } from "../../core/run-results.ts";
import type { Session } from "../../core/session.ts";
import type { Run, Work } from "../../core/state.ts";
import { readUserFile } from "../../core/trust.ts";

/** `node` is in the same run, `work` ended earlier, `file` is a real path. With `path`, where it is and not what it says. */
type Source = ({ node: string } | { work: string } | { file: string }) & { path?: boolean };
export type Template = (string | Source)[];

export interface TemplateScope {
  session: Session;
  reach: Reach;
  /** The ids of the graph that the template is in. */
  siblings: ReadonlyMap<string, unknown>;
  report(problem: string): void;
}

const PLACEHOLDER = /\{\{([^{}]{1,1024})\}\}/g;
const NODE_FIELDS = ["output", "output_path"];

function citeNode({ session, siblings, report }: TemplateScope, id: string, path: boolean): Source | undefined {
  if (siblings.has(id)) return { node: id, path: path || undefined };
  const named = session.state.names.get(id.toLowerCase()) ?? session.state.task(id);
  const work = named?.is === "node" ? named.work : named;
  if (work?.status === "completed") return { work: work.id, path: path || undefined };
  if (named)
    report(
      `it cites "${id}", which is ${work?.status ?? "not started"}. Only completed work of other runs can be cited.`,
    );
  else
    report(
      `it cites "${id}", and there is no such node. ${suggest(id, [...siblings.keys(), ...session.state.names.keys()].slice(0, 2000))}`,
    );
  return undefined;
}

function citeFile({ reach, report }: TemplateScope, path: string, asPath: boolean): Source | undefined {
  try {
    const file = readablePath(reach, path);
    const stat = statSync(file, { throwIfNoEntry: false });
    if (stat && (asPath || stat.isFile())) return { file, path: asPath || undefined };
    report(`there is no file ${path} in ${reach.workdir}.`);
  } catch (error) {
    report(messageOf(error));
  }
  return undefined;
}

export function parseTemplate(text: string, inputs: DagNode["inputs"] = {}, scope: TemplateScope): Template {
  const unused = new Set(Object.keys(inputs));

  function citeInput(key: string, asPath: boolean): string | Source | undefined {
    unused.delete(key);
    const input = Object.hasOwn(inputs, key) ? inputs[key] : undefined;
    if (input === undefined) scope.report(`it has no input "${key}". ${suggest(key, Object.keys(inputs))}`);
    else if (typeof input !== "string")
      return "file" in input ? citeFile(scope, input.file, asPath) : citeNode(scope, input.node, asPath);
    else if (asPath) scope.report(`the input "${key}" is text, so it has no path.`);
    return input;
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

  const template: Template = [];
  let end = 0;
  for (const match of text.includes("{{") ? text.matchAll(PLACEHOLDER) : []) {
    const part = cite((match[1] as string).trim(), text[match.index - 1] === "$");
    if (part === undefined) continue;
    if (match.index > end) template.push(text.slice(end, match.index));
    template.push(part);
    end = match.index + match[0].length;
  }
  if (end < text.length) template.push(text.slice(end));
  // An input that the template forgot to place was still meant for the agent.
  for (const key of unused) template.push(`\n\n${key}:\n`, citeInput(key, false) ?? "");
  return template;
}

/** Fills a template. `readable` are the records whose paths it gave out, which the agent must be able to read. */
export function renderTemplate(
  session: Session,
  template: Template,
  run?: Run,
): { prompt: string; readable?: string[] } {
  let prompt = "";
  let readable: string[] | undefined;
  for (const part of template) {
    if (typeof part === "string") {
      prompt += part;
      continue;
    }
    const value = "file" in part ? fileValue(session, part) : workValue(session, workOf(session, part, run), part.path);
    if (part.path) {
      readable ??= [];
      readable.push(value);
    }
    prompt += value;
  }
  return { prompt, readable };
}

function workOf(session: Session, source: { node: string } | { work: string }, run: Run | undefined): Work {
  const work = "node" in source ? run?.nodes.get(source.node)?.work : session.state.work.get(source.work);
  if (!work) throw new Error(`The output of ${"node" in source ? source.node : source.work} is not in the journal.`);
  return work;
}

function workValue(session: Session, work: Work, asPath: boolean | undefined): string {
  return asPath ? session.part(RecordKeeper).outcomePath(work) : textOf(session, work);
}

function fileValue(session: Session, { file, path }: { file: string; path?: boolean }): string {
  // An earlier node may have put a link in the file's place.
  readablePath(
    { workdir: session.state.workdir, home: session.services.home.root, records: [session.recordsDir] },
    file,
  );
  const value = path ? file : readUserFile(file);
  if (value === undefined) throw new Error(`${file} no longer exists.`);
  return redact(value, session.setup.secrets);
}
