// Steps that add steps while the run goes on.
import * as z from "zod";
import { refusal } from "../../../../protocol/errors.ts";
import { generatedStep } from "../../../../protocol/step-workflow.ts";
import { check, normalize, type Problem, pathText } from "../../../../protocol/validate.ts";
import { textOf } from "../../../core/session/run-summary.ts";
import { usableAgents } from "../../../core/session/services.ts";
import { modeOf } from "../../../core/state/modes.ts";
import { needsGrant } from "../../../core/turn/caller.ts";
import { findJson } from "../../../lib/json-output.ts";
import type { RunContext } from "../../driver.ts";
import { checkSteps } from "../../formats/steps/steps.ts";
import { planWithin } from "../../library/start.ts";
import { planSubWorkflows } from "./check.ts";
import { GENERATED, type Graph, type GraphNode } from "./graph.ts";

const MAX_GENERATIONS = 5;
const MAX_IDS_SHOWN = 200;

const batch = z.object({ spawn_steps: z.array(generatedStep) });

/** What a generator's agent is told about its reply. */
export function generatorBrief({ session, run }: RunContext, node: GraphNode): string {
  const usable = usableAgents(session.setup);
  return `You are the step "${node.id}" of a workflow, and you decide which steps to add to it. Reply with one JSON object and nothing else:
{"spawn_steps": [{"id": "new-id", "agent": "NAME", "task": "all that it must know", "needs": ["other-id"]}], "rationale": "why"}
An empty list adds nothing. New steps start after you, side by side unless one needs another. In a task, \${ID} is the output of a step that it needs.
Agents: ${usable.map(({ name }) => name).join(", ")}.
Ids that are taken: ${[...run.nodes.keys()].slice(0, MAX_IDS_SHOWN).join(", ")}.`;
}

function refuse(problems: readonly Problem[]): never {
  const lines = problems.map(({ path, message }) => `${pathText(path) || "its reply"}: ${message}`);
  throw new Error(`None of its steps was added. ${refusal("config_validation_error", lines).message}`);
}

/** Checks each generator's reply, and journals the nodes that come of it. */
export class Generators {
  readonly #context: RunContext;
  readonly #graph: Graph;
  #known: readonly GraphNode[];
  /** Batches are checked one at a time, each against all before it. */
  #queue: Promise<unknown> = Promise.resolve();

  constructor(context: RunContext, graph: Graph) {
    this.#context = context;
    this.#graph = graph;
    this.#known = graph.nodes;
  }

  /** The nodes that were generated before the run resumed. */
  async earlier(): Promise<GraphNode[]> {
    const keys = [...this.#context.run.values.keys()].filter((key) => key.startsWith(GENERATED));
    const nodes = (await Promise.all(keys.map((key) => this.#context.call<GraphNode[]>(key, () => [])))).flat();
    this.#known = this.#known.concat(nodes);
    return nodes;
  }

  async expand(generator: GraphNode, add: (nodes: GraphNode[]) => void): Promise<void> {
    const key = GENERATED + generator.id;
    if (this.#context.run.values.has(key)) return;
    const done = this.#queue.then(async () => {
      const nodes = await this.#context.call(key, () => this.#accept(generator));
      this.#known = this.#known.concat(nodes);
      add(nodes);
    });
    this.#queue = done.catch(() => {});
    await done;
  }

  async #accept(generator: GraphNode): Promise<GraphNode[]> {
    const context = this.#context;
    const { session, run } = context;
    const work = run.nodes.get(generator.id)?.work;
    const found = work && findJson(textOf(session, work));
    if (!found) refuse([{ path: [], message: 'it holds no JSON. It must be {"spawn_steps": [...]}.' }]);
    const { value, problems } = check(batch, normalize(batch, found.value));
    if (problems) refuse(problems);
    const generation = (generator.generation ?? 0) + 1;
    if (value.spawn_steps.length && generation > MAX_GENERATIONS)
      refuse([{ path: [], message: `generators nest ${MAX_GENERATIONS} deep at most.` }]);
    const steps = value.spawn_steps.map((step) => ({
      ...step,
      needs: [...new Set([generator.id, ...(step.needs ?? [])])],
    }));
    const subWorkflows = await planSubWorkflows(steps, false, (name) => planWithin(context, name, { checkOnly: true }));
    const rules = { access: run.facts, given: this.#graph.given ?? {}, subWorkflows, known: this.#known };
    const checked = checkSteps(session, steps, rules);
    // A model chose these, and nobody is asked. So an unconfined agent must be one that the file itself names.
    const model = { agent: { mode: modeOf(run.facts, session.state.mode), access: run.facts, depth: run.facts.depth } };
    const barred = [...checked.agents]
      .filter((agent) => needsGrant(model, [agent]) && !this.#graph.nodes.some((node) => node.agent === agent.name))
      .map(({ name }) => ({ path: [], message: `"${name}" is unconfined, and the workflow itself doesn't use it.` }));
    const all = [...checked.problemsUnder("spawn_steps"), ...barred];
    if (all.length) refuse(all);
    context.addNodes(checked.plans);
    return checked.nodes.map((node) => ({ ...node, generation }));
  }
}
