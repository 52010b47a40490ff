// An instance's checkpoints as people see and name them.
import type { Target } from "../../../protocol/common.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import type { CheckpointRow } from "../../../protocol/methods/rewind.ts";
import { redact } from "../../config/environment.ts";
import type { Session } from "../../core/session/session.ts";
import { HOST } from "../../core/state/entries.ts";
import { findPoint, type Point, turnsUpTo } from "../../core/state/history.ts";
import type { Instance } from "../../core/state/state.ts";
import { readable } from "../../lib/git.ts";
import { keyOf } from "../../views/reports.ts";
import { openFiles } from "../workspaces/checkpoint-store.ts";
import { gistOf, pointsOf, spansIn } from "./spans.ts";

const MAX_FILES = 200;
const MAX_CHOICES = 20;

export const nameOf = (key: string) => (key === HOST ? "host" : key);

export function findInstance(session: Session, target: Target): Instance {
  const { instances } = session.state;
  const key = keyOf(session, target);
  const instance = instances.get(key);
  if (instance) return instance;
  const hint = suggest(key, instances.keys().map(nameOf));
  throw new RookeryError("not_found", `There is no conversation "${oneLine(nameOf(key))}" in this session. ${hint}`);
}

/** An id may be typed without its session. */
export function pointNamed(session: Session, instance: Instance, id: string): Point {
  const point = findPoint(session.state, instance, id) ?? findPoint(session.state, instance, `${session.id}-${id}`);
  if (point) return point;
  const ids = pointsOf(instance).map((each) => each.id.slice(session.id.length + 1));
  const choices = `${ids.length > MAX_CHOICES ? "…, " : ""}${ids.slice(-MAX_CHOICES).join(", ")}`;
  const real = ids.length ? `It has: ${choices}.` : "It has none.";
  throw new RookeryError("not_found", `${nameOf(instance.key)} has no checkpoint "${oneLine(id)}". ${real}`);
}

export function summaryOf(session: Session, point: Point): string {
  const { turn, when, ref } = point;
  const brief = (text: string) => oneLine(redact(text, session.setup.secrets));
  if (!turn) {
    const { checkpoint } = session.read<"instance.rewound">(ref ?? 0);
    return `before the rewind to ${checkpoint.slice(session.id.length + 1)}`;
  }
  if (when === "before") return `before: ${brief(session.promptAt(turn.prompt))}`;
  const entries = turn.entries.slice(0, point.head.shown);
  const last = entries.findLast((each) => session.read(each).type === (when === "step" ? "tool" : "turn.ended"));
  const entry = last === undefined ? undefined : session.journal.read(last);
  if (entry?.type === "tool") return `after ${brief(gistOf(entry))}`;
  return entry?.type === "turn.ended" && entry.output ? `answered: ${brief(entry.output)}` : turn.status;
}

async function filesOf(session: Session, { turn, id }: Point): Promise<string[]> {
  const span = turn && spansIn(turn).find(({ to }) => to?.id === id);
  if (!span?.to || span.from.files.tree === span.to.files.tree) return [];
  const git = await openFiles(session, span.from.files, span.to.files);
  return (await git.changes(span.from.files.tree, span.to.files.tree)).map(({ path }) => readable(path));
}

export async function listCheckpoints(session: Session, instance: Instance, limit: number) {
  const points = pointsOf(instance);
  const live = turnsUpTo(instance.head);
  const checkpoints: CheckpointRow[] = [];
  for (const point of points.slice(-limit)) {
    const { id, when, at, agent, problem, head } = point;
    const files = await filesOf(session, point);
    const held = head.turn ? (live.get(head.turn) ?? -1) : Infinity;
    checkpoints.push({
      ...{ id, when, agent, problem },
      at_ms: at,
      summary: summaryOf(session, point),
      files: files.slice(0, MAX_FILES),
      file_count: files.length,
      undone: held < (head.shown ?? Infinity),
    });
  }
  return { checkpoints, total: points.length };
}
