import { X } from "lucide-react";
import { useState } from "react";
import { useEvents } from "../lib/events.ts";
import { Button } from "../ui/Button.tsx";
import { Notice } from "../ui/States.tsx";

const MOST_SHOWN = 3;

/** The latest notices that no conversation shows, such as a spent quota: the session's own, or with `runId` a run's. */
export function News({ sessionId, runId }: { sessionId: string; runId?: string }) {
  const [texts, setTexts] = useState<string[]>([]);
  const without = (text: string) => (all: string[]) => all.filter((each) => each !== text);
  useEvents(sessionId, ({ type, payload }) => {
    if (type === "notice" && !payload.turn_id && payload.run_id === runId)
      setTexts((all) => [...without(payload.text)(all), payload.text].slice(-MOST_SHOWN));
  });
  return texts.map((text) => (
    <Notice
      key={text}
      tone={runId ? "still" : "waiting"}
      action={<Button icon={X} label="Dismiss" onClick={() => setTexts(without(text))} />}
    >
      {text}
    </Notice>
  ));
}
