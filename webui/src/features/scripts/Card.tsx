import { Workflow } from "lucide-react";
import { cut } from "../../../../protocol/format/text.ts";
import type { RunProgress } from "../../../../protocol/progress.ts";
import type { ToolCall } from "../../conversation/items.ts";
import { useQuery } from "../../lib/query.ts";
import { Code } from "../../ui/Code.tsx";
import { Fold } from "../../ui/Fold.tsx";
import { Markdown } from "../../ui/Markdown.tsx";
import { Notice } from "../../ui/States.tsx";
import { Status } from "../../ui/Status.tsx";
import { Elapsed } from "../../ui/Time.tsx";
import { fieldOf } from "../runs/cards.tsx";
import { concerns, runHref } from "../runs/shared.tsx";
import { Log, Phases } from "./Phases.tsx";

const MAX_RESULT = 64_000;
const MAX_ERROR = 1000;

const shortened = (text: string, most: number) =>
  text.length > most ? `${cut(text, most)}…\n\nOpen the run for the rest.` : text;

function Card({ progress, showsResult }: { progress: RunProgress; showsResult?: boolean }) {
  const { id, session_id, name, status, started_at, ended_at, result, caveat, error } = progress.run;
  return (
    <section className="card workflow" aria-label={`Run ${name} (${id})`}>
      <div className="line">
        <Workflow size={14} aria-hidden />
        <a className="clip" href={runHref(session_id, id)}>
          <b>{name}</b>
        </a>
        <small className="grow">
          <Elapsed from={started_at} to={ended_at} />
        </small>
        <Status status={status} />
      </div>
      <Phases {...progress} />
      <Log {...progress} />
      {caveat && <Notice tone="waiting">{caveat}</Notice>}
      {error && <Notice tone="bad">{shortened(error, MAX_ERROR)}</Notice>}
      {status === "completed" && (
        <Fold className="outcome" summary="Result" startOpen={showsResult}>
          {typeof result === "string" ? (
            <Markdown>{shortened(result, MAX_RESULT)}</Markdown>
          ) : (
            <Code>{shortened(JSON.stringify(result ?? null, null, 2), MAX_RESULT)}</Code>
          )}
        </Fold>
      )}
    </section>
  );
}

interface Props {
  sessionId: string;
  call: ToolCall;
  showsResult?: boolean;
}

export function WorkflowCard({ sessionId, call, showsResult }: Props) {
  const run_id = fieldOf(call, "run_id");
  // A call that waits for its run has yet to say which that is.
  const which = run_id ? { run_id } : call.result === undefined && { task_id: call.turn.split(".")[0] };
  const { data } = useQuery("workflow.progress", which ? { session_key: sessionId, ...which } : undefined, {
    sessionId,
    on: run_id ? concerns(run_id) : ({ payload }) => "run_id" in payload,
  });
  const all = data?.workflows ?? [];
  const progress = all.find(({ run }) => call.arguments.includes(JSON.stringify(run.name))) ?? all[0];
  return progress && <Card progress={progress} showsResult={showsResult} />;
}
