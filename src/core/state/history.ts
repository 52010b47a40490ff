// A conversation's turns form a tree: a rewind or a fork starts a branch, and no turn is ever removed.
import type { Ref } from "../../../records/journal.ts";
import type { Files } from "./entries.ts";
import type { Head, Instance, Place, State, Task, TurnRecord } from "./state.ts";

/** A place to go back to: a conversation as it stood at some time. */
export interface Point extends Pick<Place, "memory" | "remembered"> {
  id: string;
  when: "before" | "step" | "after" | "rewind";
  at: number;
  head: Head;
  /** The agent that `memory` is from. */
  agent: string;
  /** Unset for the point before a rewind. */
  turn?: TurnRecord;
  files?: Files;
  problem?: string;
  /** For the point before a rewind: its entry. */
  ref?: Ref;
}

/** From a head back to the conversation's start. */
export function* lineOf(head: Head | undefined): Generator<Head> {
  for (let each = head; each; each = each.turn?.follows) yield each;
}

/** The turns that a conversation holds, oldest first, each with how many of its entries. */
export function turnsUpTo(head: Head | undefined): Map<TurnRecord, number> {
  const line = [...lineOf(head)].reverse();
  return new Map(line.flatMap(({ turn, shown = Infinity }) => (turn ? [[turn, shown] as const] : [])));
}

/** Its agent has answered something, and so has heard what it was told. */
export const wasHeard = (turn: TurnRecord | undefined) =>
  Boolean(turn && (turn.status === "completed" || turn.streamed || turn.lastCall !== undefined));

/** Whether the agent that goes on from here knows nothing of the turns before. */
export function needsBrief(head: Head | undefined): boolean {
  for (const { turn, branch } of lineOf(head)) {
    if (branch === "briefed") return turn !== undefined;
    if (wasHeard(turn)) return false;
  }
  return false;
}

/** Whether the conversation that this one branched from still ends where it did then. */
export function branchesFromEnd(head: Head | undefined): boolean {
  const { turn, shown } = lineOf(head).find(({ branch }) => branch) ?? {};
  return turn?.status === "completed" && shown === undefined && !turn.continued;
}

/** Every turn has a point before it, and one after it once it has ended. */
export function pointsIn(turn: TurnRecord): Point[] {
  const { id, agent, checkpoints = [], end, follows = {} } = turn;
  const edge = (when: "before" | "after", place: Place, at: number, head: Head): Point => ({
    ...{ id: `${id}:${when}`, when, at, head, agent, turn },
    ...checkpoints.find((checkpoint) => checkpoint.when === when),
    memory: place.memory,
    remembered: place.remembered,
  });
  const steps = checkpoints.filter(({ when }) => when === "step");
  return [
    edge("before", turn.start, turn.startedAt, follows),
    ...steps.map((step) => ({ ...step, agent, head: { turn, shown: step.shown } })),
    ...(end ? [edge("after", end, turn.endedAt ?? 0, { turn })] : []),
  ];
}

export function presentOf({ memory, head = {}, agent }: Instance) {
  const shown = head.turn?.status === "running" ? head.turn.entries.length : head.shown;
  return { memory, remembered: memory.length, agent, head: { ...head, shown } };
}

export function findPoint(state: State, instance: Instance, id: string): Point | undefined {
  const turn = state.turns.get(id.slice(0, id.lastIndexOf(":")));
  const points = turn && instance.turns.includes(turn) ? pointsIn(turn) : instance.rewinds;
  return points?.find((point) => point.id === id);
}

/** The agents that had a task before its present one, in order. */
export function formerAgents({ turns, facts }: Task): string[] | undefined {
  const all = [...turns.map(({ agent }) => agent), facts.agent];
  const former = all.filter((agent, i) => i < turns.length && agent !== all[i + 1]);
  return former.length ? former : undefined;
}
