import { hash } from "node:crypto";
import { RookeryError } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import type { RewindPlan } from "../../../protocol/methods/rewind.ts";
import type { ParsedParams } from "../../../protocol/methods.ts";
import { cancelAll } from "../../core/session/cancel.ts";
import { findAgent } from "../../core/session/services.ts";
import type { Session } from "../../core/session/session.ts";
import { type Point, pointsIn, turnsUpTo } from "../../core/state/history.ts";
import type { Instance, TurnRecord } from "../../core/state/state.ts";
import { conversationOf } from "../../core/turn/instance-context.ts";
import { ABSENT_MODE, readable } from "../../lib/git.ts";
import { captureFiles, rootOf } from "../workspaces/checkpoint-store.ts";
import { listed, withRepoLock } from "../workspaces/git.ts";
import { gitIn, recordChange } from "../workspaces/worktrees.ts";
import { carryOf } from "./carry.ts";
import { nameOf, pointNamed, summaryOf } from "./checkpoints.ts";
import { CHANGED_SINCE, type FilePlan, planFiles } from "./plan.ts";
import { callsIn, commandOf, fileEditedBy, gistOf, wroteUnsaved } from "./spans.ts";
import { clearWay, settle, stage } from "./swap.ts";

type Request = ParsedParams<"subagents.instance.rewind">;

/** The rewinds under way. A turn that is sent meanwhile waits for its instance's. */
export const rewinding = new WeakMap<Instance, Promise<void>>();

/** The directory that an instance's files are in now, unless its worktree is gone. */
export function workspaceOf({ state }: Session, { worktree, forkOrigin }: Instance): string | undefined {
  if (!worktree) return forkOrigin ? undefined : state.workdir;
  return worktree.state === "open" && rootOf(worktree.path) ? worktree.path : undefined;
}

function beforeLastTurn(instance: Instance): Point {
  const turn = instance.head?.turn;
  if (turn && instance.turns.includes(turn)) return pointsIn(turn)[0] as Point;
  throw new RookeryError("invalid_params", `${nameOf(instance.key)} has no turn of its own to take back.`);
}

/** The turns that the conversation loses, in whole or in part, each with the point in it from which it does. */
function undoneBy(instance: Instance, target: Point): [TurnRecord, Point | undefined][] {
  const staying = turnsUpTo(target.head);
  return [...turnsUpTo(instance.head)]
    .filter(([turn, shown]) => (staying.get(turn) ?? -1) < shown)
    .map(([turn]) => [turn, turn === target.turn ? target : undefined]);
}

/** The unmerged forks that hold undone turns, and whose change is only what they add to the checkout. */
function forksOn({ state }: Session, source: Instance, undone: ReturnType<typeof undoneBy>): string[] {
  const forks = [...state.instances.values()].filter((each) => {
    const { forkOrigin, worktree, head } = each;
    if (each === source || !forkOrigin || forkOrigin.base || (worktree && worktree.state !== "open")) return false;
    const held = turnsUpTo(head);
    return undone.some(([turn]) => turn.checkpoints && held.has(turn));
  });
  return forks.map(({ key }) => key);
}

function limitsOf(session: Session, instance: Instance, undone: ReturnType<typeof undoneBy>): string[] {
  const outside = undone.flatMap(([turn, from]) =>
    callsIn(session, turn, from)
      .filter((call) => {
        if (fileEditedBy(session, turn, call)) return false;
        const effect = turn.effects?.find((each) => each.call === call.call);
        return effect ? !effect.sandboxed : !turn.safe && commandOf(call);
      })
      .map((call) => oneLine(commandOf(call) || gistOf(call))),
  );
  const points = undone.flatMap(([turn]) => turn.checkpoints ?? []);
  const omitted = new Set(points.flatMap(({ files }) => files?.omitted ?? []));
  const started = new Set(undone.flatMap(([{ task }]) => task.started?.map(({ id }) => id) ?? []));
  const unsaved = undone.flatMap(([turn]) => (wroteUnsaved(session, turn) ? turn.id : []));
  const forks = forksOn(session, instance, undone);
  const hadFiles = points.some(({ files }) => files);
  const isGone = hadFiles && !workspaceOf(session, instance);
  return [
    ...new Set(points.flatMap(({ problem }) => problem ?? [])),
    unsaved.length > 0 && `These turns took no checkpoints, so their file changes stay: ${listed(unsaved)}`,
    forks.length > 0 && `Merging these forks will not bring back the file changes that this undoes: ${listed(forks)}`,
    isGone && "Its worktree has been merged or removed, so no file goes back. A fork gets the files as they were.",
    hadFiles && "Files that git ignores, and git's own commits and index, stay as they are.",
    omitted.size > 0 && `These have no checkpoints: ${listed([...omitted])}`,
    outside.length > 0 &&
      `These ran outside the sandbox, and may have changed more than files here: ${listed(outside)}`,
    started.size > 0 && `The work that it started stays: ${listed([...started])}`,
  ].filter((text) => text !== false);
}

async function rewindIn(session: Session, instance: Instance, target: Point, request: Request, root?: string) {
  const { agent, handle, key } = instance;
  const git = root === undefined ? undefined : gitIn(session, root);
  const files = root === undefined ? undefined : await captureFiles(session, root);
  const plan: FilePlan = files ? await planFiles(session, instance, target, files) : { changes: [], kept: new Map() };
  const moves = git && (await clearWay(git, plan));
  const { changes, kept } = plan;
  const undone = undoneBy(instance, target);
  const { conversation, entry } = carryOf(session, target, findAgent(session.setup, agent));
  const digest = hash("sha256", JSON.stringify([target.id, instance.turns.length, changes])).slice(0, 12);
  const report = (undo?: string): RewindPlan => ({
    checkpoint: target.id,
    summary: summaryOf(session, target),
    turns_undone: undone.length,
    conversation,
    files: changes
      .filter(({ path }) => !kept.has(path))
      .map(({ path, new: { mode } }) => ({
        path: readable(path),
        change: mode === ABSENT_MODE ? "delete" : "restore",
      })),
    kept: [...kept].map(([path, reason]) => ({ path: readable(path), reason })),
    not_undone: limitsOf(session, instance, undone),
    plan: digest,
    undo,
  });
  if (request.dry_run) return report();
  if (request.plan !== undefined && request.plan !== digest)
    throw new RookeryError(
      "invalid_params",
      "The conversation or its files have changed since this was shown. Look again.",
    );

  const id = session.newId("w");
  try {
    await session.services.release(conversationOf(session, key));
    if (git && files && moves && changes.length)
      await stage(session, { id, instance: key }, git, { tree: files.tree, changes, moves });
    if (session.state.instances.get(key) !== instance) throw new RookeryError("not_found", `${key} was forgotten.`);
    session.append({ type: "instance.rewound", id, agent, handle, checkpoint: target.id, files, changes, ...entry });
    await session.journal.synced();
  } finally {
    if (root !== undefined && session.state.standing.has(id) && !session.closed)
      for (const path of settle(session, id, { root, instance: key })) kept.set(path, CHANGED_SINCE);
  }
  const { worktree, turns } = instance;
  const task = turns.at(-1)?.task;
  // Its summary is made again when its next task ends, and a merge reads the files themselves.
  if (changes.length && worktree && task) await recordChange(session, task, worktree).catch(session.background);
  return report(id);
}

export async function rewind(session: Session, instance: Instance, request: Request): Promise<RewindPlan> {
  const find = () => (request.to === undefined ? beforeLastTurn(instance) : pointNamed(session, instance, request.to));
  // A wrong name must not cost the work that is running.
  find();
  while (instance.open.length || rewinding.has(instance)) {
    if (rewinding.has(instance)) await rewinding.get(instance);
    else if (request.stop && !request.dry_run) await cancelAll(session, instance.open, "Its conversation was rewound.");
    else
      throw new RookeryError("turn_in_progress", `${nameOf(instance.key)} has work that has not ended. Stop it first.`);
  }
  const { promise, resolve } = Promise.withResolvers<void>();
  rewinding.set(instance, promise);
  try {
    const workspace = workspaceOf(session, instance);
    const root = workspace && rootOf(workspace);
    const run = () => rewindIn(session, instance, find(), request, root);
    return await (root ? withRepoLock(root, run) : run());
  } finally {
    rewinding.delete(instance);
    resolve();
  }
}
