import type { Ref } from "../../../../records/journal.ts";
import type { EntryOf, EntryType, NodePlan } from "../entries.ts";
import { payers, type Run, type RunNode, type State, type Tally, type Task, type Work } from "../state.ts";
import { deliverOutcome } from "./inbox.ts";

// biome-ignore lint/suspicious/noConfusingVoidType: most entries change no work's status, and return nothing
export type Fold<Type extends EntryType> = (state: State, entry: EntryOf<Type>, ref: Ref) => Work | undefined | void;
export type Folds = { [Type in EntryType]?: Fold<Type> };

/** An unknown id means that an earlier entry was damaged, so this entry counts as damaged too. */
export function mustExist<T>(found: T | undefined): T {
  if (found === undefined) throw new Error("The entry names something that the journal doesn't have.");
  return found;
}

export function talliesOf(state: State, task: Task): Tally[] {
  const tallies = payers(task).map((work) => work.used);
  tallies.push(state.used);
  if (task.instance) tallies.push(task.instance.used);
  return tallies;
}

export function addNode(state: State, run: Run, plan: NodePlan): RunNode {
  const node: RunNode = run.setAside?.get(plan.id) ?? { is: "node", plan, run, work: undefined, mark: undefined };
  run.setAside?.delete(plan.id);
  run.nodes.set(plan.id, node);
  for (let above: Work | undefined = run; above?.is === "run"; above = above.parent) above.size++;
  if (run.facts.sharesNames) state.names.set(plan.id.toLowerCase(), node);
  return node;
}

export function open(state: State, work: Work): void {
  state.open.add(work);
  if (!work.parent) return;
  work.parent.children ??= new Set();
  work.parent.children.add(work);
}

export function adopt(state: State, work: Work, agent: string): Work {
  const { parent, facts } = work;
  state.work.set(work.id, work);
  open(state, work);
  if (facts.key) state.keys.set(facts.key, work);
  work.cancelling = parent?.cancelling && { reason: parent.cancelling.reason };
  if (parent?.is === "run" && facts.node) {
    const node = parent.nodes.get(facts.node) ?? addNode(state, parent, { id: facts.node, agent, label: facts.label });
    node.work = work;
    return work;
  }
  if (parent?.is === "task") {
    parent.started ??= [];
    parent.started.push(work);
  }
  if (work.is === "task" && facts.node) state.names.set(facts.node.toLowerCase(), work);
  return work;
}

export function finish(state: State, work: Work, entry: { at: number; error?: string }, ref: Ref): Work {
  work.end = ref;
  work.endedAt = entry.at;
  work.error = entry.error;
  work.cancelling = undefined;
  state.open.delete(work);
  state.stuck.delete(work);
  work.parent?.children?.delete(work);
  deliverOutcome(state, work);
  return work;
}
