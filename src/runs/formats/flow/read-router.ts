import { suggest } from "../../../../protocol/format/text.ts";
import type { Diagnostics } from "../../../config/diagnostics.ts";
import type { Edge, Router } from "../../drivers/flow/flow.ts";
import { workerFor } from "./read-agent.ts";
import { fillIn, type Scope } from "./scope.ts";
import type { RouterSyntax } from "./syntax.ts";

const ROLE = "You route a workflow: read what has happened so far, and choose the step that comes next.";
const ANALYSIS_DEPTH = 3;

/** The key under which each type of router names its targets. */
const TARGETS = {
  field_match: "routes",
  smart: "routing_options",
  task_classifier: "task_categories",
  conversation_analysis: "routing_logic",
  reflection: "flow_pattern",
  plan_execute: "agents",
} as const;

export interface ReadRouter {
  router: Router;
  /** It may pick the node that has just run. */
  repeats: boolean;
  /** The nodes that it names, each with where it does. */
  targets: [name: string, diagnostics: Diagnostics][];
}

function guidanceOf({ type, flow_pattern = [], settings }: RouterSyntax): string {
  if (type === "task_classifier") return "Classify the request, and choose the step whose category fits it best.";
  if (type === "conversation_analysis") return "Judge from the latest messages which step's condition holds.";
  if (type === "reflection") {
    const leeway = settings?.allow_early_exit
      ? "You may skip ahead once the work is good enough."
      : "Do not skip a step.";
    return `The steps should follow this pattern: ${flow_pattern.join(" → ")}. Compare it with those taken so far. ${leeway}`;
  }
  if (type !== "plan_execute") return "Choose the step whose description fits best.";
  const roles = ["planner", "executor", "reviewer"].flatMap((role) =>
    settings?.[`${role}_agent`] ? [`The ${role} is ${settings[`${role}_agent`]}.`] : [],
  );
  return ["First a plan is made, then its steps are done one at a time, then the result is reviewed.", ...roles].join(
    " ",
  );
}

function optionsOf(router: RouterSyntax): Record<string, string> {
  if (router.type === "reflection") return {};
  if (router.type !== "task_classifier") return router[TARGETS[router.type]] ?? {};
  const entries = Object.entries(router.task_categories ?? {}).map(([name, { description, keywords, examples }]) => [
    name,
    [description, keywords && `Keywords: ${keywords.join(", ")}`, examples && `Examples: ${examples.join(" | ")}`]
      .filter(Boolean)
      .join("\n  "),
  ]);
  return Object.fromEntries(entries);
}

export async function readRouter(
  syntax: RouterSyntax,
  diagnostics: Diagnostics,
  scope: Scope,
): Promise<ReadRouter | undefined> {
  const { name, type, settings, input_filter: filter } = syntax;
  const key = TARGETS[type];
  const listed = Object.entries(syntax[key] ?? {});
  if (!listed.length) return diagnostics.problem(`a ${type} router needs "${key}".`);
  const byValue = type === "field_match" || type === "reflection";
  const targets: ReadRouter["targets"] = listed.map(([label, value]) => [
    byValue ? value : label,
    diagnostics.at(key, label),
  ]);
  if (type === "field_match") {
    const { field, routes = {}, default: otherwise } = syntax;
    if (!field) return diagnostics.problem('a field_match router needs "field".');
    if (otherwise) targets.push([otherwise, diagnostics.at("default")]);
    return { router: { kind: "field", name, filter, field, routes, otherwise }, repeats: false, targets };
  }
  const about =
    settings?.context_description && fillIn(settings.context_description, diagnostics.at("settings"), scope);
  const systemPrompt = [ROLE, about, guidanceOf(syntax)].filter(Boolean).join("\n\n");
  const worker = await workerFor(syntax, "read-only", { systemPrompt, tools: [] }, diagnostics, scope);
  const options = Object.fromEntries(
    Object.entries(optionsOf(syntax)).map(([target, text]) => [
      target,
      fillIn(text, diagnostics.at(key, target), scope),
    ]),
  );
  const window = type === "conversation_analysis" ? (settings?.analysis_depth ?? ANALYSIS_DEPTH) : undefined;
  return {
    router: { kind: "model", name, filter, worker: { ...worker, label: name }, options, window },
    repeats: type === "reflection" || type === "plan_execute",
    targets,
  };
}

/** A model that has one choice isn't asked. */
export function routedEdge(from: string, to: string[], { router, repeats, targets }: ReadRouter): Edge {
  if (router.kind === "model") {
    const choices = repeats && !to.includes(from) ? [...to, from] : to;
    return choices.length > 1 ? { to: choices, router } : { to };
  }
  for (const [target, diagnostics] of targets) {
    if (target === "end" && !to.includes(target)) {
      diagnostics.problem(
        '"end" is no node. To stop here, route to a passthrough function node that is in workflow.end.',
      );
    } else if (!to.includes(target)) {
      diagnostics.problem(`"${target}" is not a target of the edge from "${from}". ${suggest(target, to)}`);
    }
  }
  return { to, router };
}
