// What a subscription with `only` leaves out. A screen shows one or two of many streams, and falls behind if it has to
// read them all, token by token.
import type { Only } from "../../protocol/common.ts";
import type { EventBody } from "../../protocol/events.ts";
import type { FeedItem } from "../core/session/feed.ts";
import type { Session } from "../core/session/session.ts";
import type { Delta } from "../core/state/text-buffer.ts";
import { eventsOf } from "../views/events.ts";

const MAX_JOINED = 64 * 1024;

export function isWanted({ type, payload }: EventBody, only: Only | undefined): boolean {
  if (!only) return true;
  if (only === "changes") return !type.endsWith(".delta");
  if (!("turn_id" in payload) || !payload.turn_id) return false;
  const { target } = payload;
  return only === "host" ? !target : target?.agent === only.agent && target.handle === only.handle;
}

/** Drops the text that is not wanted, and joins what is left. A joined piece has the seq of its last part. */
export function* withTextJoined(session: Session, items: Iterable<FeedItem>, only: Only): Generator<FeedItem> {
  let held: Delta | undefined;
  for (const item of items) {
    if ("type" in item) {
      if (held) yield held;
      held = undefined;
      yield item;
    } else if (held?.turn === item.turn && held.thinking === item.thinking && held.text.length < MAX_JOINED) {
      held = { ...item, text: held.text + item.text };
    } else if (eventsOf(session, item).some((event) => isWanted(event, only))) {
      if (held) yield held;
      held = item;
    }
  }
  if (held) yield held;
}
