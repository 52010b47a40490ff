import { X } from "lucide-react";
import type { ReactNode } from "react";
import { VList } from "virtua";
import { hasEnded, isStuck } from "../../../../protocol/enums.ts";
import { plural } from "../../../../protocol/format/text.ts";
import type { NodeFile, RunDetail } from "../../../../protocol/views.ts";
import { shownStatus, waitingText } from "../../../../protocol/waiting.ts";
import { call } from "../../lib/connection.ts";
import { useQuery } from "../../lib/query.ts";
import { href, withInstance } from "../../lib/route.ts";
import { Button } from "../../ui/Button.tsx";
import { Code } from "../../ui/Code.tsx";
import { Fold } from "../../ui/Fold.tsx";
import { Markdown } from "../../ui/Markdown.tsx";
import { Slot } from "../../ui/Slot.tsx";
import { Loaded, Notice, withCode } from "../../ui/States.tsx";
import { Status } from "../../ui/Status.tsx";
import { Elapsed } from "../../ui/Time.tsx";
import { Decisions } from "../../waiting/Decision.tsx";
import { Redo } from "./Again.tsx";
import { RunLink } from "./cards.tsx";
import type { Unit } from "./folding.ts";
import { countsText, foldLabel, labelOf, tally } from "./shared.tsx";

type LinkTo = (id?: string) => string;

function Sheet({
  title,
  facts,
  linkTo,
  children,
}: {
  title: string;
  facts: ReactNode;
  linkTo: LinkTo;
  children: ReactNode;
}) {
  return (
    <section className="sheet" aria-label={title}>
      <header className="bar">
        <h2 className="clip">{title}</h2>
        {facts}
        <a className="button quiet square" href={linkTo()} aria-label="Close the details">
          <X size={14} aria-hidden />
        </a>
      </header>
      {children}
    </section>
  );
}

export function NodeDetail({
  sessionId,
  run,
  node,
  linkTo,
}: {
  sessionId: string;
  run: RunDetail["run"];
  node: NodeFile;
  linkTo: LinkTo;
}) {
  const runId = run.id;
  const { task_id, subagent: agent, instance: handle, started_at, status, verdict, waiting, retries } = node;
  const texts = useQuery(
    "dag.node",
    { run_id: runId, node: node.node },
    {
      sessionId,
      on: ({ type, payload }) => type === "dag.node_updated" && payload.node === node.node,
    },
  );
  const work = useQuery("tasks.list", task_id ? { session_key: sessionId, id: task_id, kind: "dag" } : undefined);
  const subRun = work.data?.tasks[0];
  const facts = (
    <>
      <Status status={shownStatus(node)} />
      {retries && <small>tried again {plural(retries, "time")}</small>}
      <small className="grow">{started_at && <Elapsed from={started_at} to={node.ended_at} />}</small>
      {handle && (
        <a className="clip" href={href(withInstance({ agent, handle }))}>
          {agent}/{handle}
        </a>
      )}
      {hasEnded(run) && (task_id || status === "completed" || status === "failed") && <Redo run={run} node={node} />}
      {task_id && !hasEnded(node) && (
        <Button action={() => call("subagent.interrupt", { subagent_id: task_id })}>Cancel</Button>
      )}
    </>
  );
  return (
    <Sheet title={labelOf(node)} facts={facts} linkTo={linkTo}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard has to be able to scroll it */}
      <div className="sheet-body stack" tabIndex={0}>
        {subRun && <RunLink sessionId={sessionId} runId={subRun.id} />}
        {task_id && !subRun && isStuck(node) ? (
          <Decisions sessionId={sessionId} workId={task_id} />
        ) : (
          node.error && <Notice tone={status === "failed" ? "bad" : "still"}>{node.error}</Notice>
        )}
        {waiting && !isStuck(node) && <Notice tone="waiting">It is {waitingText(waiting)}</Notice>}
        {verdict && (
          <Notice tone={verdict === "accomplished" ? "still" : "waiting"}>
            <b>Verdict: {verdict.replace("_", " ")}.</b>{" "}
            {!node.error?.includes(node.verdict_detail ?? "") && withCode(node.verdict_detail ?? "")}
          </Notice>
        )}
        <Slot name="nodeDetails" props={{ sessionId, runId, node }} />
        <Loaded query={texts}>
          {({ node: { prompt, output, output_truncated, output_file } }) => (
            <>
              {prompt && (
                <Fold summary="Prompt" startOpen={!output}>
                  <Code>{prompt}</Code>
                </Fold>
              )}
              {output && <Markdown>{output}</Markdown>}
              {output_truncated && (
                <Notice>
                  The rest is in <code>{output_file}</code>.
                </Notice>
              )}
              {status === "pending" && !waiting && <p className="muted">It has not started yet.</p>}
            </>
          )}
        </Loaded>
      </div>
    </Sheet>
  );
}

/** A fold's members, those that went wrong first. */
export function FoldDetail({ fold: { members }, linkTo }: { fold: Unit; linkTo: LinkTo }) {
  const rank = (node: NodeFile) => (node.status === "failed" || isStuck(node) ? 0 : 1);
  const facts = <small className="clip grow">{countsText(tally(members))}</small>;
  return (
    <Sheet title={foldLabel(members)} facts={facts} linkTo={linkTo}>
      <VList className="members" data={members.toSorted((a, b) => rank(a) - rank(b))}>
        {(node: NodeFile) => (
          <a key={node.node} className="row line" href={linkTo(node.node)}>
            <span className="clip name">{labelOf(node)}</span>
            <small className="clip grow">{node.error ?? (node.waiting && waitingText(node.waiting))}</small>
            <Status status={shownStatus(node)} />
          </a>
        )}
      </VList>
    </Sheet>
  );
}
