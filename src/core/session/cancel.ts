import { hasEnded } from "../../../protocol/enums.ts";
import { openTree, type Work } from "../state/state.ts";
import type { Session } from "./session.ts";

/** The in-memory side of a session's open work: how to make each piece stop what it is doing. */
export class Live {
  readonly interrupters = new Map<Work, () => void>();

  constructor(session: Session) {
    session.onClose(() => {
      for (const interrupt of this.interrupters.values()) interrupt();
    });
  }
}

/** Cancels work and all below it, and resolves once it has ended. */
export async function cancel(
  session: Session,
  work: Work,
  reason: string,
  options?: { abandon: boolean },
): Promise<void> {
  if (hasEnded(work)) return;
  if (!work.cancelling) session.append({ type: "cancel", work: work.id, reason, abandon: options?.abandon });
  const { interrupters } = session.service(Live);
  for (const each of openTree(work)) {
    interrupters.get(each)?.();
    session.signal(each);
  }
  await session.ended(work);
}

export async function cancelAll(session: Session, all: Iterable<Work>, reason: string): Promise<void> {
  await Promise.all([...all].map((work) => cancel(session, work, reason)));
}
