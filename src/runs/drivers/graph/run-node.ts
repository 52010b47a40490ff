// One node, from the moment that its dependencies have completed: its condition, its checkpoint, its work.

import type { Mode } from "../../../../protocol/enums.ts";
import { cut, oneLine } from "../../../../protocol/format/text.ts";
import { isWider, modeOf } from "../../../core/state/modes.ts";
import { instanceKey } from "../../../core/state/state.ts";
import type { RunContext, WorkerRequest } from "../../driver.ts";
import { GRANTS, planWithin } from "../../library/start.ts";
import { CONFIRM_CHOICES, isYes } from "../../run-manager.ts";
import { dataNamed, type Filling, renderData, renderTemplate } from "../../template.ts";
import { holds, namesRead } from "./conditions.ts";
import { generatorBrief } from "./generators.ts";
import type { Graph, GraphNode } from "./graph.ts";

export type Outcome = "completed" | "failed" | "skipped";

const MAX_SHOWN = 30_000;

/** A saved workflow's instances are its own, so a second run doesn't inherit the first one's conversations. */
function handleOf({ session, run }: RunContext, { agent, instance }: GraphNode): string | undefined {
  if (!instance || run.facts.sharesNames) return instance;
  const taken = session.state.instances.get(instanceKey(agent, instance));
  const first = taken?.turns[0]?.task ?? taken?.open[0];
  return !taken || first?.parent === run ? instance : `${instance}-${run.id.slice(session.id.length + 1)}`;
}

function requestOf(context: RunContext, filling: Filling, node: GraphNode, granted?: Mode): WorkerRequest {
  const { agent, permissions, atMost, data } = node;
  const { prompt, readable } = renderTemplate(filling, node.template);
  let options = readable ? { ...node.options, readable } : node.options;
  if (node.generator) {
    const systemPrompt = [options?.systemPrompt, generatorBrief(context, node)].filter(Boolean).join("\n\n");
    options = { ...options, systemPrompt };
  }
  return {
    agent,
    instance: handleOf(context, node),
    permissions,
    atMost,
    granted,
    prompt: data ? `${prompt}\n\nInput:\n${JSON.stringify(renderData(filling, data), null, 2)}` : prompt,
    label: node.label ?? node.id,
    options,
  };
}

async function isWanted(filling: Filling, when: unknown): Promise<boolean> {
  try {
    return await holds(when, Object.fromEntries([...namesRead(when)].map((name) => [name, dataNamed(filling, name)])));
  } catch (error) {
    throw new Error(`Its \`when\` can't be decided: ${(error as Error).message}`);
  }
}

/** Throws unless the user agrees. Gives the mode that they granted, if any. */
async function passCheckpoint(context: RunContext, node: GraphNode, task: string): Promise<Mode | undefined> {
  const { session, run } = context;
  const key = `checkpoint:${run.attemptStart}:${node.id}`;
  // The offer is journaled, so that an answer means the same after a restart as when it was given.
  const {
    mode,
    offer,
    narrowedAt = 0,
  } = await context.call(key, () => {
    const mode = modeOf(run.facts, session.state.mode);
    const wanted = node.checkpoint?.mode ?? mode;
    // If the starter named a mode, no wider one is offered.
    return {
      mode,
      offer: !run.facts.cap && isWider(wanted, mode) ? wanted : undefined,
      narrowedAt: session.state.narrowedAt,
    };
  });
  const asked = node.checkpoint?.question ?? `Run the step "${node.id}" of "${run.facts.label}"?`;
  const more = task.length - MAX_SHOWN;
  const shown = more > 0 ? `${cut(task, MAX_SHOWN)}\n… and ${more} more characters` : task;
  const question = `${asked}${offer ? GRANTS[offer] : ""}\n${node.agent} will be given:\n${shown.replace(/^/gm, "> ")}`;
  const withoutGrant = `Run it in ${mode} mode`;
  const answer = await context.ask(key, question, CONFIRM_CHOICES.toSpliced(1, 0, ...(offer ? [withoutGrant] : [])));
  // Narrowing the session withdraws an offer that was made before.
  if (isYes(answer)) return narrowedAt === session.state.narrowedAt ? offer : undefined;
  if (answer === withoutGrant) return undefined;
  throw new Error(`The user did not confirm it: ${oneLine(answer, 500)}`);
}

export async function runNode(context: RunContext, { given }: Graph, planned: GraphNode): Promise<Outcome> {
  const { session, run } = context;
  // A checkpoint shows the user's changes, and a template that was replaced is not filled.
  const { prompt, agent = planned.agent } = run.nodes.get(planned.id)?.changes ?? {};
  const node = prompt ? { ...planned, agent, template: [prompt], data: undefined } : { ...planned, agent };
  const { id, workflow, permissions, atMost, data } = node;
  const filling = { session, run, given };
  const known = run.nodes.get(id);
  if (known?.mark) return known.mark.status;
  if (!known?.work && node.when !== undefined && !(await isWanted(filling, node.when))) {
    context.mark(id, "skipped", "Its `when` is false.");
    return "skipped";
  }
  const asks = !known?.work && node.checkpoint;
  const granted = asks ? await passCheckpoint(context, node, requestOf(context, filling, node).prompt) : undefined;
  const plan = () =>
    planWithin(context, workflow ?? "", {
      input: renderTemplate(filling, node.template).prompt || undefined,
      args: data && renderData(filling, data),
    });
  const work = await (workflow
    ? context.subRun(id, plan, { permissions, atMost, granted })
    : context.task(id, () => requestOf(context, filling, node, granted)));
  return work.status === "completed" ? "completed" : "failed";
}
