import { join } from "node:path";
import { findNodeAtLocation, getNodeValue, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { type Config, type ConfigFile, configFile, DEFAULT_LIMITS } from "../../protocol/config.ts";
import { refusal } from "../../protocol/errors.ts";
import { check, type Problem, pathText } from "../../protocol/validate.ts";
import type { Home } from "../../records/home.ts";
import { readUserFile, type Trust } from "../core/trust.ts";

function placeOf(text: string, offset: number): string {
  const before = text.slice(0, offset).split(/\r\n?|\n/);
  return `${before.length}:${(before.at(-1)?.length ?? 0) + 1}`;
}

export function checkConfig(value: unknown, locate: (path: Problem["path"]) => string): ConfigFile {
  const checked = check(configFile, value);
  const problems = [...(checked.problems ?? [])];
  checked.value?.agents?.forEach(({ name }, i, rows) => {
    if (rows.findIndex((row) => row.name === name) < i)
      problems.push({ path: ["agents", i, "name"], message: `"${name}" is used twice.` });
  });
  if (checked.value && !problems.length) return checked.value;
  const lines = problems.map(({ path, message }) => [locate(path), pathText(path), message].filter(Boolean).join(": "));
  throw refusal("config_validation_error", lines);
}

function parseConfig(file: string, text: string): ConfigFile {
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [error] = errors;
  if (error) {
    const cause = printParseErrorCode(error.error)
      .replace(/\B[A-Z]/g, " $&")
      .toLowerCase();
    throw refusal("config_validation_error", [`${file}:${placeOf(text, error.offset)}: not valid JSON: ${cause}.`]);
  }
  if (!tree) return {};
  return checkConfig(getNodeValue(tree), (path) => {
    // A missing key has no place, so its nearest parent's is given.
    const steps = path as (string | number)[];
    const node = steps.map((_, i) => findNodeAtLocation(tree, steps.slice(0, i + 1))).findLast(Boolean) ?? tree;
    return `${file}:${placeOf(text, (node.parent?.type === "property" ? node.parent : node).offset)}`;
  });
}

function merge(under: ConfigFile, over: ConfigFile): ConfigFile {
  const replaced = new Set(over.agents?.map((row) => row.name));
  return {
    ...under,
    ...over,
    providers: { ...under.providers, ...over.providers },
    models: {
      ...under.models,
      ...over.models,
      aliases: { ...under.models?.aliases, ...over.models?.aliases },
      prices: { ...under.models?.prices, ...over.models?.prices },
    },
    allow: { ...under.allow, ...over.allow },
    limits: { ...under.limits, ...over.limits },
    agents: [...(under.agents ?? []).filter((row) => !replaced.has(row.name)), ...(over.agents ?? [])],
  };
}

function combine(layers: ConfigFile[]): Config {
  const merged = layers.reduce(merge, {});
  const limits = Object.entries(merged.limits ?? {}).filter(([, value]) => value !== undefined);
  return { ...merged, limits: { ...DEFAULT_LIMITS, ...Object.fromEntries(limits) } };
}

/** The home's config, the project's over it if that is trusted, and an embedding program's over both. */
export function loadConfig(home: Home, trust: Trust, workdir: string | undefined, embedded: ConfigFile) {
  const notices: string[] = [];
  const homeFile = home.file("config.json");
  const layers = [parseConfig(homeFile, readUserFile(homeFile) ?? "")];
  const projectFile = workdir && join(workdir, ".rookery", "config.json");
  const project = projectFile && projectFile !== homeFile ? readUserFile(projectFile) : undefined;
  if (projectFile && project !== undefined) {
    if (trust.covers(projectFile, project)) layers.push(parseConfig(projectFile, project));
    else notices.push(`${projectFile} is not in effect. Read it, then run \`rookery trust\`.`);
  }
  return { config: combine([...layers, embedded]), hostLimits: combine([layers[0] ?? {}, embedded]).limits, notices };
}
