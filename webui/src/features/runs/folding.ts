import type { NodeFile } from "../../../../protocol/views.ts";

const MAX_UNFOLDED = 8;

/** One box of the graph: a node, or a fold of many that play the same part. */
export interface Unit {
  id: string;
  members: NodeFile[];
  /** Ids of other units. */
  after: string[];
}

/** Each node after all that it depends on. A run has no cycles. */
function inDependencyOrder(nodes: NodeFile[]): NodeFile[] {
  const dependents = new Map(nodes.map((node) => [node.node, [] as NodeFile[]]));
  const waiting = new Map<NodeFile, number>();
  for (const node of nodes) {
    const inRun = node.depends_on.filter((id) => dependents.has(id));
    waiting.set(node, inRun.length);
    for (const id of inRun) dependents.get(id)?.push(node);
  }
  const order = nodes.filter((node) => !waiting.get(node));
  for (const { node } of order) {
    for (const next of dependents.get(node) ?? []) {
      waiting.set(next, (waiting.get(next) ?? 0) - 1);
      if (!waiting.get(next)) order.push(next);
    }
  }
  return order;
}

/** Nodes play the same part if they have one agent and phase, and come after the same parts. So each stage of a wide pipeline folds. */
export function foldGraph(nodes: NodeFile[]): Unit[] {
  const parts = new Map<string, { number: number; members: NodeFile[] }>();
  const partOf = new Map<string, number>();
  for (const node of inDependencyOrder(nodes)) {
    const signature = JSON.stringify([
      node.subagent,
      node.phase,
      [...new Set(node.depends_on.map((id) => partOf.get(id)))].sort(),
    ]);
    const part = parts.get(signature) ?? { number: parts.size, members: [] };
    parts.set(signature, part);
    part.members.push(node);
    partOf.set(node.node, part.number);
  }
  const boxes = [...parts.values()].flatMap(({ members }) =>
    members.length > MAX_UNFOLDED
      ? [{ id: `*${members[0]?.node}`, members }]
      : members.map((node) => ({ id: node.node, members: [node] })),
  );
  const boxOf = new Map(boxes.flatMap(({ id, members }) => members.map(({ node }) => [node, id])));
  return boxes.map((box) => ({
    ...box,
    after: [...new Set(box.members.flatMap((node) => node.depends_on.flatMap((id) => boxOf.get(id) ?? [])))],
  }));
}
