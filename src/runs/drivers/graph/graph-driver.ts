import { messageOf } from "../../../../protocol/errors.ts";
import { oneLine, plural } from "../../../../protocol/format/text.ts";
import { errorOf } from "../../../core/session/run-summary.ts";
import { BatchedStart } from "../../batched-start.ts";
import type { Driver, RunContext } from "../../driver.ts";
import { Generators } from "./generators.ts";
import type { Graph, GraphNode } from "./graph.ts";
import { type Outcome, runNode } from "./run-node.ts";

const MAX_NAMED = 10;
const MAX_CAUSE = 1000;

interface Vertex {
  node: GraphNode;
  /** Its dependencies that have yet to complete. */
  waiting: number;
  dependents: Vertex[];
  outcome?: Outcome;
}

/** One pass over a graph. A node is ready once its own dependencies have completed; `levels` only delays its start. */
class Schedule {
  readonly #context: RunContext;
  readonly #graph: Graph;
  readonly #generators: Generators;
  readonly #starts: BatchedStart<Vertex>;
  readonly #vertices = new Map<string, Vertex>();
  readonly #failed: string[] = [];
  #ready: Vertex[] = [];
  #running = 0;
  /** A failure that a redo left as it was doesn't count, so it can't cut the redo short. */
  #hasNewFailure = false;
  #end: ((error?: unknown) => void) | undefined;

  constructor(context: RunContext, graph: Graph) {
    this.#context = context;
    this.#graph = graph;
    this.#generators = new Generators(context, graph);
    this.#starts = new BatchedStart(context.signal, (vertex) => this.#end && this.#run(vertex).catch(this.#end));
  }

  async run(): Promise<void> {
    this.#add([...this.#graph.nodes, ...(await this.#generators.earlier())]);
    return new Promise((resolve, reject) => {
      this.#end = (error) => {
        this.#end = undefined;
        if (error) reject(error);
        else resolve();
      };
      this.#advance();
    });
  }

  #add(nodes: readonly GraphNode[]): void {
    const added = nodes.map((node): Vertex => ({ node, waiting: 0, dependents: [] }));
    for (const vertex of added) this.#vertices.set(vertex.node.id, vertex);
    const dead = new Set<Vertex>();
    for (const vertex of added) {
      for (const id of vertex.node.dependsOn ?? []) {
        const parent = this.#vertices.get(id) as Vertex;
        if (parent.outcome === "completed") continue;
        if (parent.outcome) dead.add(parent);
        parent.dependents.push(vertex);
        vertex.waiting++;
      }
      if (!vertex.waiting) this.#ready.push(vertex);
    }
    for (const parent of dead) this.#skipDependents(parent);
  }

  #advance(): void {
    if (!this.#end || this.#context.signal.aborted || (this.#graph.levels && this.#running)) return;
    const starting = this.#graph.levels && this.#hasNewFailure ? [] : this.#ready;
    this.#ready = [];
    this.#running += starting.length;
    if (starting.length) this.#starts.add(starting);
    if (!this.#running) this.#finish();
  }

  async #run(vertex: Vertex): Promise<void> {
    const { node } = vertex;
    let outcome: Outcome = "failed";
    try {
      const ran = await runNode(this.#context, this.#graph, node);
      if (ran === "completed" && node.generator) await this.#generators.expand(node, (nodes) => this.#add(nodes));
      outcome = ran;
    } catch (error) {
      this.#context.mark(node.id, "failed", messageOf(error));
    }
    vertex.outcome = outcome;
    this.#running--;
    if (outcome === "failed") this.#failed.push(node.id);
    if (outcome !== "completed") this.#skipDependents(vertex);
    else for (const dependent of vertex.dependents) if (--dependent.waiting === 0) this.#ready.push(dependent);
    const { nodes, attemptStart, redoing } = this.#context.run;
    const isOld = redoing && (nodes.get(node.id)?.work?.end ?? Infinity) < attemptStart;
    const isNewFailure = outcome === "failed" && !isOld;
    this.#hasNewFailure ||= isNewFailure;
    if (isNewFailure && node.failFast) this.#finish();
    else this.#advance();
  }

  #skipDependents(cause: Vertex): void {
    const reason = `It depends on ${cause.node.id}, which ${cause.outcome === "skipped" ? "was skipped" : "did not complete"}.`;
    const queue = [cause];
    for (const { dependents } of queue) {
      for (const dependent of dependents) {
        if (dependent.outcome) continue;
        dependent.outcome = "skipped";
        queue.push(dependent);
        this.#context.mark(dependent.node.id, "skipped", reason);
      }
    }
  }

  #finish(): void {
    const failed = this.#failed;
    const named = failed.slice(0, MAX_NAMED).join(", ") + (failed.length > MAX_NAMED ? ", …" : "");
    // Whoever started it, a workflow around it too, may see no more than this.
    const first = this.#context.run.nodes.get(failed[0] ?? "");
    const cause =
      first && `${failed.length > 1 ? `${first.plan.id}: ` : ""}${oneLine(errorOf(first) ?? "", MAX_CAUSE)}`;
    const error = `${plural(failed.length, "node")} did not complete: ${named}. ${cause}`.trimEnd();
    this.#end?.(failed.length && new Error(error));
  }
}

export const graphDriver: Driver<Graph> = { drive: (context, graph) => new Schedule(context, graph).run() };
