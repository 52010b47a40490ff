import type { Ref } from "../../../../records/journal.ts";
import { capsOver } from "../budgets.ts";
import type { TurnEnd } from "../entries.ts";
import { addSpent, inMainConversation, placeOf, type State, type TurnRecord } from "../state.ts";
import { carry, settleCarried } from "./inbox.ts";
import { type Folds, mustExist, talliesOf } from "./tree.ts";

export function endTurn(state: State, turn: TurnRecord, status: TurnEnd, at: number, workedMs = 0): void {
  turn.status = status;
  turn.endedAt = at;
  turn.end = placeOf(turn);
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
  const turn = mustExist(state.turns.get(turnId));
  turn.entries.push(ref);
  return turn;
}

export const turnFolds = {
  turn(state, entry, ref) {
    const task = mustExist(state.task(entry.task));
    const conversation = task.instance ?? task;
    const follows = conversation.head;
    const turn: TurnRecord = {
      id: entry.id,
      task,
      agent: task.facts.agent,
      follows,
      base: task.worktree?.base,
      prompt: task.prompt,
      safe: entry.safe,
      status: "running",
      startedAt: entry.at,
      entries: [ref],
      streamed: false,
      start: placeOf({ task, entries: [] }),
    };
    state.turns.set(turn.id, turn);
    if (follows?.turn && !follows.branch) follows.turn.continued = true;
    conversation.head = { turn };
    task.status = "running";
    if (!entry.safe && !entry.sandboxed) task.actedOutside = true;
    task.turns.push(turn);
    task.instance?.turns.push(turn);
    if (task.instance) task.instance.latest = task;
    if (inMainConversation(task)) state.conversation.push(turn);
    for (const id of entry.carries ?? []) carry(state, turn, id);
  },

  "turn.placed"(state, entry) {
    mustExist(state.turns.get(entry.turn)).placed = entry.placed;
  },

  text(state, entry, ref) {
    shownIn(state, entry.turn, ref).streamed ||= !entry.thinking;
  },

  tool(state, entry, ref) {
    Object.assign(shownIn(state, entry.turn, ref), { step: entry.name, lastCall: entry.call });
  },

  "tool.ended"(state, entry, ref) {
    shownIn(state, entry.turn, ref).step = undefined;
  },

  effect(state, entry) {
    const record = mustExist(state.turns.get(entry.turn));
    record.effects ??= [];
    record.effects.push({ call: record.lastCall, sandboxed: entry.sandboxed });
    const { task, placed } = record;
    task.hadEffect = true;
    // A worker's files don't outlast its turn, so there is nothing to go on from.
    if (!entry.sandboxed || placed) task.actedOutside = true;
  },

  checkpoint(state, entry) {
    const turn = mustExist(state.turns.get(entry.turn));
    const place = entry.when === "before" ? turn.start : placeOf(turn);
    const { when, at, files, problem, remembered = place.remembered, shown = place.shown } = entry;
    turn.checkpoints ??= [];
    const id = `${turn.id}:${when === "step" ? turn.checkpoints.length : when}`;
    turn.checkpoints.push({ id, turn, when, at, files, problem, memory: place.memory, remembered, shown });
  },

  usage(state, entry) {
    const turn = mustExist(state.turns.get(entry.turn));
    turn.spent ??= {};
    for (const sum of [turn.spent, ...talliesOf(state, turn.task)]) addSpent(sum, entry);
    if (entry.unpriced) for (const { used } of capsOver(state, turn.task, "usd")) used.unpriced = entry.unpriced;
  },

  "model.call"(state, entry, ref) {
    if (entry.call.retracts) shownIn(state, entry.turn, ref);
  },

  carried(state, entry) {
    carry(state, mustExist(state.turns.get(entry.turn)), entry.item);
  },

  steer(state, entry, ref) {
    const turn = shownIn(state, entry.turn, ref);
    turn.task.steers ??= [];
    turn.task.steers.push({ id: entry.id, ref });
    if (entry.key) state.steerKeys.set(entry.key, { id: entry.id, turn });
  },

  receipt(state, entry, ref) {
    const { steers } = shownIn(state, entry.turn, ref).task;
    mustExist(steers?.findLast((steer) => steer.id === entry.steer)).receipt = entry.receipt;
  },

  "turn.ended"(state, entry, ref) {
    const turn = shownIn(state, entry.turn, ref);
    endTurn(state, turn, entry.status, entry.at, entry.workedMs);
    if (entry.status === "completed") turn.task.output = ref;
    turn.task.error = entry.error;
  },

  notice(state, { turn, run = "", retry }, ref) {
    if (turn) {
      const record = shownIn(state, turn, ref);
      if (retry) record.retries = (record.retries ?? 0) + 1;
    } else if (state.notices.has(run)) state.notices.get(run)?.push(ref);
    else state.notices.set(run, [ref]);
  },
} satisfies Folds;
