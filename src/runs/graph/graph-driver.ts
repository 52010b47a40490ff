import { messageOf } from "../../../protocol/errors.ts";
import { plural } from "../../../protocol/text.ts";
import type { Driver, RunContext, WorkerRequest } from "../driver.ts";
import { renderTemplate, type Template } from "./template.ts";
import { type Linked, Topology } from "./topology.ts";

export interface GraphNode extends Linked, Omit<WorkerRequest, "prompt"> {
  template: Template;
}

export interface Graph {
  nodes: GraphNode[];
}

function requestOf({ session, run }: RunContext, node: GraphNode): WorkerRequest {
  const { agent, instance, permissions } = node;
  const { prompt, readable } = renderTemplate(session, node.template, run);
  return {
    agent,
    instance,
    permissions,
    prompt,
    label: node.label ?? node.id,
    options: readable ? { ...node.options, readable } : node.options,
  };
}

/** Starts each node the moment that its own dependencies have completed. There are no levels to wait for. */
export const graphDriver: Driver<Graph> = {
  drive(context, { nodes }) {
    const { parents, children } = new Topology(nodes);
    const waiting = parents.map((list) => list.length);
    const skipped = new Set<number>();
    const failed: string[] = [];
    let running = 0;

    function skipDependents(of: number): void {
      const queue = [of];
      for (const parent of queue) {
        for (const child of children[parent] ?? []) {
          if (skipped.has(child)) continue;
          skipped.add(child);
          queue.push(child);
          context.mark(nodes[child]?.id ?? "", "skipped", `It depends on ${nodes[of]?.id}, which did not complete.`);
        }
      }
    }

    return new Promise((resolve, reject) => {
      async function run(index: number): Promise<void> {
        const node = nodes[index] as GraphNode;
        let completed = false;
        running++;
        try {
          completed = (await context.task(node.id, () => requestOf(context, node))).status === "completed";
        } catch (error) {
          context.mark(node.id, "failed", messageOf(error));
        }
        if (completed) {
          for (const child of children[index] ?? []) if (--(waiting[child] as number) === 0) run(child).catch(reject);
        } else {
          failed.push(node.id);
          skipDependents(index);
        }
        if (--running) return;
        if (!failed.length) return resolve(undefined);
        reject(new Error(`${plural(failed.length, "node")} did not complete: ${failed.slice(0, 10).join(", ")}.`));
      }

      parents.forEach((list, index) => {
        if (!list.length) run(index).catch(reject);
      });
    });
  },
};
