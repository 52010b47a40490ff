// What there is to review: each worktree, each task that changed the session's directory, and each run of those.
import { RookeryError } from "../../../protocol/errors.ts";
import { plural } from "../../../protocol/format/text.ts";
import type { Result } from "../../../protocol/methods.ts";
import { FeatureStore } from "../../core/session/feature-store.ts";
import type { Session } from "../../core/session/session.ts";
import type { Worktree } from "../../core/state/entries.ts";
import { lineage, type Task, type Work } from "../../core/state/state.ts";
import { findWork, worktreeView } from "../../views/reports.ts";
import { taskChange } from "./checkpoints.ts";
import { gitIn, resultOf } from "./worktrees.ts";

const MAX_LISTED_IN_PLACE = 200;

export interface Change {
  id: string;
  label: string;
  /** Oldest first. */
  tasks: Task[];
  /** A run, or else the task that answers for the change. */
  work: Work;
  tree?: Worktree;
  /** A run's are those of its nodes. */
  parts?: Change[];
  partOf?: string;
}

export interface Round {
  /** The change's trees when it was commented on. */
  from: string;
  to: string;
  key?: string;
  sent: (Result<"review.send">["sent"][number] & { part: string })[];
}

/** Each change's rounds of comments. */
export class Reviews extends FeatureStore<Round[], Round> {
  constructor(session: Session) {
    super(session, "review", (earlier = [], round) => [...earlier, round]);
  }
}

export function changedFiles({ turns, endedAt }: Task): boolean {
  const trees = new Set(turns.flatMap((turn) => turn.checkpoints?.flatMap(({ files }) => files?.tree ?? []) ?? []));
  return trees.size > (endedAt === undefined ? 0 : 1);
}

function changesOfTasks(session: Session): Change[] {
  const { state } = session;
  const sent = session.service(Reviews).all.flatMap((rounds) => rounds.flatMap((round) => round.sent));
  const answering = new Map(sent.map(({ task_id, part }) => [task_id, part]));
  const changes = new Map<string, Change>();
  for (const task of state.work.values()) {
    if (task.is !== "task") continue;
    const tree = task.worktree;
    const id = tree?.id ?? answering.get(task.id) ?? (changedFiles(task) ? task.id : undefined);
    if (!id) continue;
    const { label } = (state.task(tree?.startedBy ?? id) ?? task).facts;
    const change = changes.getOrInsert(id, { id, label, tasks: [], work: task, tree });
    change.tasks.push(task);
    const isHelper = tree && lineage(task.parent).some((above) => above.is === "task" && above.worktree === tree);
    if (!isHelper) change.work = task;
  }
  return [...changes.values()];
}

function runOf({ state }: Session, { id, tree }: Change): Work | undefined {
  const first = state.task(tree?.startedBy ?? id);
  if (first && tree) return resultOf(first);
  return first?.parent?.is === "run" ? first.parent : undefined;
}

function changesOf(session: Session): Change[] {
  const changes = changesOfTasks(session);
  const runs = [...Map.groupBy(changes, (change) => runOf(session, change))].flatMap(([run, all]): Change[] => {
    if (!run) return [];
    // As in a merge, the worktree of a node that failed is no part of its run's result.
    const isolated = all.filter(
      ({ id, tree }) => tree && session.state.task(tree.startedBy ?? id)?.status === "completed",
    );
    const parts = all.some(({ tree }) => tree) ? isolated : all;
    if (!parts.length) return [];
    for (const part of parts) part.partOf = run.id;
    const trees = parts.flatMap(({ tree }) => tree ?? []);
    const shown = trees.findLast(({ state }) => state === "open") ?? trees.at(-1);
    const files = [...new Set(trees.flatMap((tree) => tree.files))];
    const tree = shown && { ...shown, files, stat: `${plural(files.length, "file")} changed` };
    return [{ id: run.id, label: run.facts.label, tasks: parts.flatMap(({ tasks }) => tasks), work: run, tree, parts }];
  });
  return [...changes, ...runs].sort((a, b) => a.work.ref - b.work.ref);
}

export async function findChange(session: Session, name: string): Promise<Change> {
  const work = findWork(session, name);
  const found = changesOf(session).find(({ id, parts, tasks }) =>
    parts ? id === work.id : tasks.some((task) => task === work),
  );
  if (found) return found;
  // This says so if its files have no checkpoints, as outside git.
  if (work.is === "task") await taskChange(session, work);
  const reason = work.is === "task" ? "has changed no files" : "has no change as a whole. Name one of its tasks";
  throw new RookeryError("not_found", `${work.id} ${reason}.`);
}

/** The branches that the user has merged with git itself. */
async function mergedByHand(session: Session, changes: Change[]): Promise<Set<string>> {
  const repository = changes.findLast(({ tree }) => tree?.state === "open")?.tree?.repository;
  if (!repository) return new Set();
  const args = ["for-each-ref", "--merged=HEAD", "--format=%(refname:lstrip=2)", "refs/heads/rookery/"];
  // The list is still wanted when its repository has gone.
  return new Set(
    (
      await gitIn(session, repository)
        .run(...args)
        .catch(() => "")
    ).split("\n"),
  );
}

export async function listChanges(session: Session): Promise<Result<"review.list">["changes"]> {
  const all = changesOf(session);
  const merged = await mergedByHand(session, all);
  const tooOld = new Set(all.filter(({ tree }) => !tree).slice(0, -MAX_LISTED_IN_PLACE));
  return all
    .filter((change) => !tooOld.has(change))
    .map(({ id, label, tasks, work, tree, parts, partOf }) => {
      const busy = [work, ...tasks].some(({ endedAt }) => endedAt === undefined);
      const isMerged = !busy && !parts && tree?.state === "open" && tree.head !== tree.base && merged.has(tree.branch);
      return {
        id,
        task_id: work.id,
        work_ids: parts ? [id] : tasks.map((task) => task.id),
        part_of: partOf,
        label,
        status: work.status,
        busy,
        worktree: tree && worktreeView(isMerged ? { ...tree, state: "merged" } : tree),
      };
    });
}
