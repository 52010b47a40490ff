import { createContext, type ReactNode, use, useEffect, useMemo, useRef, useSyncExternalStore } from "react";
import { isStuck } from "../../../protocol/enums.ts";
import type { SessionEvent } from "../../../protocol/events.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import type { Result } from "../../../protocol/methods.ts";
import { call, client } from "../lib/connection.ts";
import { listen } from "../lib/events.ts";
import { type Query, refreshAll, useQuery } from "../lib/query.ts";
import { navigate } from "../lib/route.ts";

const POLL_MS = 2000;
const MAX_FOLLOWED = 16;

type Pending = Result<"approval.pending">;

function summarise(query: Query<Pending>) {
  const { requests = [], questions = [], decisions = [] } = query.data ?? {};
  const all = [...requests, ...questions, ...decisions];
  return { query, count: all.length, sessions: new Set(all.map((each) => each.conversation_id)) };
}

const WaitingContext = createContext(summarise({ data: undefined, error: undefined }));

/** The open approvals, questions and decisions of all sessions. */
export const useWaiting = () => use(WaitingContext);

/** Has a decision show at once, and not at the next poll. */
export function noteDecisions({ payload }: SessionEvent): void {
  if ("status" in payload && isStuck(payload)) refreshAll();
}

function onVisibility(listener: () => void): () => void {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

/** A hidden tab polls once a minute at best. A subscription's questions still arrive at once. */
function useBusySessionsWhileHidden(): void {
  const hidden = useSyncExternalStore(onVisibility, () => document.hidden);
  useEffect(() => {
    if (!hidden) return;
    const following = call("session.list", { limit: MAX_FOLLOWED }).then(
      ({ sessions }) => sessions.filter(({ running }) => running).map(({ id }) => listen(id, noteDecisions)),
      () => [],
    );
    return () => {
      void following.then((all) => all.map(({ stop }) => stop()));
    };
  }, [hidden]);
}

function useNotifications(pending: Pending | undefined): void {
  const shown = useRef(new Map<string, Notification | undefined>());
  useEffect(() => {
    const open = new Map<string, readonly [title: string, text: string]>([
      ...(pending?.requests ?? []).map(
        (each) => [each.approval_id, [`${each.origin.name} asks for approval`, each.command]] as const,
      ),
      ...(pending?.questions ?? []).map(
        (each) => [each.request_id, ["A question waits for you", each.question]] as const,
      ),
      ...(pending?.decisions ?? []).map((each) => [each.id, ["A decision waits for you", each.label]] as const),
    ]);
    for (const [id, notification] of shown.current) {
      if (open.has(id)) continue;
      notification?.close();
      shown.current.delete(id);
    }
    for (const [id, [title, text]] of open) {
      if (shown.current.has(id)) continue;
      const wanted = globalThis.Notification?.permission === "granted" && !document.hasFocus();
      const notification = wanted ? new Notification(title, { body: oneLine(text, 200), tag: id }) : undefined;
      notification?.addEventListener("click", () => {
        window.focus();
        navigate({ view: "waiting" });
      });
      shown.current.set(id, notification);
    }
  }, [pending]);
}

export function WaitingProvider({ children }: { children: ReactNode }) {
  const query = useQuery("approval.pending", {}, { everyMs: POLL_MS });
  useEffect(() => {
    const stop = client.then((open) => open.onQuestion(refreshAll));
    return () => void stop.then((run) => run());
  }, []);
  useBusySessionsWhileHidden();
  useNotifications(query.data);
  return <WaitingContext value={useMemo(() => summarise(query), [query])}>{children}</WaitingContext>;
}
