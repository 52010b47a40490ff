import { useState } from "react";
import type { OpenDecision } from "../../../protocol/views.ts";
import { call } from "../lib/connection.ts";
import { href } from "../lib/route.ts";
import { Button } from "../ui/Button.tsx";
import { withCode } from "../ui/States.tsx";
import { Status } from "../ui/Status.tsx";
import { useWaiting } from "./waiting.tsx";

/** More than this would bury the page. The next ones show as these are decided. */
const MAX_SHOWN = 20;

function TaskChoices({ id: task_id }: { id: string }) {
  const [message, setMessage] = useState("");
  const decide = (decision: "retry" | "continue" | "abandon") => () =>
    call("task.resolve", { task_id, decision, message: message || undefined });
  return (
    <>
      <Button kind="primary" action={decide("continue")}>
        Continue
      </Button>
      <Button action={decide("retry")}>Run again</Button>
      <Button action={decide("abandon")}>Give up</Button>
      <input
        className="grow"
        aria-label="Message to continue with"
        placeholder="Message to continue with"
        value={message}
        onChange={(event) => setMessage(event.target.value)}
      />
    </>
  );
}

function RunChoices({ id: run_id }: { id: string }) {
  return (
    <>
      <Button kind="primary" action={() => call("workflow.resume", { run_id })}>
        Resume
      </Button>
      <Button action={() => call("workflow.stop", { run_id })}>Stop</Button>
    </>
  );
}

function placeOf({ conversation_id: sessionId, id, is, node, target }: OpenDecision): string {
  if (is === "run") return href({ sessionId, view: "runs", path: [id] });
  if (node) return href({ sessionId, view: "runs", path: [node.run_id, "graph", node.id] });
  return href({ sessionId, instance: target });
}

/** The choices for work that was cut off, or whose result was not accepted. */
function Decision({ decision }: { decision: OpenDecision }) {
  const { id, is, status, speaker, label, error } = decision;
  return (
    <article className="card request" aria-label="Decision">
      <header className="line">
        <Status status={status} />
        <a className="clip" href={placeOf(decision)}>
          {speaker === "host" ? "The host" : (speaker ?? label)}
        </a>
        <span className="clip grow muted">{speaker && label}</span>
      </header>
      <p className="verbatim">{withCode(error ?? "It was cut off, and may already have changed something.")}</p>
      <footer className="line wrap">{is === "run" ? <RunChoices id={id} /> : <TaskChoices id={id} />}</footer>
    </article>
  );
}

/** All of a session's work that waits for a decision, nodes of runs included; with `workId`, that task alone. */
export function Decisions({ sessionId, workId }: { sessionId: string; workId?: string }) {
  const here = (useWaiting().query.data?.decisions ?? []).filter(
    ({ conversation_id, id }) => conversation_id === sessionId && (!workId || id === workId),
  );
  return (
    <>
      {here.slice(0, MAX_SHOWN).map((decision) => (
        <Decision key={decision.id} decision={decision} />
      ))}
      {here.length > MAX_SHOWN && <small>{here.length - MAX_SHOWN} more wait behind these.</small>}
    </>
  );
}
