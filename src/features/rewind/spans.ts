// The stretches of time in which an instance may have changed files, each between two trees.
import { relative, resolve } from "node:path";
import type { Session } from "../../core/session/session.ts";
import type { EntryOf, Files } from "../../core/state/entries.ts";
import { type Point, pointsIn, wasHeard } from "../../core/state/history.ts";
import type { Instance, TurnRecord } from "../../core/state/state.ts";
import type { RawPath } from "../../lib/git.ts";

export interface Span {
  from: Point & { files: Files };
  /** Unset if the turn is running, or was cut off before its last checkpoint. */
  to: (Point & { files: Files }) | undefined;
  turn: TurnRecord;
}

export const hasFiles = (point: Point): point is Point & { files: Files } => point.files !== undefined;

/** An instance's points, in the order in which they were reached. */
export function pointsOf({ turns, rewinds = [] }: Instance): Point[] {
  const groups = [
    ...turns.map((turn) => ({ ref: turn.entries[0] ?? 0, points: pointsIn(turn) })),
    ...rewinds.map((rewind) => ({ ref: rewind.ref, points: [rewind] })),
  ];
  return groups.sort((a, b) => a.ref - b.ref).flatMap(({ points }) => points);
}

export function spansIn(turn: TurnRecord): Span[] {
  const points = pointsIn(turn).filter(hasFiles);
  return points.flatMap((from, i) => (from.when === "after" ? [] : { from, to: points[i + 1], turn }));
}

const shownAt = (point: Point | undefined) => (point?.when === "before" ? 0 : point?.head.shown);

export function entriesIn(session: Session, turn: TurnRecord, from?: Point, to?: Point) {
  return turn.entries.slice(shownAt(from), shownAt(to)).map((ref) => session.journal.read(ref));
}

/** An outside agent may fill in a call after it has begun, so the last entry of each counts. */
export function callsIn(session: Session, turn: TurnRecord, from?: Point, to?: Point): EntryOf<"tool">[] {
  const calls = entriesIn(session, turn, from, to).filter((entry) => entry.type === "tool");
  return [...new Map(calls.map((call) => [call.call, call])).values()];
}

const argumentOf = ({ input }: EntryOf<"tool">, names: string[]): unknown =>
  names.map((name) => Object(input)[name]).find(Boolean);

export const commandOf = (call: EntryOf<"tool">) => [argumentOf(call, ["command", "cmd"]) ?? []].flat().join(" ");

export function gistOf(call: EntryOf<"tool">): string {
  const subject = commandOf(call) || argumentOf(call, ["path", "file_path", "filePath"]);
  return `${call.name}: ${typeof subject === "string" ? subject : JSON.stringify(call.input)}`;
}

/** The file that a call edits, if that is all it does. */
export function fileEditedBy(session: Session, { task }: TurnRecord, call: EntryOf<"tool">): string | undefined {
  const path = /edit|write|replace/i.test(call.name) && argumentOf(call, ["path", "file_path", "filePath"]);
  return typeof path === "string" ? resolve(task.worktree?.workdir ?? session.state.workdir, path) : undefined;
}

/** It may have changed files, and took no checkpoint, as turns did in earlier releases. */
export function wroteUnsaved(session: Session, turn: TurnRecord): boolean {
  if (turn.checkpoints) return false;
  if (!turn.safe) return wasHeard(turn);
  const allowed = new Set(turn.effects?.map(({ call }) => call));
  const writes = (call: EntryOf<"tool">) => commandOf(call) || fileEditedBy(session, turn, call);
  return allowed.size > 0 && callsIn(session, turn).some((call) => allowed.has(call.call) && writes(call));
}

export const rawPathIn = (root: string, path: string): RawPath => Buffer.from(relative(root, path)).toString("latin1");
