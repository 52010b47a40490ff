import { hasEnded } from "../../protocol/words.ts";
import type { Ref } from "../../records/journal.ts";
import {
  type Entry,
  type EntryOf,
  type EntryType,
  HANDOFF,
  HOST,
  type NodePlan,
  type Spent,
  type TurnEnd,
} from "./entries.ts";
import {
  addItem,
  carry,
  deliver,
  deliverOutcome,
  emptyInbox,
  noteException,
  removeItem,
  settleCarried,
} from "./fold-inbox.ts";
import { standingPermit } from "./permissions.ts";
import {
  emptyTally,
  type Instance,
  inMainConversation,
  instanceKey,
  nodeStatus,
  openTree,
  payers,
  type Run,
  type RunNode,
  type State,
  type Tally,
  type Task,
  type TurnRecord,
  type Work,
} from "./state.ts";

/** An entry that names something unknown lost its forerunner to damage, and counts as damaged too. */
function known<T>(found: T | undefined): T {
  if (found === undefined) throw new Error("The entry names something that the journal doesn't have.");
  return found;
}

function ensureInstance(state: State, agent: string, handle: string, at: number): Instance {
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
  // Only the host can change its agent, and one agent's notes mean nothing to another.
  if (instance.agent !== agent) Object.assign(instance, { agent, memory: [] });
  return instance;
}

function talliesOf(state: State, task: Task): Tally[] {
  const tallies = payers(task).map((work) => work.used);
  tallies.push(state.used);
  if (task.instance) tallies.push(task.instance.used);
  return tallies;
}

function addSpent(sum: Spent, more: Spent): void {
  for (const unit of ["input", "output", "usd"] as const) {
    const amount = more[unit];
    if (amount !== undefined) sum[unit] = (sum[unit] ?? 0) + amount;
  }
}

function addNode(state: State, run: Run, plan: NodePlan): RunNode {
  const node: RunNode = { is: "node", plan, run, work: undefined, mark: undefined };
  run.nodes.set(plan.id, node);
  for (let above: Work | undefined = run; above?.is === "run"; above = above.parent) above.size++;
  if (run.facts.sharesNames) state.names.set(plan.id.toLowerCase(), node);
  return node;
}

function open(state: State, work: Work): void {
  state.open.add(work);
  if (!work.parent) return;
  work.parent.children ??= new Set();
  work.parent.children.add(work);
}

function adopt(state: State, work: Work, agent: string): Work {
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

function finish(state: State, work: Work, entry: { at: number; error?: string }, ref: Ref): Work {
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

function endTurn(state: State, turn: TurnRecord, status: TurnEnd, at: number, workedMs = 0): void {
  turn.status = status;
  turn.endedAt = at;
  turn.step = undefined;
  settleCarried(state, turn);
  if (turn.task.instance) turn.task.instance.updatedAt = at;
  if (turn.task.facts.kind === "command") return;
  for (const tally of talliesOf(state, turn.task)) {
    tally.ms += workedMs;
    if (!turn.spent) tally.unmetered++;
  }
}

function shownIn(state: State, turnId: string, ref: Ref): TurnRecord {
  const turn = known(state.turns.get(turnId));
  turn.entries.push(ref);
  return turn;
}

// biome-ignore lint/suspicious/noConfusingVoidType: most entries change no work's status, and return nothing
type Fold<Type extends EntryType> = (state: State, entry: EntryOf<Type>, ref: Ref) => Work | undefined | void;

const folds: { [Type in EntryType]: Fold<Type> } = {
  session(state, entry) {
    state.workdir = entry.workdir ?? state.workdir;
    state.title = entry.title ?? state.title;
    state.mode = entry.mode ?? state.mode;
    state.budget = entry.budget ?? state.budget;
    state.accounts = entry.accounts ?? state.accounts;
    if (entry.tier !== undefined) state.tier = entry.tier ?? undefined;
  },

  instance(state, entry) {
    const instance = ensureInstance(state, entry.agent, entry.handle, entry.at);
    instance.cap = entry.cap;
    addItem(state, { id: instance.key, address: HANDOFF, about: instance });
  },

  "instance.set"(state, entry) {
    const instance = known(state.instances.get(instanceKey(entry.agent, entry.handle)));
    if (entry.agentMode !== undefined) instance.agentMode = entry.agentMode ?? undefined;
    if (entry.model !== undefined) instance.model = entry.model ?? undefined;
  },

  "instance.forgot"(state, entry) {
    const key = instanceKey(entry.agent, entry.handle);
    state.instances.delete(key);
    removeItem(state, key);
    emptyInbox(state, key);
  },

  memory(state, entry, ref) {
    const instance = known(state.instances.get(entry.instance));
    if (entry.replace) instance.memory = [];
    instance.memory.push(ref);
  },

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
      verdicts: undefined,
      exceptions: 0,
      steers: undefined,
      started: undefined,
    };
    if (instance) {
      instance.open.push(task);
      instance.latest = task;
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
    const task = known(state.task(entry.task));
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
    const task = known(state.task(id));
    task.verdicts = [...(task.verdicts ?? []), { verdict, missing, malformed, at, turn: task.turns.length }];
  },

  "task.moved"(state, { task: id, agent, handle, at }) {
    const task = known(state.task(id));
    if (task.instance) state.instances.delete(task.instance.key);
    // The model was one of the other agent's.
    task.facts = { ...task.facts, agent, handle, options: { ...task.facts.options, model: undefined } };
    task.instance = handle === undefined ? undefined : ensureInstance(state, agent, handle, at);
    if (task.instance) Object.assign(task.instance, { open: [task], latest: task, cap: task.facts.cap });
    if (task.instance && task.worktree) task.instance.worktree = task.worktree;
    return task;
  },

  worktree(state, entry) {
    const task = known(state.task(entry.task));
    // All its tasks share one object, that of the first.
    task.worktree = Object.assign(state.task(entry.tree.id)?.worktree ?? {}, entry.tree);
    if (task.instance) task.instance.worktree = task.worktree;
  },

  "task.ended"(state, entry, ref) {
    const task = known(state.task(entry.task));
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
    const root = known(state.work.get(entry.work));
    for (const work of openTree(root)) {
      work.cancelling ??= { reason: entry.reason, abandon: work === root && entry.abandon };
    }
    return root;
  },

  turn(state, entry, ref) {
    const task = known(state.task(entry.task));
    const turn: TurnRecord = {
      id: entry.id,
      task,
      prompt: task.prompt,
      safe: entry.safe,
      status: "running",
      startedAt: entry.at,
      entries: [ref],
      streamed: false,
    };
    state.turns.set(turn.id, turn);
    task.status = "running";
    task.turns.push(turn);
    task.instance?.turns.push(turn);
    if (task.instance) task.instance.latest = task;
    if (inMainConversation(task)) state.conversation.push(turn);
    for (const id of entry.carries ?? []) carry(state, turn, id);
  },

  "turn.placed"(state, entry) {
    known(state.turns.get(entry.turn)).placed = entry.placed;
  },

  text(state, entry, ref) {
    shownIn(state, entry.turn, ref).streamed ||= !entry.thinking;
  },

  tool(state, entry, ref) {
    shownIn(state, entry.turn, ref).step = entry.name;
  },

  "tool.ended"(state, entry, ref) {
    shownIn(state, entry.turn, ref).step = undefined;
  },

  effect(state, entry) {
    known(state.turns.get(entry.turn)).task.hadEffect = true;
  },

  usage(state, entry) {
    const turn = known(state.turns.get(entry.turn));
    turn.spent ??= {};
    for (const sum of [turn.spent, ...talliesOf(state, turn.task)]) addSpent(sum, entry);
  },

  "model.call"() {},

  carried(state, entry) {
    carry(state, known(state.turns.get(entry.turn)), entry.item);
  },

  steer(state, entry, ref) {
    const turn = shownIn(state, entry.turn, ref);
    turn.task.steers ??= [];
    turn.task.steers.push({ id: entry.id, ref });
    if (entry.key) state.steerKeys.set(entry.key, { id: entry.id, turn });
  },

  receipt(state, entry, ref) {
    const { steers } = shownIn(state, entry.turn, ref).task;
    known(steers?.findLast((steer) => steer.id === entry.steer)).receipt = entry.receipt;
  },

  "turn.ended"(state, entry, ref) {
    const turn = shownIn(state, entry.turn, ref);
    endTurn(state, turn, entry.status, entry.at, entry.workedMs);
    if (entry.status === "completed") turn.task.output = ref;
    turn.task.error = entry.error;
  },

  notice(state, entry, ref) {
    if (entry.turn) shownIn(state, entry.turn, ref);
  },

  question(state, { facts }) {
    state.questions.set(facts.id, facts);
    return state.work.get(facts.work);
  },

  answer(state, entry, ref) {
    const question = known(state.questions.get(entry.question));
    state.questions.delete(question.id);
    if (question.key && !entry.expired) state.answers.set(question.key, ref);
    if (question.action && entry.choice === "allow_session") state.allowed.add(standingPermit(question.action));
    return state.work.get(question.work);
  },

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
    const run = known(state.run(entry.run));
    run.status = entry.status;
    run.confirmed ||= entry.status === "running";
    if (entry.status === "interrupted") state.stuck.add(run);
    else state.stuck.delete(run);
    if (!entry.again) return run;
    Object.assign(run, { endedAt: undefined, end: undefined, error: undefined, attemptStart: ref });
    if (run.parent && hasEnded(run.parent)) run.parent = undefined;
    open(state, run);
    removeItem(state, run.id);
    for (const node of run.nodes.values()) {
      // A sub-run stays, so that it too does only what is unfinished.
      if (node.work?.is === "task" && nodeStatus(node) !== "completed") node.work = undefined;
      if (node.mark?.status !== "completed") node.mark = undefined;
    }
    return run;
  },

  "run.nodes"(state, entry) {
    const run = known(state.run(entry.run));
    for (const plan of entry.nodes) addNode(state, run, plan);
  },

  "run.value"(state, entry, ref) {
    known(state.run(entry.run)).values.set(entry.key, ref);
  },

  "run.note"(state, { run: id, note }, ref) {
    const run = known(state.run(id));
    if (note.kind === "caveat") run.caveat = note.text;
    else if (note.kind === "agents") for (const { title } of note.phases) run.phases.add(title);
    else run.notes.push(ref);
    if (note.kind !== "phase") return;
    run.phase = note.title;
    run.phases.add(note.title);
  },

  "run.node"(state, entry) {
    known(state.run(entry.run)?.nodes.get(entry.node)).mark = { status: entry.status, error: entry.error };
  },

  "run.ended"(state, entry, ref) {
    const run = known(state.run(entry.run));
    run.status = entry.status;
    return finish(state, run, entry, ref);
  },

  feature(state, { feature, id, standing, message, seq, at }, ref) {
    if (!state.features.get(feature)?.push(ref)) state.features.set(feature, [ref]);
    if (standing) state.standing.add(id);
    else if (standing === false) state.standing.delete(id);
    if (!message) return undefined;
    const sponsor = state.work.get(message.sponsor ?? "");
    deliver(state, message.to, { id: `${id}.${seq}`, about: { is: "letter", sponsor, ref, createdAt: at } });
    // A task that waits for its children must look at its inbox.
    return state.task(message.to);
  },
};

/** Applies one entry. Returns the work whose standing it changed, if any. */
export function fold(state: State, entry: Entry, ref: Ref): Work | undefined {
  const changed = (folds[entry.type] as Fold<EntryType>)(state, entry, ref) ?? undefined;
  state.createdAt ||= entry.at;
  state.updatedAt = entry.at;
  return changed;
}
