import { X } from "lucide-react";
import { useState } from "react";
import { useQuery } from "../lib/query.ts";
import { remember } from "../lib/store.ts";
import { Button } from "../ui/Button.tsx";
import { Notice } from "../ui/States.tsx";
import { Age } from "../ui/Time.tsx";

const MAX_SHOWN = 3;

/** The latest notices that no conversation shows, such as a spent quota: the session's own, or with `runId` a run's. */
export function News({ sessionId, runId }: { sessionId: string; runId?: string }) {
  const key = `rookery.dismissed.${runId ?? sessionId}`;
  const [dismissed, setDismissed] = useState(() => localStorage.getItem(key)?.split(" ").map(Number) ?? []);
  const { data } = useQuery(
    "session.notices",
    { session_key: sessionId, run_id: runId },
    { sessionId, on: ({ type }) => type === "notice" || type === "message.start" || type === "task.ended" },
  );
  // Of those that say the same, the last counts.
  const latest = [...new Map(data?.notices.map((notice) => [notice.text, notice])).values()]
    .sort((a, b) => a.id - b.id)
    .slice(-MAX_SHOWN);
  function dismiss(id: number) {
    const ids = [...dismissed.filter((each) => data?.notices.some((notice) => notice.id === each)), id];
    setDismissed(ids);
    remember(localStorage, key, ids.join(" "));
  }
  return latest
    .filter(({ id }) => !dismissed.includes(id))
    .map(({ id, text, at_ms }) => (
      <Notice
        key={id}
        tone={runId ? "still" : "waiting"}
        action={
          <small className="line">
            <Age at={at_ms} />
            <Button icon={X} label="Dismiss" onClick={() => dismiss(id)} />
          </small>
        }
      >
        {text}
      </Notice>
    ));
}
