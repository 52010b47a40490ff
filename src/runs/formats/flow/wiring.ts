// Checks how a flow's nodes are joined, and that each filter has something to select.
import { suggest } from "../../../../protocol/format/text.ts";
import type { Diagnostics } from "../../../config/diagnostics.ts";
import { type Edge, INPUT } from "../../drivers/flow/flow.ts";
import { type ReadRouter, routedEdge } from "./read-router.ts";
import type { Names } from "./scope.ts";
import type { WorkflowSyntax } from "./syntax.ts";

/** A node or a router as it was declared. */
export interface Declared {
  diagnostics: Diagnostics;
  filter?: string[];
}

export interface Declarations {
  nodes: ReadonlyMap<string, Declared>;
  /** One that has a problem of its own has no `read`. */
  routers: ReadonlyMap<string, Declared & { read?: ReadRouter }>;
  /** The nodes that iterators run. */
  iterated: ReadonlySet<string>;
  outerNodes: Names;
}

type Links = (name: string) => readonly string[];
type Edges = ReadonlyMap<string, Edge>;

export function checkNode(name: string, diagnostics: Diagnostics, nodes: ReadonlyMap<string, unknown>): boolean {
  if (nodes.has(name)) return true;
  const local = localName(name);
  const fix = () =>
    nodes.has(local) ? `A reference goes by its last part here: write "${local}".` : suggest(name, nodes.keys());
  return diagnostics.problem(() => `there is no node "${name}". ${fix()}`) ?? false;
}

/** `claims/photo-review@2` is the node `photo-review`. */
export function localName(reference: string): string {
  return reference.slice(reference.lastIndexOf("/") + 1).replace(/@[^@]*$/, "");
}

function readEdges({ edges, end }: WorkflowSyntax, diagnostics: Diagnostics, { nodes, routers }: Declarations): Edges {
  const read = new Map<string, Edge>();
  const ends = new Set(end);
  edges.forEach(({ from, to: listed, router: routerName }, i) => {
    const at = diagnostics.at("edges", i);
    const isKnown = checkNode(from, at.at("from"), nodes);
    const real = listed.filter(
      (name, j) => (name !== "end" || nodes.has(name)) && checkNode(name, at.at("to", j), nodes),
    );
    const to = [...new Set(real)];
    const router = routerName === undefined ? undefined : routers.get(routerName);
    if (routerName !== undefined && !router) {
      at.at("router").problem(() => `there is no router "${routerName}". ${suggest(routerName, routers.keys())}`);
    } else if (to.length > 1 && !router) {
      at.problem(
        `"${from}" has several targets, so it needs a router to pick one. A flow runs one node at a time: for parallel work use a step workflow or a script.`,
      );
    }
    if (!isKnown || !to.length) return;
    if (ends.has(from)) at.notice(`"${from}" is an end node, so this edge is never followed.`);
    else if (read.has(from)) at.problem(`"${from}" has two edges. Write one, with all its targets and a router.`);
    else read.set(from, router?.read ? routedEdge(from, to, router.read) : { to });
  });
  return read;
}

/** The nodes that can be reached from `starts`, going on from none for which `stops` holds. */
function reachableFrom(starts: Iterable<string>, next: Links, stops?: (name: string) => boolean) {
  const seen = new Set(starts);
  for (const name of seen) if (!stops?.(name)) for (const target of next(name)) seen.add(target);
  return seen;
}

function checkFilterNames({ filter, diagnostics }: Declared, { nodes, outerNodes }: Declarations): boolean {
  if (filter?.length === 0)
    diagnostics.at("input_filter").problem("an empty filter selects nothing. Leave it out to select everything.");
  const unknown = (filter ?? []).filter((name, i) => {
    if (name === INPUT || nodes.has(name)) return false;
    const at = diagnostics.at("input_filter", i);
    const rule = `Inside a sub-workflow, what the parent forwarded is "${INPUT}": write input_filter: [${INPUT}].`;
    if (outerNodes.has(name)) at.problem(`"${name}" is a node of the parent, so here it selects nothing. ${rule}`);
    else if (nodes.has(localName(name))) checkNode(name, at, nodes);
    else
      at.problem(
        () =>
          `there is no node "${name}". ${suggest(name, [INPUT, ...nodes.keys()])} What a parent forwards is "${INPUT}".`,
      );
    return true;
  });
  return Boolean(filter?.length) && !unknown.length;
}

/** Whether one node plainly always runs before another. Most filters pass this, and need no search of the graph. */
function plainOrder(reached: Iterable<string>, start: string, before: Links, after: Links) {
  // A stretch is a row of nodes with no branch and no join.
  const places = new Map<string, { stretch: string; index: number }>();
  const onlyParent = (name: string) => (name !== start && before(name).length === 1 ? before(name)[0] : undefined);
  for (const name of reached) {
    const parent = onlyParent(name);
    const last = parent !== undefined && after(parent).length === 1 ? places.get(parent) : undefined;
    places.set(name, last ? { ...last, index: last.index + 1 } : { stretch: name, index: 0 });
  }
  return (first: string, second: string) => {
    const [one, other] = [places.get(first), places.get(second)];
    if (!one || !other) return false;
    return one.stretch === other.stretch
      ? one.index < other.index
      : one.stretch === start || onlyParent(second) === first;
  };
}

function checkFilterOrder(
  name: string,
  { filter = [], diagnostics }: Declared,
  start: string,
  before: Links,
  after: Links,
): void {
  const wanted = new Set(filter);
  const earlier = reachableFrom(before(name), before);
  const never = filter.filter((tag) => tag !== INPUT && !earlier.has(tag));
  const at = diagnostics.at("input_filter");
  for (const tag of never) at.problem(`"${tag}" never runs before "${name}", so it selects nothing.`);
  if (never.length || wanted.has(INPUT)) return;
  const first = reachableFrom([start], after, (each) => each === name);
  if (!filter.some((tag) => tag !== name && first.has(tag))) {
    at.problem(
      `this selects nothing the first time that "${name}" runs. Add "${INPUT}" or a node that runs before it.`,
    );
  } else if (reachableFrom([start], after, (each) => wanted.has(each)).has(name)) {
    at.notice(`there is a way to "${name}" on which this selects nothing, and the run would fail there.`);
  }
}

export function wire(workflow: WorkflowSyntax, diagnostics: Diagnostics, declared: Declarations): Record<string, Edge> {
  const { nodes, routers, iterated } = declared;
  const { start, end } = workflow;
  const known = [
    checkNode(start, diagnostics.at("start"), nodes),
    ...end.map((name, i) => checkNode(name, diagnostics.at("end", i), nodes)),
  ];
  if (!end.length) diagnostics.at("end").problem("name at least one end node.");
  const edges = readEdges(workflow, diagnostics, declared);
  for (const router of routers.values()) {
    checkFilterNames(router, declared);
    if (router.read?.router.kind === "model") for (const [name, at] of router.read.targets) checkNode(name, at, nodes);
  }
  const filtered = [...nodes].filter(([, node]) => checkFilterNames(node, declared));
  // With a name misspelt, all that follows from the graph's shape would be noise.
  const isWhole =
    !known.includes(false) &&
    workflow.edges.every(({ from, to }) => [from, ...to].every((name) => name === "end" || nodes.has(name)));
  if (!isWhole) return {};

  const after = (name: string) => edges.get(name)?.to ?? [];
  const reached = reachableFrom([start], after);
  const parents = new Map([...reached].map((name) => [name, [] as string[]]));
  for (const name of reached) for (const target of after(name)) parents.get(target)?.push(name);
  const before = (name: string) => parents.get(name) ?? [];
  const ends = new Set(end);
  const stranded = [...reached].filter((name) => !ends.has(name) && !edges.has(name));
  for (const name of stranded) {
    nodes
      .get(name)
      ?.diagnostics.problem(`nothing follows "${name}". Give it an edge to a node, or add it to workflow.end.`);
  }
  if (!stranded.length && end.length && !end.some((name) => reached.has(name))) {
    diagnostics.at("end").problem(`no end node can be reached from "${start}".`);
  }
  for (const [name, node] of nodes)
    if (!reached.has(name) && !iterated.has(name)) node.diagnostics.notice(`"${name}" is never reached.`);
  const precedes = plainOrder(reached, start, before, after);
  for (const [name, node] of filtered) {
    const isPlain = node.filter?.every((tag) => tag === INPUT || precedes(tag, name));
    if (reached.has(name) && !isPlain) checkFilterOrder(name, node, start, before, after);
  }
  return Object.fromEntries(edges);
}
