import { messageOf, overLimit } from "../../../../protocol/errors.ts";
import { entryOf } from "../../../../protocol/objects.ts";
import { returnedBy, textOf } from "../../../core/session/run-summary.ts";
import type { Run, Work } from "../../../core/state/state.ts";
import { findJson } from "../../../lib/json-output.ts";
import type { Driver, RunContext } from "../../driver.ts";
import { argumentsFor } from "../../formats/flow/references.ts";
import { planWithin } from "../../library/start.ts";
import {
  type AgentNode,
  type Content,
  type Edge,
  type Flow,
  type FlowNode,
  type FlowRun,
  INPUT,
  type IteratorNode,
  type Message,
} from "./flow.ts";
import { callFunction } from "./functions.ts";
import { Memory, transcriptOf } from "./memory.ts";
import { flowPlan, planOf } from "./outline.ts";
import { matchField, routeIn, routingRequest } from "./routers.ts";

/** Where a sub-flow leaves its last output for its parent, when that is more than one plain value. */
const OUTPUT_KEY = "#output";
const NO_INPUT = "There is no input. Do your job as it is described.";
const STEPS_SHOWN = 8;

function completed(work: Work): Work {
  if (work.status === "completed") return work;
  throw new Error(work.error ?? `It ended as ${work.status}.`);
}

/** Its output is a list however long it is, so that a result's shape doesn't change when there is one item. */
function givesList(node: FlowNode): boolean {
  if (node.kind === "iterator") return node.keepAll;
  if (node.kind === "function") return node.callee.kind === "builtin" && node.callee.name === "split";
  return node.kind === "flow" && node.flow.end.every((name) => givesList(node.flow.nodes[name] as FlowNode));
}

/** One pass through a flow. A step's id is its node's name, with `#2` and so on for later visits. */
class Walk {
  readonly #context: RunContext;
  readonly #flow: Flow;
  readonly #memory = new Memory();
  readonly #visits = new Map<string, number>();
  readonly #path: string[] = [];
  /** The latest step, or the router after it. */
  #previous: string[] = [];

  constructor(context: RunContext, { flow, input }: FlowRun) {
    this.#context = context;
    this.#flow = flow;
    this.#memory.add(INPUT, input);
  }

  async toTheEnd(): Promise<{ last: FlowNode; output: Content[] }> {
    const { nodes, edges, start } = this.#flow;
    for (let name = start; ; ) {
      const node = nodes[name] as FlowNode;
      const id = this.#visit(name);
      const output = await this.#step(id, node, () => this.#select(node.filter));
      const messages = output.map((content) => ({ ...content, from: name }));
      this.#memory.add(name, messages);
      const edge = entryOf(edges, name);
      if (!edge) return { last: node, output };
      name = await this.#follow(id, edge, messages);
    }
  }

  #visit(name: string): string {
    const { maxSteps } = this.#flow;
    if (this.#path.push(name) > maxSteps) {
      const last = this.#path.slice(-STEPS_SHOWN).join(" → ");
      throw new Error(
        `No end node was reached in ${maxSteps} steps (… ${last}). To allow more, set workflow.max_steps.`,
      );
    }
    const visit = (this.#visits.get(name) ?? 0) + 1;
    this.#visits.set(name, visit);
    return visit > 1 ? `${name}#${visit}` : name;
  }

  #select(filter: string[] | undefined): Message[] {
    const selected = this.#memory.select(filter);
    if (selected) return selected;
    throw new Error(`Its input_filter selects nothing: none of ${filter?.join(", ")} has run.`);
  }

  async #step(id: string, node: FlowNode, input: () => Message[]): Promise<Content[]> {
    const context = this.#context;
    if (!context.run.nodes.has(id)) context.addNodes([planOf(id, node, this.#previous)]);
    this.#previous = [id];
    try {
      const output = await this.#perform(id, node, input());
      if (node.kind === "function" || node.kind === "iterator") context.mark(id, "completed");
      return output;
    } catch (error) {
      if (!context.run.nodes.get(id)?.work) context.mark(id, "failed", messageOf(error));
      throw new Error(`${id}: ${messageOf(error)}`);
    }
  }

  async #perform(id: string, node: FlowNode, input: Message[]): Promise<Content[]> {
    const context = this.#context;
    switch (node.kind) {
      case "agent":
        return this.#ask(id, node, input);
      case "function":
        return callFunction(context, id, node, input, this.#flow.variables);
      case "iterator":
        return this.#iterate(id, node, input);
      case "flow":
        return this.#outputOf(
          await context.subRun(id, () => ({ ...flowPlan(id, node.flow, input), source: node.source })),
        );
      case "workflow": {
        const plan = () => planWithin(context, node.reference, argumentsFor(node, input));
        return this.#outputOf(await context.subRun(id, plan));
      }
    }
  }

  async #ask(id: string, { worker }: AgentNode, input: Message[]): Promise<Content[]> {
    const task = await this.#context.task(id, () => {
      const media = [...new Set(input.flatMap(({ file }) => file ?? []))];
      const options = media.length ? { ...worker.options, media } : worker.options;
      return { ...worker, label: id, prompt: transcriptOf(input) || NO_INPUT, options };
    });
    const reply = textOf(this.#context.session, completed(task));
    return [{ value: worker.options?.schema ? findJson(reply)?.value : reply }];
  }

  async #iterate(id: string, { each, keepAll }: IteratorNode, items: Message[]): Promise<Content[]> {
    const { fanOut } = this.#context.session.setup.config.limits;
    if (items.length > fanOut) throw overLimit("fanOut", fanOut, `It has ${items.length} items`);
    const node = this.#flow.nodes[each] as FlowNode;
    const ids = items.map((_, i) => `${id}#item${i + 1}`);
    // All at once, so that too many are refused before the first is paid for.
    this.#context.addNodes(ids.map((item, i) => planOf(item, node, [ids[i - 1] ?? id])));
    const outputs: Content[][] = [];
    for (const [i, item] of items.entries()) outputs.push(await this.#step(ids[i] as string, node, () => [item]));
    return keepAll ? outputs.flat() : (outputs.at(-1) ?? []);
  }

  #outputOf(work: Work): Content[] {
    const { session } = this.#context;
    const run = completed(work) as Run;
    const kept = run.facts.driver === "flow" ? run.values.get(OUTPUT_KEY) : undefined;
    if (kept !== undefined) return session.read<"run.value">(kept).value as Content[];
    const returned = returnedBy(session, run);
    return [{ value: returned === undefined ? textOf(session, run) : returned }];
  }

  async #follow(step: string, { to, router }: Edge, output: Message[]): Promise<string> {
    if (!router) return to[0] as string;
    const context = this.#context;
    try {
      if (router.kind === "field") return matchField(router, router.filter ? this.#select(router.filter) : output);
      const id = `${step}#route`;
      context.addNodes([{ id, agent: router.worker.agent, label: router.name, dependsOn: this.#previous }]);
      this.#previous = [id];
      const task = await context.task(id, () => routingRequest(router, to, this.#select(router.filter), this.#path));
      return routeIn(textOf(context.session, completed(task)));
    } catch (error) {
      throw new Error(`The router "${router.name}", after ${step}: ${messageOf(error)}`);
    }
  }
}

/** A state machine: one node at a time, each reading what it selects of the flow's own memory. */
export const flowDriver: Driver<FlowRun> = {
  async drive(context, definition) {
    const { last, output } = await new Walk(context, definition).toTheEnd();
    const only = output.length === 1 && !givesList(last) ? output[0] : undefined;
    if (context.run.parent && (!only || only.file)) await context.call(OUTPUT_KEY, () => output);
    return only ? only.value : output.map(({ value }) => value);
  },
};
