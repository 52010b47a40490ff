// Works out which files a rewind takes back: those that the instance changed, and that nobody has changed since.

import type { Session } from "../../core/session/session.ts";
import type { Files } from "../../core/state/entries.ts";
import type { Point } from "../../core/state/history.ts";
import { type Instance, speakerOf, type TurnRecord } from "../../core/state/state.ts";
import { realPath } from "../../lib/files.ts";
import { ABSENT_MODE, type Change, type Git, onDisk, type RawPath, readable, SUBMODULE_MODE } from "../../lib/git.ts";
import { openFiles } from "../workspaces/checkpoint-store.ts";
import { statOf } from "../workspaces/snapshot.ts";
import { ignoredIn, isIgnoreFile } from "./ignored.ts";
import { callsIn, entriesIn, fileEditedBy, hasFiles, pointsOf, rawPathIn, type Span, spansIn } from "./spans.ts";

export interface FilePlan {
  /** From the present to what is wanted. */
  changes: Change[];
  /** By path, why it is left alone. */
  kept: Map<RawPath, string>;
}

export const CHANGED_SINCE = "someone else has changed it since";

const isSame = (a: Change["old"], b: Change["old"]) => a.id === b.id && a.mode === b.mode;
const changedAt = (root: string, path: RawPath) => Number(statOf(onDisk(root, path))?.ctimeMs ?? Number.NaN);

/** What a span's calls show of who made a change: the files that they name, and whether one could write any other. */
function evidenceOf(session: Session, { turn, from, to }: Span) {
  const ended = entriesIn(session, turn, from, to).filter((entry) => entry.type === "tool.ended");
  const failed = new Set(ended.flatMap(({ call, ok }) => (ok ? [] : call)));
  const named = new Set<RawPath>();
  // Only a turn that asks before each change has reported all of them.
  let writesAny = !turn.safe;
  for (const call of callsIn(session, turn, from, to)) {
    const file = fileEditedBy(session, turn, call);
    if (file && !failed.has(call.call)) named.add(rawPathIn(from.files.root, realPath(file)));
    writesAny ||= !file && Boolean(turn.effects?.some((effect) => effect.call === call.call));
  }
  return { named, writesAny };
}

class Planner {
  readonly kept = new Map<RawPath, string>();
  readonly #session: Session;
  readonly #instance: Instance;
  readonly #git: Git;
  readonly #now: Files;
  #rewound: Map<RawPath, Change[]> | undefined;
  readonly #diffs = new Map<string, Promise<Change[]>>();

  constructor(session: Session, instance: Instance, git: Git, now: Files) {
    this.#session = session;
    this.#instance = instance;
    this.#git = git;
    this.#now = now;
  }

  diff(from: Files, to: Files): Promise<Change[]> {
    return this.#diffs.getOrInsertComputed(`${from.tree} ${to.tree}`, async () => {
      if (from.tree === to.tree) return [];
      await openFiles(this.#session, from, to);
      return this.#git.changes(from.tree, to.tree);
    });
  }

  /** The changes in a span that are the instance's own. `end` stands in for a last checkpoint that is missing. */
  async ownChanges(span: Span, end: Files): Promise<Change[]> {
    const { from, to, turn } = span;
    const { root } = from.files;
    const changes = await this.diff(from.files, to?.files ?? end);
    if (!changes.length) return [];
    const { named, writesAny } = evidenceOf(this.#session, span);
    const rivals = await this.#rivalsOf(span);
    // A file that is no longer ignored looks new.
    const paths = changes.map(({ path }) => path);
    const wasIgnored = paths.some(isIgnoreFile) ? await ignoredIn(this.#git, from.files.tree, paths) : undefined;
    const lastSeen = to ? Infinity : this.#lastSignOfLife(turn);
    const doubtAbout = (change: Change) => {
      const { path, old } = change;
      const rival = rivals.get(path);
      if (rival && (rival.named || !named.has(path))) return `${rival.speaker} may have changed it at the same time`;
      if (!named.has(path) && !writesAny) return "someone else changed it during the turn";
      if (!to && changedAt(root, path) > lastSeen && !this.#wasRewound(change))
        return "it may have changed after the turn was cut off";
      if (old.mode !== ABSENT_MODE) return undefined;
      return wasIgnored?.has(path) || from.files.omitted?.includes(readable(path))
        ? "no checkpoint has its earlier content"
        : undefined;
    };
    return changes.filter((change) => {
      const doubt = doubtAbout(change);
      if (doubt) this.kept.set(change.path, doubt);
      return !doubt;
    });
  }

  /** An earlier rewind has found this change to be the instance's own, and has moved the file since. */
  #wasRewound({ path, new: made }: Change): boolean {
    this.#rewound ??= Map.groupBy(
      this.#instance.rewinds?.flatMap(({ ref }) => this.#session.read<"instance.rewound">(ref).changes) ?? [],
      (change) => change.path,
    );
    return this.#rewound.get(path)?.some(({ old }) => isSame(old, made)) ?? false;
  }

  #lastSignOfLife(turn: TurnRecord): number {
    const last = entriesIn(this.#session, turn).findLast(({ type }) => type === "tool" || type === "tool.ended");
    // Not the turn's end: the next host writes that, and the user may have worked for hours by then.
    return (last?.at ?? turn.startedAt) + 1;
  }

  /** By path, the other tasks that may have changed it while this span lasted. */
  async #rivalsOf({ from, to, turn: own }: Span) {
    const rivals = new Map<RawPath, { speaker: string; named: boolean }>();
    const until = to?.at ?? own.endedAt ?? Infinity;
    for (const turn of this.#session.state.turns.values()) {
      if (turn.startedAt > until) break;
      if (!turn.checkpoints || (turn.endedAt ?? Infinity) <= from.at || this.#instance.turns.includes(turn)) continue;
      for (const span of spansIn(turn)) {
        if (span.from.files.root !== from.files.root || span.from.at > until) continue;
        if ((span.to?.at ?? Infinity) <= from.at) continue;
        const { named, writesAny } = evidenceOf(this.#session, span);
        for (const { path } of await this.diff(span.from.files, span.to?.files ?? this.#now)) {
          if (named.has(path) || (writesAny && !rivals.has(path)))
            rivals.set(path, { speaker: speakerOf(turn.task), named: named.has(path) });
        }
      }
    }
    return rivals;
  }
}

/** The instance's own changes since a point, in order. An earlier rewind's count too, so that it can be undone. */
async function* changesSince(session: Session, planner: Planner, points: Point[], now: Files) {
  for (const [i, point] of points.entries()) {
    if (!hasFiles(point) || point.files.root !== now.root) continue;
    if (point.ref !== undefined) {
      yield* session.read<"instance.rewound">(point.ref).changes ?? [];
      continue;
    }
    const span = point.turn && spansIn(point.turn).find(({ from }) => from.id === point.id);
    if (span) yield* await planner.ownChanges(span, span.to?.files ?? points.slice(i + 1).find(hasFiles)?.files ?? now);
  }
}

export async function planFiles(session: Session, instance: Instance, target: Point, now: Files): Promise<FilePlan> {
  const all = pointsOf(instance);
  const points = all.slice(all.findIndex(({ id }) => id === target.id));
  const git = await openFiles(session, now);
  const planner = new Planner(session, instance, git, now);
  const { kept } = planner;
  // For each file, its unbroken runs of the instance's own changes. One that ends where it began is no change.
  const runs = new Map<RawPath, Change[]>();
  for await (const change of changesSince(session, planner, points, now)) {
    const list = runs.getOrInsert(change.path, []);
    const last = list.at(-1);
    const old = last && isSame(last.new, change.old) ? (list.pop() as Change).old : change.old;
    if (!isSame(old, change.new)) list.push({ ...change, old });
  }
  const present = await entriesOf(git, now);
  const changes: Change[] = [];
  for (const [path, [run, ...later]] of runs) {
    if (!run) continue;
    const current = present.get(path) ?? { mode: ABSENT_MODE, id: "0".repeat(run.old.id.length) };
    if (isSame(current, run.old)) kept.delete(path);
    else if (later.length || !isSame(current, run.new)) kept.set(path, CHANGED_SINCE);
    else if (run.old.mode === SUBMODULE_MODE || run.new.mode === SUBMODULE_MODE) kept.set(path, "it is a submodule");
    else if (!kept.has(path)) changes.push({ path, old: run.new, new: run.old });
  }
  return { changes, kept };
}

async function entriesOf(git: Git, { tree }: Files): Promise<Map<RawPath, Change["old"]>> {
  const entries = (await git.records("ls-tree", "-r", "-z", tree)).map((record) => {
    const tab = record.indexOf("\t");
    const [mode = "", , id = ""] = record.slice(0, tab).split(" ");
    return [record.slice(tab + 1), { mode, id }] as const;
  });
  return new Map(entries);
}
