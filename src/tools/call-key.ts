// What a tool needs to know of whoever calls it.
import { hash } from "node:crypto";
import { type FileScope, sessionScope } from "../core/session/paths.ts";
import type { Session } from "../core/session/session.ts";
import type { Caller } from "../core/turn/caller.ts";
import type { RunningTurn } from "../core/turn/turn.ts";

const occurrences = new WeakMap<RunningTurn, Map<string, number>>();

/** The same for the same call when a cut-off turn runs again, so that it gets its child back. */
export function callKey({ turn }: Caller, args: object): string | undefined {
  if (!turn) return undefined;
  const content = hash("sha256", JSON.stringify(args), "base64url").slice(0, 16);
  const seen = occurrences.getOrInsert(turn, new Map());
  seen.set(content, (seen.get(content) ?? 0) + 1);
  return `${turn.promptId}:${content}:${seen.get(content)}`;
}

export function fileScopeOf(session: Session, caller: Caller): FileScope {
  return caller.turn?.fileScope ?? sessionScope(session, caller.agent ? [] : [session.recordsDir]);
}
