import type { Client } from "../../../protocol/client.ts";
import type { SessionEvent } from "../../../protocol/events.ts";
import { stepOf } from "../../cli/live-view.ts";
import { watchWaiting } from "../../cli/waiting.ts";

const EVERY_MS = 250;
/** Many clients put off their timeout at each sign of life. */
const MAX_SILENCE_MS = 5000;

function lineOf({ type, payload }: SessionEvent): string | undefined {
  if (type === "subagent.status") return `${payload.label}: ${payload.status}`;
  if (type === "dag.node_updated") return `${payload.node}: ${payload.status}`;
  if (type === "workflow.phase") return payload.title;
  if (type === "notice" || type === "workflow.log") return payload.text;
  if (type === "tool.start" && payload.target)
    return `${payload.target.agent}/${payload.target.handle}: ${stepOf(payload.name, payload.arguments)}`;
  return undefined;
}

/** Tells what a session's agents are doing while a call lasts. A quick call costs nothing. Returns the way to stop. */
export function reportProgress(
  client: Client,
  sessionId: string,
  tell: (message: string) => void,
  signal: AbortSignal,
): () => void {
  let latest = "Working";
  let told = { line: "", at: 0 };
  let watching: ReturnType<Client["subscribe"]> | undefined;
  const stopWatching = watchWaiting(client, { session_id: sessionId }, (text) => {
    latest = text || "Working";
  });
  const timer = setInterval(() => {
    watching ??= client.subscribe(sessionId, (event) => {
      latest = lineOf(event) ?? latest;
    });
    watching.catch(() => {});
    if (latest === told.line && Date.now() - told.at < MAX_SILENCE_MS) return;
    told = { line: latest, at: Date.now() };
    tell(latest);
  }, EVERY_MS);
  const stop = () => {
    clearInterval(timer);
    stopWatching();
    watching?.then((subscription) => subscription.unsubscribe()).catch(() => {});
  };
  signal.addEventListener("abort", stop);
  return stop;
}
