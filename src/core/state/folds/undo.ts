import type { Undo } from "../entries.ts";
import { lineage, nodeStatus, type Run, type RunNode, type State } from "../state.ts";
import { mustExist } from "./tree.ts";

function remove(run: Run, id: string): void {
  if (!run.nodes.delete(id)) return;
  for (const above of lineage(run)) {
    if (above.is !== "run") break;
    above.size--;
  }
}

/** A prompt that the user gave was written for the node's old inputs, so only their choice of agent stays. */
function reset(node: RunNode): void {
  const agent = node.changes?.agent;
  Object.assign(node, { work: undefined, mark: undefined, firstStart: undefined, changes: agent && { agent } });
}

/** The work itself stays in the state, and in every sum of usage. Only the run lets go of it. */
export function undoIn(state: State, undo: Undo): Run {
  const run = mustExist(state.run(undo.run));
  const nodeOf = (id: string) => mustExist(run.nodes.get(id) ?? run.setAside?.get(id));
  for (const id of undo.reset ?? []) reset(nodeOf(id));
  for (const id of undo.removed ?? []) remove(run, id);
  for (const key of undo.values ?? []) run.values.delete(key);
  for (const id of undo.setAside ?? []) {
    const node = nodeOf(id);
    if (!node.work || nodeStatus(node) === "cancelled") Object.assign(node, { work: undefined, mark: undefined });
    run.setAside ??= new Map();
    run.setAside.set(id, node);
    remove(run, id);
  }
  if (undo.redo) {
    const node = nodeOf(undo.redo.node);
    const firstStart = node.firstStart ?? node.work?.ref;
    Object.assign(node, { work: undefined, mark: undefined, firstStart, changes: undo.redo.changes });
  }
  return run;
}
