// The merges and checks that are under way, so that the user can stop one before it lands.
import type { Session } from "../../core/session/session.ts";
import type { Work } from "../../core/state/state.ts";
import { membersOf, tasksOf } from "./members.ts";
import type { Subject } from "./subject.ts";
import { closingOf } from "./worktrees.ts";

const idsOf = ({ members }: Pick<Subject, "members">) => new Set(members.map(({ tree }) => tree.id));

export class RunningChecks {
  readonly #session: Session;
  readonly #running = new Map<AbortController, Set<string>>();

  constructor(session: Session) {
    this.#session = session;
  }

  async run<T>(subject: Subject, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const stop = new AbortController();
    this.#running.set(stop, idsOf(subject));
    try {
      return await work(AbortSignal.any([stop.signal, closingOf(this.#session)]));
    } finally {
      this.#running.delete(stop);
    }
  }

  /** Says whether there was any. */
  cancel(work: Work): boolean {
    const own = idsOf({ members: membersOf(tasksOf(work)) });
    const found = [...this.#running].filter(([, ids]) => !ids.isDisjointFrom(own));
    for (const [stop] of found) stop.abort(new Error("It was cancelled, so nothing landed."));
    return found.length > 0;
  }
}
