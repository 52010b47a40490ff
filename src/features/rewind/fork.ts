import { RookeryError } from "../../../protocol/errors.ts";
import type { ParsedParams, Result } from "../../../protocol/methods.ts";
import { inheritOptions } from "../../../protocol/task-options.ts";
import { usableAgent } from "../../core/session/services.ts";
import type { Session } from "../../core/session/session.ts";
import type { ForkOrigin } from "../../core/state/entries.ts";
import { type Point, presentOf, turnsUpTo } from "../../core/state/history.ts";
import { type Instance, instanceKey } from "../../core/state/state.ts";
import { checkStateful, freeHandle } from "../../core/task/start-task.ts";
import { instanceView } from "../../views/views.ts";
import { captureFiles, rootOf } from "../workspaces/checkpoint-store.ts";
import { carryOf } from "./carry.ts";
import { pointNamed } from "./checkpoints.ts";
import { workspaceOf } from "./rewind.ts";
import { hasFiles, pointsOf, wroteUnsaved } from "./spans.ts";

const SHARED = "Files have no checkpoints outside a git repository, so the fork works in the same directory.";
const UNDONE =
  "A rewind took some of its changes out of your checkout, and merging the fork will not bring them back. Rewind to this checkpoint to get them.";
const UNSAVED = "No checkpoint has the files as they were then, so the fork gets later changes too.";

/** Whether a turn may have changed files between a point and the next one that has any. */
function lacksFiles(session: Session, source: Instance, point: Point): boolean {
  const points = pointsOf(source);
  for (const each of points.slice(points.findIndex(({ id }) => id === point.id))) {
    if (hasFiles(each)) break;
    if (each.when === "before" && each.turn && wroteUnsaved(session, each.turn)) return true;
  }
  return false;
}

/**
 * A turn that wrote nothing has no files of its own, so the nearest that the instance has seen stand in. What the source
 * has changed in a worktree is nowhere else, so the fork takes that worktree's base too.
 */
async function originOf(session: Session, source: Instance, point: Point | undefined): Promise<ForkOrigin | undefined> {
  if (!rootOf(session.state.workdir)) return undefined;
  if (point?.problem) throw new RookeryError("invalid_params", `${point.id} has no files. ${point.problem}`);
  const points = pointsOf(source);
  const workspace = workspaceOf(session, source);
  const later = point && points.slice(points.findIndex(({ id }) => id === point.id)).find(hasFiles);
  const nearest = later ?? (workspace ? undefined : points.findLast(hasFiles));
  if (nearest)
    return {
      files: nearest.files,
      base: points.slice(0, points.indexOf(nearest) + 1).findLast(({ turn }) => turn)?.turn?.base,
    };
  if (workspace) return { files: await captureFiles(session, workspace), base: source.worktree?.base };
  return source.forkOrigin ?? { files: await captureFiles(session, session.state.workdir) };
}

export async function fork(
  session: Session,
  source: Instance,
  { into, at }: ParsedParams<"subagents.instance.fork">,
): Promise<Result<"subagents.instance.fork">> {
  const agent = usableAgent(session.setup, into.agent);
  checkStateful(agent);
  const point = at === undefined ? undefined : pointNamed(session, source, at);
  const origin = await originOf(session, source, point);
  const handle = into.handle ?? freeHandle(session, agent, session.newId("i"));
  const key = instanceKey(agent.name, handle);
  const { instances } = session.state;
  if (instances.has(key)) throw new RookeryError("config_validation_error", `${key} exists. Pick another handle.`);
  if (instances.get(source.key) !== source) throw new RookeryError("not_found", `${source.key} was forgotten.`);
  const { conversation, entry } = carryOf(session, point ?? presentOf(source), agent);
  const { cap, model, agentMode } = source;
  const kept = { ...inheritOptions(source.options, {}), pool: undefined, from: undefined };
  const settings =
    agent.name === source.agent
      ? { cap, forkOrigin: origin, model, agentMode, options: kept }
      : { cap, forkOrigin: origin, options: { ...kept, model: undefined, exactModel: undefined } };
  const forked = { agent: agent.name, handle, source: source.key, checkpoint: point?.id, settings };
  session.append({ type: "instance.forked", ...forked, ...entry });
  const instance = instanceView(session, instances.get(key) as Instance);
  if (!origin) return { instance, conversation, notices: [SHARED] };
  const notices = point && lacksFiles(session, source, point) ? [UNSAVED] : [];
  const live = turnsUpTo(source.head);
  const holdsUndone = turnsUpTo(point?.head)
    .keys()
    .some((turn) => turn.checkpoints && !live.has(turn));
  if (holdsUndone && !origin.base) notices.push(UNDONE);
  return { instance, conversation, notices };
}
