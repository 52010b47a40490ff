import { HANDOFF, HOST } from "../entries.ts";
import { emptyTally, instanceKey, openTree, type Task } from "../state.ts";
import { branch } from "./branches.ts";
import { addItem, emptyInbox, noteException } from "./inbox.ts";
import { ensureInstance } from "./instances.ts";
import { adopt, type Folds, finish, mustExist, talliesOf } from "./tree.ts";
import { endTurn } from "./turns.ts";

export const taskFolds = {
  task(state, { facts, at }, ref) {
    const isNew = facts.handle !== undefined && !state.instances.has(instanceKey(facts.agent, facts.handle));
    const instance = facts.handle === undefined ? undefined : ensureInstance(state, facts.agent, facts.handle, at);
    const task: Task = {
      is: "task",
      id: facts.id,
      facts,
      ref,
      status: "queued",
      parent: facts.parent === undefined ? undefined : state.work.get(facts.parent),
      sponsor: state.work.get(facts.sponsor ?? ""),
      children: undefined,
      createdAt: at,
      endedAt: undefined,
      end: undefined,
      error: undefined,
      cancelling: undefined,
      used: emptyTally(),
      instance,
      prompt: ref,
      turns: [],
      output: undefined,
      earlier: undefined,
      reruns: 0,
      hadEffect: false,
      actedOutside: false,
      verdicts: undefined,
      exceptions: 0,
      steers: undefined,
      started: undefined,
    };
    if (instance) {
      instance.open.push(task);
      instance.latest = task;
      instance.options = facts.options;
      instance.updatedAt = at;
      if (isNew && instance.key !== HOST) instance.cap = facts.cap;
      if (isNew && facts.kind === "chat" && facts.replyTo === HANDOFF) {
        addItem(state, { id: instance.key, address: HANDOFF, about: instance });
      }
    }
    // A campaign's wake-ups and a loop's (which have keys) have limits of their own.
    if (facts.kind === "wake") state.wakeUpsInARow += Number(facts.handle === HOST && !facts.key);
    else if (facts.kind === "chat" && facts.depth === 0) state.wakeUpsInARow = 0;
    else if (facts.kind !== "command") for (const tally of talliesOf(state, task)) tally.tasks++;
    return adopt(state, task, facts.agent);
  },

  "task.status"(state, entry, ref) {
    const task = mustExist(state.task(entry.task));
    task.status = entry.status;
    task.error = entry.error;
    if (entry.prompt !== undefined) task.prompt = ref;
    if (entry.rerun) task.reruns++;
    if (entry.adds && task.output !== undefined) task.earlier = [...(task.earlier ?? []), task.output];
    if (entry.status === "queued") state.stuck.delete(task);
    else state.stuck.add(task);
    if (entry.status === "exception") task.exceptions++;
    noteException(state, task);
    return task;
  },

  verdict(state, { task: id, verdict, missing, malformed, at }) {
    const task = mustExist(state.task(id));
    task.verdicts = [...(task.verdicts ?? []), { verdict, missing, malformed, at, turn: task.turns.length }];
  },

  "task.moved"(state, { task: id, agent, handle, cap, tools, options, carries, at }) {
    const task = mustExist(state.task(id));
    const former = task.instance;
    const { head = {} } = former ?? task;
    if (former) {
      former.open = former.open.filter((other) => other !== task);
      former.latest = former.open.at(-1) ?? former.turns.findLast((turn) => turn.task !== task)?.task;
      // An instance that holds a conversation can still be talked to.
      if (carries === undefined && !former.open.length) state.instances.delete(former.key);
    }
    task.facts = { ...task.facts, agent, handle, cap, tools, options };
    task.instance = handle === undefined ? undefined : ensureInstance(state, agent, handle, at);
    if (!task.instance) {
      if (carries !== undefined) task.head = { ...head, branch: "briefed" };
      return task;
    }
    const worktree = task.worktree ?? former?.worktree;
    Object.assign(task.instance, {
      open: [task],
      latest: task,
      cap,
      options,
      worktree,
      forkOrigin: former?.forkOrigin,
    });
    if (carries === undefined) return task;
    const memory = former?.memory ?? [];
    task.instance.turns = [...task.turns];
    branch(task.instance, { memory, remembered: memory.length, head }, carries);
    return task;
  },

  worktree(state, entry) {
    const task = mustExist(state.task(entry.task));
    // All its tasks share one object, that of the first.
    task.worktree = Object.assign(state.task(entry.tree.id)?.worktree ?? {}, entry.tree);
    if (task.instance) task.instance.worktree = task.worktree;
    if (task.instance && entry.tree.state === "merged") task.instance.forkOrigin = undefined;
  },

  "task.ended"(state, entry, ref) {
    const task = mustExist(state.task(entry.task));
    const last = task.turns.at(-1);
    if (last?.status === "running") endTurn(state, last, entry.status, entry.at);
    // If damage took the entry with its output, an empty text must not pass for one.
    const lost = entry.status === "completed" && task.output === undefined;
    task.status = lost ? "failed" : entry.status;
    if (task.instance) task.instance.open = task.instance.open.filter((other) => other !== task);
    emptyInbox(state, task.id);
    noteException(state, task);
    return finish(
      state,
      task,
      lost ? { at: entry.at, error: "Its output was lost to damage in the journal." } : entry,
      ref,
    );
  },

  cancel(state, entry) {
    const root = mustExist(state.work.get(entry.work));
    for (const work of openTree(root)) {
      work.cancelling ??= { reason: entry.reason, abandon: work === root && entry.abandon };
    }
    return root;
  },
} satisfies Folds;
