// Works out what must be undone so that one node of an ended run is done again.
import { hasEnded } from "../../protocol/enums.ts";
import { RookeryError } from "../../protocol/errors.ts";
import { usableAgent } from "../core/session/services.ts";
import type { Session } from "../core/session/session.ts";
import type { NodeChanges, NodePlan, Undo } from "../core/state/entries.ts";
import { modeOf } from "../core/state/modes.ts";
import { nodeStatus, type Run, type RunNode } from "../core/state/state.ts";
import { checkMessageSize } from "../core/task/start-task.ts";
import { checkConfinement } from "../core/turn/caller.ts";
import { askForJson } from "../lib/json-output.ts";
import { GENERATED } from "./drivers/graph/graph.ts";

/** What followed from a node. With `whole`, the node itself is done again, and not just something inside it. */
type Dependents = (session: Session, node: RunNode, whole: boolean) => Omit<Undo, "run">;

const refuse = (cause: string) => new RookeryError("invalid_params", cause);

const inGraph: Dependents = (session, { run, plan }) => {
  const next = new Map<string, string[]>();
  for (const { plan: each } of run.nodes.values())
    for (const id of each.dependsOn ?? []) next.getOrInsert(id, []).push(each.id);
  const batches = new Map<string, NodePlan[]>();
  const makerOf = new Map<string, string>();
  for (const id of run.nodes.keys()) {
    const ref = run.values.get(GENERATED + id);
    if (ref === undefined) continue;
    batches.set(id, session.read<"run.value">(ref).value as NodePlan[]);
    for (const made of batches.get(id) ?? []) makerOf.set(made.id, id);
  }
  const undone = new Set([plan.id]);
  const removed: string[] = [];
  for (const id of undone) {
    for (const dependent of next.get(id) ?? []) undone.add(dependent);
    for (const made of batches.get(id) ?? []) {
      removed.push(made.id);
      // Another generator's steps may need one that is going away.
      for (const dependent of next.get(made.id) ?? []) undone.add(makerOf.get(dependent) ?? dependent);
    }
  }
  const values = [...undone].filter((id) => batches.has(id)).map((id) => GENERATED + id);
  undone.delete(plan.id);
  return { reset: [...undone], removed, values };
};

/** Each step of a flow follows from all before it, but an iterator's items don't follow from each other. */
const inFlow: Dependents = (_session, { run, plan }, whole) => {
  const positionOf = (id: string) => run.nodes.get(id)?.work?.ref ?? run.values.get(id) ?? Infinity;
  const ids = [...run.nodes.keys()];
  const own = ids.filter((id) => id === plan.id || id.startsWith(`${plan.id}#item`));
  const from = own.reduce((first, id) => Math.min(first, positionOf(id)), Infinity);
  const items = /^.*#item(?=\d+$)/.exec(plan.id)?.[0];
  const stays = (id: string) => (id === plan.id ? !whole : Boolean(items && id.startsWith(items) && !own.includes(id)));
  const later = ids.filter((id) => id !== plan.id && !stays(id) && positionOf(id) >= from);
  // Later visits and items are added again if they are reached.
  const removed = later.filter((id) => id.includes("#") && !plan.id.startsWith(`${id}#`));
  const values = [...run.values].filter(([key, ref]) => ref >= from && !stays(key)).map(([key]) => key);
  return { reset: later, removed, values };
};

/** Only running a script shows what depends on a worker, so all that started later is set aside until it is asked for. */
const inScript: Dependents = (_session, node) => {
  const end = node.work?.end ?? 0;
  const later = [...node.run.nodes.values()].filter((other) => other !== node && (other.work?.ref ?? Infinity) > end);
  return { setAside: later.map(({ plan }) => plan.id) };
};

const DEPENDENTS: Record<string, Dependents> = { graph: inGraph, flow: inFlow, script: inScript };

/** The node that a sub-workflow is the work of. */
function holderOf(run: Run): RunNode | undefined {
  const above = run.parent ?? run.sponsor;
  const node = above?.is === "run" ? above.nodes.get(run.facts.node ?? "") : undefined;
  return node?.work === run ? node : undefined;
}

function checkedChanges(session: Session, node: RunNode, { prompt, agent }: NodeChanges): NodeChanges {
  const { plan, work, run } = node;
  const changes = { ...node.changes };
  if (prompt === undefined && agent === undefined) return changes;
  const isCall = !work && ["workflow", "function", "iterator"].includes(plan.agent);
  if (work?.is === "run" || isCall) throw refuse(`No agent does "${plan.id}", so it takes no prompt or agent.`);
  if (agent !== undefined) {
    const chosen = usableAgent(session.setup, agent);
    checkConfinement(chosen, modeOf((work ?? run).facts, session.state.mode));
    changes.agent = chosen.name === plan.agent ? undefined : chosen.name;
  }
  if (prompt !== undefined) {
    checkMessageSize(session, prompt, "The prompt");
    const { schema, readable } = work?.facts.options ?? {};
    // An edited copy of the last prompt ends with what is added to every prompt that has a schema.
    const added = schema && `\n\n${askForJson(schema)}`;
    changes.prompt = added && prompt.endsWith(added) ? prompt.slice(0, -added.length) : prompt;
    changes.readable = readable;
  }
  return changes;
}

/** What to undo in the node's run and in each run around it, and the outermost of those. */
export function planRedo(session: Session, target: RunNode, changes: NodeChanges): { root: Run; undo: Undo[] } {
  const undo: Undo[] = [];
  let root = target.run;
  for (let node: RunNode | undefined = target; node; node = holderOf(root)) {
    root = node.run;
    if (!hasEnded(root)) throw refuse(`Run ${root.id} is ${root.status}. Wait for its end, or stop it, and then redo.`);
    const dependents = DEPENDENTS[root.facts.driver];
    if (!dependents) throw refuse(`The nodes of a "${root.facts.driver}" run can't be done again.`);
    undo.push({ run: root.id, ...dependents(session, node, node === target) });
  }
  const { id } = target.plan;
  if (!target.work && !["completed", "failed"].includes(nodeStatus(target)))
    throw refuse(`"${id}" never ran. Redo a node that it depends on, or resume the run.`);
  if (target.work && !hasEnded(target.work)) throw refuse(`${target.work.id} is ${target.work.status}. Stop it first.`);
  Object.assign(undo[0] as Undo, { redo: { node: id, changes: checkedChanges(session, target, changes) } });
  return { root, undo };
}
