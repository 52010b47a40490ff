import { type ReactNode, useState } from "react";
import { HOST_HANDLE } from "../../../protocol/target.ts";
import { call } from "../lib/connection.ts";
import { useQuery } from "../lib/query.ts";
import { Button } from "../ui/Button.tsx";
import { withCode } from "../ui/States.tsx";
import { Status } from "../ui/Status.tsx";

export const needsDecision = ({ status }: { status: string }) => status === "interrupted" || status === "exception";

interface Props {
  taskId: string;
  status: string;
  name: ReactNode;
  about?: string;
  error?: string;
}

/** The choices for a task that was cut off, or whose result was not accepted. */
export function Decision({ taskId: task_id, status, name, about, error }: Props) {
  const [message, setMessage] = useState("");
  const decide = (decision: "retry" | "continue" | "abandon") => () =>
    call("task.resolve", { task_id, decision, message: message || undefined });
  return (
    <article className="card request" aria-label="Decision">
      <header className="line">
        <Status status={status} />
        <b className="clip">{name}</b>
        <span className="clip grow muted">{about}</span>
      </header>
      <p className="verbatim">{withCode(error ?? "It was cut off, and may already have changed something.")}</p>
      <footer className="line wrap">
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
      </footer>
    </article>
  );
}

/** Each task of the session that waits for a decision, nodes of runs included. */
export function Decisions({ sessionId }: { sessionId: string }) {
  const { data } = useQuery(
    "tasks.list",
    { session_key: sessionId },
    {
      sessionId,
      on: ({ type, payload }) => type === "error" || type === "message.start" || "status" in payload,
    },
  );
  return data?.tasks.flatMap((task) =>
    task.nodes.filter(needsDecision).map(({ task_id = "", node_id, agent, instance, status, error }) =>
      // A node that is itself a run is resumed, not resolved.
      data.tasks.some(({ id, kind }) => id === task_id && kind === "dag") ? null : (
        <Decision
          key={task_id}
          taskId={task_id}
          status={status}
          error={error}
          name={instance === HOST_HANDLE ? "The host" : [agent, instance].filter(Boolean).join("/")}
          about={task.kind === "dag" ? `${task.task_summary}: ${node_id}` : task.task_summary}
        />
      ),
    ),
  );
}
