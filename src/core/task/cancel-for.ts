import { hasEnded } from "../../../protocol/enums.ts";
import { cancelAll } from "../session/cancel.ts";
import type { Session } from "../session/session.ts";
import type { Work } from "../state/state.ts";
import { type Caller, checkAuthority } from "../turn/caller.ts";
import { waitFor } from "../turn/wait.ts";

/** How a person or an agent cancels work: all of it, or none if any is not theirs. Gives what was still open. */
export async function cancelFor(session: Session, caller: Caller, works: readonly Work[]): Promise<Work[]> {
  const all = [...works];
  for (const work of all) checkAuthority(caller, work);
  const open = all.filter((work) => !hasEnded(work));
  await cancelAll(session, open, caller.agent ? "Another agent cancelled it." : "The user cancelled it.");
  // The caller hears of it here, and needn't be woken for it.
  await waitFor(session, caller, all);
  return open;
}
