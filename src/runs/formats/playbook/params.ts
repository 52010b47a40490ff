// A playbook's params: where they may be used, and their values in one run.
import type { McpServerConfig } from "../../../../protocol/config.ts";
import { oneLine, suggest } from "../../../../protocol/format/text.ts";
import { isRecord } from "../../../../protocol/objects.ts";
import type { Problem } from "../../../../protocol/validate.ts";
import { type FileScope, readablePath } from "../../../core/session/paths.ts";
import type { Param, PlaybookSpec } from "./spec.ts";

const REFERENCE = /\{\{\s*params\.(\w+)\s*\}\}|\$\{params\.(\w+)\}/g;

/** A check is left out on purpose: a value there would be spliced into a shell command. */
const TAKES_PARAMS =
  /^(task_summary|prompts|mcp_servers\..*|nodes\.\d+\.(prompt_template|node_summary|inputs\..*|args\..*))$/s;

/** Values by name, as text. One that is missing has no entry. */
export type ParamValues = ReadonlyMap<string, string>;

function* stringsIn(value: unknown, path: Problem["path"] = []): Generator<[string, Problem["path"]]> {
  if (typeof value === "string") yield [value, path];
  else if (Array.isArray(value)) for (const [i, item] of value.entries()) yield* stringsIn(item, [...path, i]);
  else if (isRecord(value)) for (const [key, item] of Object.entries(value)) yield* stringsIn(item, [...path, key]);
}

/** Numbers and booleans may come as text, as they do from a command line or a form. */
function textOf({ type, enum: choices }: Param, value: unknown, fileScope?: FileScope): string {
  const given = typeof value === "object" ? JSON.stringify(value) : String(value);
  const isNumber = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(given);
  const fits = {
    integer: /^[+-]?\d+$/.test(given),
    number: isNumber,
    boolean: /^(true|false)$/.test(given),
    enum: choices?.map(String).includes(given),
  }[type as string];
  if (typeof value === "object" || fits === false) {
    const hint =
      type === "enum"
        ? suggest(given, choices?.map(String) ?? [])
        : `It must be ${type === "integer" ? "an" : "a"} ${type}.`;
    throw new Error(`"${oneLine(given, 40)}" is not valid. ${hint}`);
  }
  if (type === "path" && fileScope) readablePath(fileScope, given);
  return given;
}

/** What is wrong with how the params are declared and used, whatever their values. */
export function paramProblems({ params, ...rest }: Pick<PlaybookSpec, "params"> & Partial<PlaybookSpec>): Problem[] {
  const problems: Problem[] = [];
  for (const [name, param] of Object.entries(params)) {
    const report = (field: string, message: string) => problems.push({ path: ["params", name, field], message });
    if ((param.type === "enum") !== Boolean(param.enum)) report("enum", "the type enum and a list `enum` go together.");
    if (param.default === undefined || param.default === null) continue;
    if (param.type === "secret") report("default", "a secret comes from the environment, and has no default.");
    else {
      try {
        textOf(param, param.default);
      } catch (error) {
        report("default", (error as Error).message);
      }
    }
  }
  for (const [text, path] of stringsIn(rest)) {
    for (const [, braced, name = braced ?? ""] of text.matchAll(REFERENCE)) {
      const report = (message: string) => problems.push({ path, message });
      if (!Object.hasOwn(params, name)) report(`there is no param "${name}". ${suggest(name, Object.keys(params))}`);
      else if (
        params[name]?.type === "secret" &&
        !(path[0] === "mcp_servers" && (path[2] === "env" || path[2] === "headers"))
      )
        report(`"${name}" is a secret, which can only go into an MCP server's env or headers.`);
      else if (!TAKES_PARAMS.test(path.join("."))) report("params can't be used in this field.");
    }
  }
  return problems;
}

export interface Resolved {
  values: ParamValues;
  /** What has yet to be given. */
  gaps: string[];
  /** What was given wrongly. */
  problems: string[];
}

export function resolveParams(
  params: PlaybookSpec["params"],
  given: Record<string, unknown>,
  env: Record<string, string | undefined>,
  fileScope: FileScope,
): Resolved {
  const values = new Map<string, string>();
  const gaps: string[] = [];
  const problems = Object.keys(given)
    .filter((name) => !Object.hasOwn(params, name))
    .map((name) => `There is no param "${oneLine(name)}". ${suggest(name, Object.keys(params))}`);
  for (const [name, param] of Object.entries(params)) {
    const own = Object.hasOwn(given, name) && given[name] !== "" ? given[name] : undefined;
    const value = own ?? param.default ?? undefined;
    const about = param.description ? `: ${param.description}` : "";
    if (param.type === "secret") {
      if (value !== undefined)
        problems.push(`params.${name} is a secret. Set the environment variable ${name} instead.`);
      // Only the variable's name is stored. It is read when the server starts.
      if (env[name] || !param.required) values.set(name, env[name] ? `\${${name}}` : "");
      else gaps.push(`The environment variable ${name} must be set${about}`);
    } else if (value === undefined) {
      if (param.required) gaps.push(`params.${name} (${param.enum?.join(", ") ?? param.type}) is required${about}`);
      else values.set(name, "");
    } else {
      try {
        values.set(name, textOf(param, value, fileScope));
      } catch (error) {
        problems.push(`params.${name}: ${(error as Error).message}`);
      }
    }
  }
  return { values, gaps, problems };
}

/** Undefined if a param that the text uses has no value. */
export function fillParams(text: string, values: ParamValues): string | undefined {
  let isComplete = true;
  const filled = text.replace(REFERENCE, (_whole, braced, name = braced) => {
    isComplete &&= values.has(name);
    return values.get(name) ?? "";
  });
  return isComplete ? filled : undefined;
}

/** A server's `${VARIABLE}` is read from the environment later, so a param's value must not be able to form one. */
export function fillServers(
  { mcp_servers, params }: PlaybookSpec,
  values: ParamValues,
): Record<string, McpServerConfig> {
  const fill = (_key: string, value: unknown) => {
    if (typeof value !== "string") return value;
    for (const [, braced, name = braced ?? ""] of value.matchAll(REFERENCE)) {
      if (params[name]?.type !== "secret" && /[${]/.test(values.get(name) ?? ""))
        throw new Error(`params.${name} goes to an MCP server, so it can't hold "$" or "{".`);
    }
    return fillParams(value, values) ?? value;
  };
  const rows = Object.entries(mcp_servers).map(([name, { toolTimeout, type, ...row }]) => [
    name,
    { timeout: toolTimeout, ...row, type: type === "streamableHttp" ? "http" : type },
  ]);
  return JSON.parse(JSON.stringify(Object.fromEntries(rows)), fill);
}
