// Tells a waiting client what its work waits for. Most waits are no events, so the host is asked now and then.
import type { Client } from "../../protocol/client.ts";
import type { SessionEvent } from "../../protocol/events.ts";
import type { Params } from "../../protocol/methods.ts";
import type { Waiting } from "../../protocol/views.ts";
import { waitingText } from "../../protocol/waiting.ts";

const POLL_MS = 1000;
/** While other tasks run, these are only the ordinary course of things. */
const ROUTINE = new Set<Waiting["reason"]>(["slot", "lane", "dependency", "children", "worktree"]);

/** A notice that names no task or run concerns all the session's work. */
export function isSessionNotice(
  event: SessionEvent,
): event is SessionEvent & { type: "notice"; payload: { turn_id?: undefined } } {
  return event.type === "notice" && !event.payload.turn_id && !event.payload.run_id;
}

/** Calls `tell` with the reasons each time that they change, and with "" once there are none. Returns the way to stop. */
export function watchWaiting(client: Client, work: Params<"tasks.waiting">, tell: (text: string) => void): () => void {
  let told = "";
  let stopped = false;
  const look = async () => {
    // A host that is away is reported by the wait itself.
    const now = await client.call("tasks.waiting", work).catch(() => undefined);
    if (stopped) return;
    timer.refresh();
    if (!now) return;
    // A question or a decision is put to the user in full, elsewhere.
    const asks = now.waits.some(({ reason }) => reason === "user");
    const waits = now.waits.filter(
      ({ reason }) => reason !== "user" && !((now.running || asks) && ROUTINE.has(reason)),
    );
    const key = waits.map(({ reason, until }) => `${reason} ${until}`).join();
    if (key !== told) tell(waits.map(waitingText).join("\n"));
    told = key;
  };
  const timer = setTimeout(look, POLL_MS).unref();
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}
