import { Bot, Workflow } from "lucide-react";
import { hasEnded } from "../../../../protocol/enums.ts";
import { shownStatus } from "../../../../protocol/waiting.ts";
import type { ToolCall } from "../../conversation/items.ts";
import { useQuery } from "../../lib/query.ts";
import { addressOf, href } from "../../lib/route.ts";
import { useInstances } from "../../shell/session.ts";
import { Status } from "../../ui/Status.tsx";
import { Elapsed } from "../../ui/Time.tsx";
import { concerns, countsText, Progress, runHref } from "./shared.tsx";

interface CardProps {
  sessionId: string;
  call: ToolCall;
}

/** A result's preview may be cut short, so it isn't read as JSON. */
export const fieldOf = ({ result = "" }: ToolCall, name: string) =>
  new RegExp(`"${name}":\\s*"([^"]+)"`).exec(result)?.[1];

export function RunLink({ sessionId, runId }: { sessionId: string; runId: string }) {
  const { data } = useQuery("workflow.detail", { run_id: runId }, { sessionId, on: concerns(runId) });
  return (
    <a className="card work" href={runHref(sessionId, runId)}>
      <span className="line">
        <Workflow size={14} aria-hidden />
        <b className="clip grow">{data?.run.name ?? "Run"}</b>
        {data && <Status status={data.run.status} />}
      </span>
      {data?.run.given && <small className="clip">{data.run.given}</small>}
      <small className="line">
        <span className="clip grow">{data ? countsText(data) : "…"}</span>
        {data && (
          <time>{new Date(data.run.started_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })} ·</time>
        )}
        {data && <Elapsed from={data.run.started_at} to={data.run.ended_at} />}
      </small>
      {data && !hasEnded(data.run) && <Progress counts={data} />}
    </a>
  );
}

export function RunCard({ sessionId, call }: CardProps) {
  const runId = fieldOf(call, "run_id");
  return runId && <RunLink sessionId={sessionId} runId={runId} />;
}

export function SpawnCard({ sessionId, call }: CardProps) {
  const address = `${fieldOf(call, "agent")}/${fieldOf(call, "handle")}`;
  const instance = useInstances().data?.instances.find((each) => addressOf(each) === address);
  if (!instance) return null;
  return (
    <a className="card work" href={href({ sessionId, instance })}>
      <span className="line">
        <Bot size={14} aria-hidden />
        <b className="clip">{address}</b>
        <span className="clip grow muted">{instance.title}</span>
        <Status status={shownStatus(instance)} />
      </span>
    </a>
  );
}
