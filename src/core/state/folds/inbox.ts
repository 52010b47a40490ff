import { hasEnded } from "../../../../protocol/enums.ts";
import { HANDOFF } from "../entries.ts";
import { type InboxItem, type State, starterOf, type Task, type TurnRecord, type Work } from "../state.ts";

export function removeItem(state: State, id: string): void {
  const item = state.items.get(id);
  if (!item) return;
  state.items.delete(id);
  const inbox = state.inboxes.get(item.address);
  inbox?.delete(id);
  if (!inbox?.size) state.inboxes.delete(item.address);
}

export function addItem(state: State, item: InboxItem): void {
  removeItem(state, item.id);
  state.items.set(item.id, item);
  state.inboxes.getOrInsert(item.address, new Map()).set(item.id, item);
}

export function emptyInbox(state: State, address: string): void {
  for (const id of state.inboxes.get(address)?.keys() ?? []) removeItem(state, id);
}

export function deliver(state: State, to: string, item: Omit<InboxItem, "address">): void {
  const asker = state.task(to);
  const present = asker ? !hasEnded(asker) : state.instances.has(to);
  addItem(state, { ...item, address: present ? to : HANDOFF });
}

/** Ending and delivering are one entry, so no crash can fall between them. */
export function deliverOutcome(state: State, work: Work): void {
  const { replyTo } = work.facts;
  if (replyTo) deliver(state, replyTo, { id: work.id, about: work });
}

/** A model that has to decide on an exception is told of it for as long as it stands. */
export function noteException(state: State, task: Task): void {
  if (!task.exceptions) return;
  const starter = task.status === "exception" ? starterOf(task) : undefined;
  if (starter && starter !== HANDOFF) addItem(state, { id: task.id, address: starter, about: task });
  else removeItem(state, task.id);
}

export function carry(state: State, turn: TurnRecord, id: string): void {
  const item = state.items.get(id);
  if (!item) return;
  item.carrier = turn;
  turn.carried ??= [];
  turn.carried.push(item);
}

export function settleCarried(state: State, turn: TurnRecord): void {
  for (const item of turn.carried ?? []) {
    if (state.items.get(item.id) !== item) continue;
    if (turn.status === "completed") removeItem(state, item.id);
    item.carrier = undefined;
    item.repeat = true;
  }
  turn.carried = undefined;
}
