import type { Ref } from "../../../../records/journal.ts";
import { HANDOFF } from "../entries.ts";
import { findPoint, type Point, presentOf } from "../history.ts";
import { type Instance, instanceKey } from "../state.ts";
import { addItem } from "./inbox.ts";
import { ensureInstance } from "./instances.ts";
import { type Folds, mustExist } from "./tree.ts";

type From = Pick<Point, "memory" | "remembered" | "head">;

/** Has an instance go on from a point. `note` is one more item for its memory. */
export function branch(instance: Instance, from: From, carries: boolean, note?: Ref): void {
  const carried = carries && from.head.branch !== "briefed";
  instance.memory = carried ? from.memory.slice(0, from.remembered) : [];
  if (carried && note !== undefined) instance.memory.push(note);
  instance.head = { ...from.head, branch: carried ? "carried" : "briefed" };
  instance.branched = true;
}

export const branchFolds = {
  "instance.rewound"(state, { id, at, agent, handle, checkpoint, carries, item, files }, ref) {
    const instance = mustExist(state.instances.get(instanceKey(agent, handle)));
    const point = mustExist(findPoint(state, instance, checkpoint));
    instance.rewinds ??= [];
    instance.rewinds.push({ ...presentOf(instance), id, when: "rewind", at, ref, files });
    instance.updatedAt = at;
    branch(instance, point, carries, item === undefined ? undefined : ref);
  },

  "instance.forked"(state, { at, agent, handle, source: key, checkpoint, carries, item, settings }, ref) {
    const source = mustExist(state.instances.get(key));
    const point = checkpoint === undefined ? presentOf(source) : mustExist(findPoint(state, source, checkpoint));
    const instance = Object.assign(ensureInstance(state, agent, handle, at), settings);
    branch(instance, point, carries, item === undefined ? undefined : ref);
    addItem(state, { id: instance.key, address: HANDOFF, about: instance });
  },
} satisfies Folds;
