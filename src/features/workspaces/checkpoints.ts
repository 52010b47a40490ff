// When checkpoints are taken: before a turn's first write, between its steps, and after it.
import { messageOf } from "../../../protocol/errors.ts";
import type { Session } from "../../core/session/session.ts";
import type { Entry, EntryBodies } from "../../core/state/entries.ts";
import { placeOf, type Task } from "../../core/state/state.ts";
import { type RunningTurn, RunningTurns } from "../../core/turn/turn.ts";
import type { Git } from "../../lib/git.ts";
import { captureFiles, OUTSIDE_GIT, openFiles, rootOf, whenStored } from "./checkpoint-store.ts";
import { withRepoLock } from "./git.ts";
import { gitIn, usersOf } from "./worktrees.ts";

/** A pause this short is one between two calls of the same reply. */
const STEP_DELAY_MS = 20;
/** How long a stopped turn still waits for a checkpoint. */
const STOPPED_GRACE_MS = 2000;

type Capture = Pick<EntryBodies["checkpoint"], "files" | "problem">;

/** A running turn that has begun to write. */
interface Writer {
  turn: RunningTurn;
  before?: Promise<void>;
  openCalls: Set<string>;
  /** It may have written since its last checkpoint. */
  dirty: boolean;
  timer?: NodeJS.Timeout;
  step?: AbortController;
}

const capture = (session: Session, directory: string, stop?: AbortSignal): Promise<Capture> =>
  captureFiles(session, directory, stop).then(
    (files) => ({ files }),
    (error) => ({ problem: `The files could not be saved. ${messageOf(error)}` }),
  );

/** Until its index is written again, git rereads at each look the files that were checked out in the last second. */
async function refreshWorktree({ session, task: { worktree } }: RunningTurn): Promise<void> {
  // Another task's own git commands would fail on the index's lock.
  if (!worktree || usersOf(session, worktree).length > 1) return;
  await gitIn(session, worktree.path).succeeds("update-index", "-q", "--refresh").catch(session.background);
}

/** Cancelling must not wait for a slow disk. */
function unlessStopped({ signal }: RunningTurn, capturing: Promise<Capture>): Promise<Capture> {
  const { promise, resolve } = Promise.withResolvers<Capture>();
  const giveUp = () =>
    setTimeout(resolve, STOPPED_GRACE_MS, { problem: "It was stopped before the files were saved." }).unref();
  if (signal.aborted) giveUp();
  else signal.addEventListener("abort", giveUp);
  return Promise.race([capturing, promise]).finally(() => signal.removeEventListener("abort", giveUp));
}

export class Checkpoints {
  readonly #session: Session;
  readonly #writers = new Map<string, Writer>();
  /** By checkout, the capture that has not begun. All who ask before it begins share it. */
  readonly #queued = new Map<string, Promise<Capture>>();
  readonly #reported = new Set<string>();

  constructor(session: Session) {
    this.#session = session;
    session.observers.push((entry) => this.#hear(entry));
  }

  beforeWrite(turn: RunningTurn): Promise<void> | undefined {
    // A worker's turn is its host's to checkpoint.
    if (this.#session.service(RunningTurns).remoteAuthority?.(turn)) return undefined;
    const writer = this.#writers.getOrInsertComputed(turn.record.id, () => ({
      turn,
      openCalls: new Set(),
      dirty: false,
    }));
    this.#overtake(writer);
    writer.dirty = turn.record.safe;
    if (turn.record.checkpoints) return undefined;
    writer.before ??= this.#take(turn, "before");
    return writer.before;
  }

  afterTurn(turn: RunningTurn): Promise<void> | undefined {
    const writer = this.#writers.get(turn.record.id);
    if (writer) this.#overtake(writer);
    this.#writers.delete(turn.record.id);
    // A turn that was stopped during its first checkpoint has written nothing.
    return turn.record.checkpoints ? this.#take(turn, "after") : writer?.before;
  }

  #take(turn: RunningTurn, when: "before" | "after"): Promise<void> | undefined {
    const root = rootOf(turn.workdir);
    if (!root) return void this.#record(turn, { when, problem: OUTSIDE_GIT });
    const capturing = this.#queued.getOrInsertComputed(root, () =>
      withRepoLock(`checkpoint of ${root}`, async () => {
        this.#queued.delete(root);
        if (when === "before") await refreshWorktree(turn);
        return capture(this.#session, root);
      }),
    );
    const stored = capturing.then(async (captured) => {
      // The host may stop as soon as the turn has ended.
      if (when === "after" && captured.files) await whenStored(this.#session, captured.files);
      return captured;
    });
    return unlessStopped(turn, stored).then((captured) => this.#record(turn, { when, ...captured }));
  }

  #record({ record }: RunningTurn, checkpoint: Omit<EntryBodies["checkpoint"], "turn">): void {
    if (this.#session.closed) return;
    this.#session.append({ type: "checkpoint", turn: record.id, ...checkpoint });
    const { problem } = checkpoint;
    if (!problem || problem === OUTSIDE_GIT || this.#reported.has(problem)) return;
    this.#reported.add(problem);
    this.#session.append({ type: "notice", turn: record.id, text: `This checkpoint has no files. ${problem}` });
  }

  #hear(entry: Entry): void {
    if (entry.type !== "tool" && entry.type !== "tool.ended") return;
    const writer = this.#writers.get(entry.turn);
    if (!writer) return;
    if (entry.type === "tool") {
      writer.openCalls.add(entry.call);
      clearTimeout(writer.timer);
      // An outside agent doesn't say which of its calls write.
      if (!writer.turn.record.safe) this.#overtake(writer);
      return;
    }
    writer.openCalls.delete(entry.call);
    writer.dirty ||= !writer.turn.record.safe;
    if (!writer.dirty || writer.openCalls.size) return;
    clearTimeout(writer.timer);
    writer.timer = setTimeout(() => this.#step(writer).catch(this.#session.background), STEP_DELAY_MS).unref();
  }

  #overtake(writer: Writer): void {
    clearTimeout(writer.timer);
    writer.step?.abort();
  }

  /** Runs beside the model's next request, and nothing waits for it. */
  async #step(writer: Writer): Promise<void> {
    const { turn } = writer;
    writer.step = new AbortController();
    const { signal } = writer.step;
    writer.dirty = false;
    const { memory, remembered, shown } = placeOf(turn.record);
    const captured = rootOf(turn.workdir)
      ? await capture(this.#session, turn.workdir, signal)
      : { problem: OUTSIDE_GIT };
    const wasCompacted = turn.instance && turn.instance.memory !== memory;
    if (signal.aborted || wasCompacted) return;
    if (captured.problem && captured.problem !== OUTSIDE_GIT) return;
    if (captured.files && captured.files.tree === turn.record.checkpoints?.at(-1)?.files?.tree) return;
    this.#record(turn, { when: "step", remembered, shown, ...captured });
  }
}

/**
 * A task's first checkpoint against its latest, or against the present if its last turn has no checkpoint at its end.
 * There is none if it never wrote. Throws if its files have no checkpoints.
 */
export async function taskChange(
  session: Session,
  task: Task,
): Promise<{ git: Git; from: string; to: string } | undefined> {
  const all = task.turns.flatMap((turn) => turn.checkpoints ?? []);
  const [first, last] = [all[0], all.at(-1)];
  if (!first || !last) return undefined;
  if (!first.files) throw new Error(first.problem);
  const to = (last.when === "after" && last.files) || (await captureFiles(session, first.files.root));
  return { git: await openFiles(session, first.files, to), from: first.files.tree, to: to.tree };
}
