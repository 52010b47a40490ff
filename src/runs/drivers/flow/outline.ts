// A flow as the nodes of a run, for those who watch it.
import { entryOf } from "../../../../protocol/objects.ts";
import type { NodePlan } from "../../../core/state/entries.ts";
import type { RunPlan } from "../../driver.ts";
import type { Flow, FlowNode, FlowRun, Message } from "./flow.ts";

export function planOf(id: string, node: FlowNode, dependsOn: string[]): NodePlan {
  return {
    id,
    agent: node.kind === "agent" ? node.worker.agent : node.kind === "flow" ? "workflow" : node.kind,
    dependsOn,
  };
}

/** Each node's first visit, parents first. An edge that closes a cycle is left out: a second visit is a new node. */
function outline({ nodes, edges, start }: Flow): NodePlan[] {
  const parents = new Map<string, string[]>([[start, []]]);
  const finished = new Set<string>();
  const stack = [{ name: start, next: 0 }];
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    const target = entryOf(edges, top.name)?.to[top.next++];
    if (target === undefined) {
      finished.add(top.name);
      stack.pop();
    } else if (finished.has(target)) {
      parents.get(target)?.push(top.name);
    } else if (!parents.has(target)) {
      parents.set(target, [top.name]);
      stack.push({ name: target, next: 0 });
    }
  }
  return [...finished].reverse().map((name) => planOf(name, nodes[name] as FlowNode, parents.get(name) ?? []));
}

export function flowPlan(label: string, flow: Flow, input: Message[]): RunPlan<FlowRun> {
  return { driver: "flow", label, definition: { flow, input }, nodes: outline(flow) };
}
