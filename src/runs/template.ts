// Templates are split once, when work is accepted. What is put into them later is never scanned.
import { isRecord } from "../../protocol/objects.ts";
import { redact } from "../config/environment.ts";
import { readablePath, sessionScope } from "../core/session/paths.ts";
import { RecordWriter } from "../core/session/record-writer.ts";
import { textOf } from "../core/session/run-summary.ts";
import type { Session } from "../core/session/session.ts";
import type { Run, Work } from "../core/state/state.ts";
import { readUserFile } from "../lib/files.ts";
import { dataOf, fieldOf } from "./drivers/graph/conditions.ts";
import type { WorkflowArguments } from "./library/format.ts";

/**
 * `node` is in the same run, `work` ended earlier, `file` is a real path, `given` is a dotted path into the run's
 * arguments. With `path`, where it is and not what it says. With `field`, a dotted path into the JSON that it holds.
 */
export type Source = ({ node: string; field?: string } | { work: string } | { file: string } | { given: string }) & {
  path?: boolean;
};
export type Template = (string | Source)[];

/** A JSON value whose strings are templates. */
export type DataTemplate =
  { text: Template } | { list: DataTemplate[] } | { map: [string, DataTemplate][] } | { value: unknown };

/** What templates are filled from. */
export interface Filling {
  session: Session;
  run?: Run;
  given?: WorkflowArguments;
}

/** A match for which `cite` gives undefined stays as typed. */
export function splitTemplate(
  text: string,
  pattern: RegExp,
  cite: (match: RegExpExecArray) => string | Source | undefined,
): Template {
  const template: Template = [];
  let end = 0;
  for (const match of text.includes("{") ? text.matchAll(pattern) : []) {
    const part = cite(match);
    if (part === undefined) continue;
    if (match.index > end) template.push(text.slice(end, match.index));
    template.push(part);
    end = match.index + match[0].length;
  }
  if (end < text.length) template.push(text.slice(end));
  return template;
}

export function parseData(value: unknown, parse: (text: string) => Template): DataTemplate {
  if (typeof value === "string") return { text: parse(value) };
  if (Array.isArray(value)) return { list: value.map((item) => parseData(item, parse)) };
  return isRecord(value)
    ? { map: Object.entries(value).map(([key, item]) => [key, parseData(item, parse)]) }
    : { value };
}

/** Fills a template. `readable` are the records whose paths it gave out, which the agent must be able to read. */
export function renderTemplate(filling: Filling, template: Template): { prompt: string; readable?: string[] } {
  let prompt = "";
  const readable: string[] = [];
  for (const part of template) {
    const value = typeof part === "string" ? part : sourceValue(filling, part);
    const text = typeof value === "string" ? value : JSON.stringify(value);
    if (typeof part !== "string" && part.path) readable.push(text);
    prompt += text;
  }
  return { prompt, readable: readable.length ? readable : undefined };
}

/** A string that is just one token gives that token's value, whatever its type. */
export function renderData(filling: Filling, data: DataTemplate): unknown {
  if ("value" in data) return data.value;
  if ("list" in data) return data.list.map((item) => renderData(filling, item));
  if ("map" in data) return Object.fromEntries(data.map.map(([key, item]) => [key, renderData(filling, item)]));
  const [only] = data.text;
  return data.text.length === 1 && typeof only === "object"
    ? sourceValue(filling, only)
    : renderTemplate(filling, data.text).prompt;
}

/** What a path that starts with this name reads: a node's output, or else one of the run's arguments. */
export function dataNamed(filling: Filling, name: string): unknown {
  const { session, run } = filling;
  return run?.nodes.has(name)
    ? dataOf(textOf(session, workOf(filling, { node: name })))
    : sourceValue(filling, { given: name });
}

function sourceValue(filling: Filling, source: Source): unknown {
  const { session, given } = filling;
  if ("given" in source) return fieldOf({ input: given?.input ?? "", args: given?.args ?? {} }, source.given);
  if ("file" in source) return fileValue(session, source);
  if ("node" in source && source.field)
    return fieldOf({ [source.node]: dataNamed(filling, source.node) }, `${source.node}.${source.field}`);
  const work = workOf(filling, source);
  return source.path ? session.service(RecordWriter).outcomePath(work) : textOf(session, work);
}

function workOf({ session, run }: Filling, source: { node: string } | { work: string }): Work {
  const work = "node" in source ? run?.nodes.get(source.node)?.work : session.state.work.get(source.work);
  if (!work) throw new Error(`The output of ${"node" in source ? source.node : source.work} is not in the journal.`);
  return work;
}

function fileValue(session: Session, { file, path }: { file: string; path?: boolean }): string {
  // An earlier node may have put a link in the file's place.
  readablePath(sessionScope(session, [session.recordsDir]), file);
  const value = path ? file : readUserFile(file);
  if (value === undefined) throw new Error(`${file} no longer exists.`);
  session.secrets.addFile(file);
  return redact(value, session.setup.secrets);
}
