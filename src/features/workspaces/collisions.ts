import { relative } from "node:path";
import { hasEnded } from "../../../protocol/enums.ts";
import type { Session } from "../../core/session/session.ts";
import { lineage, speakerOf, type Task } from "../../core/state/state.ts";

/** Notices when two tasks that run at the same time change the same file. */
export class Collisions {
  readonly #session: Session;
  readonly #changed = new Map<Task, Set<string>>();

  constructor(session: Session) {
    this.#session = session;
    session.observers.push((_entry, work) => {
      if (work?.is === "task" && hasEnded(work)) this.#changed.delete(work);
    });
  }

  /** Notes that a task changed a file, and says what to tell the user, once for each task and file. */
  note(task: Task, path: string): string | undefined {
    const own = this.#changed.get(task) ?? new Set();
    if (own.has(path)) return undefined;
    this.#changed.set(task, own.add(path));
    // A parent and its child know of each other.
    const isStranger = (other: Task) => !lineage(task).includes(other) && !lineage(other).includes(task);
    const [other] = [...this.#changed].find(([each, paths]) => paths.has(path) && isStranger(each)) ?? [];
    if (!other) return undefined;
    const name = relative(task.worktree?.workdir ?? this.#session.state.workdir, path);
    return `${speakerOf(task)} (${task.id}) and ${speakerOf(other)} (${other.id}) are both changing ${name}. Use isolation "worktree" to keep tasks apart.`;
  }
}
