import { hasEnded } from "../../../../protocol/enums.ts";
import { emptyTally, nodeStatus, type Run } from "../state.ts";
import { removeItem } from "./inbox.ts";

import { addNode, adopt, type Folds, finish, mustExist, open } from "./tree.ts";
import { undoIn } from "./undo.ts";

export const runFolds = {
  run(state, { facts, nodes, at }, ref) {
    const run: Run = {
      is: "run",
      id: facts.id,
      facts,
      ref,
      status: facts.confirm ? "queued" : "running",
      parent: facts.parent === undefined ? undefined : state.work.get(facts.parent),
      sponsor: state.work.get(facts.sponsor ?? ""),
      children: undefined,
      createdAt: at,
      endedAt: undefined,
      end: undefined,
      error: undefined,
      cancelling: undefined,
      used: emptyTally(),
      nodes: new Map(),
      size: 0,
      confirmed: !facts.confirm,
      attemptStart: ref,
      values: new Map(),
      notes: [],
      phases: new Set(),
    };
    for (const plan of nodes) addNode(state, run, plan);
    return adopt(state, run, facts.label);
  },

  "run.status"(state, entry, ref) {
    const run = mustExist(state.run(entry.run));
    run.status = entry.status;
    run.confirmed ||= entry.status === "running";
    if (entry.status === "interrupted") state.stuck.add(run);
    else state.stuck.delete(run);
    if (entry.budget) run.facts = { ...run.facts, budget: entry.budget };
    if (!entry.again) return run;
    for (const undo of entry.undo ?? []) undoIn(state, undo).outdated = true;
    Object.assign(run, { redoing: run.outdated, outdated: undefined, caveat: undefined });
    Object.assign(run, { endedAt: undefined, end: undefined, error: undefined, attemptStart: ref });
    // It goes on by itself, and what it uses still counts for the run that it was part of.
    if (run.parent && hasEnded(run.parent)) [run.sponsor, run.parent] = [run.parent, undefined];
    open(state, run);
    removeItem(state, run.id);
    for (const node of run.nodes.values()) {
      if (node.work?.is === "run" && !node.work.parent) {
        [node.work.sponsor, node.work.parent] = [undefined, run];
        if (!hasEnded(node.work)) open(state, node.work);
      }
      if (run.redoing && node.work?.is === "task" && nodeStatus(node) === "failed") continue;
      // A sub-run stays, so that it too does only what is unfinished.
      if (node.work?.is === "task" && nodeStatus(node) !== "completed") node.work = undefined;
      if (node.mark?.status !== "completed") node.mark = undefined;
    }
    return run;
  },

  "run.undone"(state, entry) {
    undoIn(state, entry);
  },

  "run.nodes"(state, entry) {
    const run = mustExist(state.run(entry.run));
    for (const plan of entry.nodes) addNode(state, run, plan);
  },

  "run.value"(state, entry, ref) {
    mustExist(state.run(entry.run)).values.set(entry.key, ref);
  },

  "run.note"(state, { run: id, note }, ref) {
    const run = mustExist(state.run(id));
    if (note.kind === "caveat") run.caveat = note.text;
    else if (note.kind === "agents") for (const { title } of note.phases) run.phases.add(title);
    else run.notes.push(ref);
    if (note.kind !== "phase") return;
    run.phase = note.title;
    run.phases.add(note.title);
  },

  "run.node"(state, entry) {
    mustExist(state.run(entry.run)?.nodes.get(entry.node)).mark = { status: entry.status, error: entry.error };
  },

  "run.ended"(state, entry, ref) {
    const run = mustExist(state.run(entry.run));
    run.status = entry.status;
    return finish(state, run, entry, ref);
  },
} satisfies Folds;
