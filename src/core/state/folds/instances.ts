import { HANDOFF } from "../entries.ts";
import { emptyTally, type Instance, instanceKey, type State } from "../state.ts";
import { addItem, emptyInbox, removeItem } from "./inbox.ts";

import { type Folds, mustExist } from "./tree.ts";

export function ensureInstance(state: State, agent: string, handle: string, at: number): Instance {
  const key = instanceKey(agent, handle);
  let instance = state.instances.get(key);
  if (!instance) {
    instance = {
      key,
      agent,
      handle,
      createdAt: at,
      updatedAt: at,
      turns: [],
      memory: [],
      open: [],
      used: emptyTally(),
    };
    state.instances.set(key, instance);
  }
  // Only the main instance can change its agent, and one agent's notes mean nothing to another.
  if (instance.agent !== agent) Object.assign(instance, { agent, memory: [] });
  return instance;
}

export const instanceFolds = {
  instance(state, entry) {
    const instance = ensureInstance(state, entry.agent, entry.handle, entry.at);
    instance.cap = entry.cap;
    instance.options = entry.options ?? instance.options;
    addItem(state, { id: instance.key, address: HANDOFF, about: instance });
  },

  "instance.set"(state, entry) {
    const instance = mustExist(state.instances.get(instanceKey(entry.agent, entry.handle)));
    if (entry.agentMode !== undefined) instance.agentMode = entry.agentMode ?? undefined;
    if (entry.model === undefined) return;
    instance.model = entry.model ?? undefined;
    instance.options &&= { ...instance.options, model: undefined, exactModel: undefined };
  },

  "instance.forgot"(state, entry) {
    const key = instanceKey(entry.agent, entry.handle);
    state.instances.delete(key);
    removeItem(state, key);
    emptyInbox(state, key);
  },

  memory(state, entry, ref) {
    const instance = mustExist(state.instances.get(entry.instance));
    if (entry.replace) instance.memory = [];
    instance.memory.push(ref);
  },
} satisfies Folds;
