import { ChevronRight, Hourglass, Pause, Play, RotateCcw, Square } from "lucide-react";
import { lazy, useMemo } from "react";
import { hasEnded } from "../../../../protocol/enums.ts";
import type { NodeFile, RunDetail } from "../../../../protocol/views.ts";
import { waitingText } from "../../../../protocol/waiting.ts";
import { call } from "../../lib/connection.ts";
import { usageText } from "../../lib/format.ts";
import { useQuery } from "../../lib/query.ts";
import { navigate } from "../../lib/route.ts";
import { News } from "../../shell/News.tsx";
import { Button } from "../../ui/Button.tsx";
import { Code } from "../../ui/Code.tsx";
import { Markdown } from "../../ui/Markdown.tsx";
import { Page, Section } from "../../ui/Page.tsx";
import { Paged } from "../../ui/Paged.tsx";
import { Slot } from "../../ui/Slot.tsx";
import { Boundary, Empty, Failure, Loaded, Loading, Notice } from "../../ui/States.tsx";
import { Status } from "../../ui/Status.tsx";
import { Elapsed } from "../../ui/Time.tsx";
import { Requests } from "../../waiting/Requests.tsx";
import { RaiseBudget } from "./Again.tsx";
import { foldGraph } from "./folding.ts";
import { FoldDetail, NodeDetail } from "./NodeDetail.tsx";
import { concerns, countsText, labelOf, Progress, runHref, tally } from "./shared.tsx";
import { Timeline } from "./Timeline.tsx";

const Graph = lazy(async () => ({ default: (await import("./Graph.tsx")).Graph }));

const TABS = { graph: "Graph", timeline: "Timeline", result: "Result" };
const OUTPUTS_PER_PAGE = 50;
/** A wait can begin or end with no event of the run's. */
const WAITS_POLL_MS = 3000;

function Controls({ run }: { run: RunDetail["run"] }) {
  const params = { run_id: run.id };
  const restart = async () =>
    navigate({ sessionId: run.session_id, view: "runs", path: [(await call("workflow.restart", params)).run_id] });
  return (
    <>
      {run.status === "running" && (
        <Button icon={Pause} action={() => call("workflow.pause", params)}>
          Pause
        </Button>
      )}
      {["paused", "interrupted", "failed", "stopped"].includes(run.status) && (
        <Button icon={Play} action={() => call("workflow.resume", params)}>
          Resume
        </Button>
      )}
      {run.budget && run.status !== "queued" && (run.status !== "completed" || run.caveat) && <RaiseBudget run={run} />}
      {hasEnded(run) ? (
        <Button icon={RotateCcw} action={restart}>
          Run again
        </Button>
      ) : (
        <Button icon={Square} action={() => call("workflow.stop", params)}>
          Stop
        </Button>
      )}
    </>
  );
}

function Outputs({ run, nodes }: { run: RunDetail["run"]; nodes: NodeFile[] }) {
  const query = useQuery("dag.get", { run_id: run.id });
  const labels = new Map(nodes.map((node) => [node.node, labelOf(node)]));
  return (
    <Loaded query={query}>
      {({ run: { terminal_outputs: outputs, dir } }) => {
        // A graph's result is its last nodes' outputs. Any other driver returns one of its own.
        const joined =
          typeof run.result === "string" &&
          outputs.length > 0 &&
          outputs.every(({ text }) => (run.result as string).includes(text.slice(0, 200)));
        return (
          <Page>
            {joined ? (
              <Paged items={outputs} size={OUTPUTS_PER_PAGE}>
                {({ node, text }) => (
                  <Section
                    key={node}
                    title={labels.get(node) ?? node}
                    actions={<a href={runHref(run.session_id, run.id, "graph", node)}>Open the node</a>}
                  >
                    <div className="card">
                      <Markdown>{text}</Markdown>
                    </div>
                  </Section>
                )}
              </Paged>
            ) : typeof run.result === "string" ? (
              <Markdown>{run.result || "It returned nothing."}</Markdown>
            ) : (
              <Code>{JSON.stringify(run.result ?? null, null, 2)}</Code>
            )}
            <small>
              The whole result is in <code>{dir}</code>.
            </small>
          </Page>
        );
      }}
    </Loaded>
  );
}

interface Props {
  sessionId: string;
  runId: string;
  tab: string;
  /** A node's id, or a fold's. */
  picked: string | undefined;
}

export function RunScreen({ sessionId, runId, tab, picked }: Props) {
  const live = { sessionId, on: concerns(runId) };
  const detail = useQuery("workflow.detail", { run_id: runId }, live);
  const isOpen = detail.data && !hasEnded(detail.data.run);
  const polled = { ...live, everyMs: isOpen ? WAITS_POLL_MS : undefined };
  const graph = useQuery("dag.get", { run_id: runId, brief: true }, polled);
  const waits = useQuery("tasks.waiting", isOpen ? { id: runId } : undefined, polled).data?.waits ?? [];
  const nodes = graph.data?.run.files;
  const units = useMemo(() => foldGraph(nodes ?? []), [nodes]);
  const error = detail.error ?? graph.error;
  if (error) return <Failure error={error} />;
  if (!detail.data || !nodes) return <Loading />;

  const { run, within, unmetered_steps } = detail.data;
  const counts = tally(nodes);
  const linkTo = (id?: string) => runHref(sessionId, runId, tab, ...(id ? [id] : []));
  const subRunOf = new Map(nodes.map((each) => [each.node, each.sub_run_id]));
  const open = (id: string) => {
    const subRun = subRunOf.get(id);
    return subRun ? runHref(sessionId, subRun) : linkTo(id);
  };
  const node = nodes.find((each) => each.node === picked);
  const fold = node ? undefined : units.find(({ id }) => id === picked);
  const drawing =
    tab === "result" ? (
      hasEnded(run) ? (
        <Outputs run={run} nodes={nodes} />
      ) : (
        <Empty icon={Hourglass} title="The result comes when the run ends" />
      )
    ) : !nodes.length ? (
      <Empty icon={Hourglass} title={hasEnded(run) ? "It ran no nodes" : "No nodes yet"} />
    ) : tab === "timeline" ? (
      <Timeline run={run} nodes={nodes} picked={picked} linkTo={linkTo} />
    ) : (
      <Graph units={units} picked={picked} linkTo={open} />
    );
  return (
    <div className="run">
      <header className="run-head">
        {within && (
          <nav className="line wrap" aria-label="The runs that this is part of">
            {within.map(({ run_id, name }) => (
              <small key={run_id} className="line">
                <a className="clip" href={runHref(sessionId, run_id)}>
                  {name}
                </a>
                <ChevronRight size={12} aria-hidden />
              </small>
            ))}
          </nav>
        )}
        <div className="line">
          <h2 className="clip">{run.name}</h2>
          <Status status={run.status} />
          <span className="grow" />
          <Controls run={run} />
        </div>
        <div className="line wrap">
          <small className="grow">
            {[countsText(counts), usageText({ ...detail.data, unmetered_turns: unmetered_steps })]
              .filter(Boolean)
              .join(" · ")}{" "}
            · <Elapsed from={run.started_at} to={run.ended_at} />
          </small>
          <nav className="segments" aria-label="Views of this run">
            {Object.entries(TABS).map(([id, title]) => (
              <a key={id} href={runHref(sessionId, runId, id)} aria-current={id === tab ? "page" : undefined}>
                {title}
              </a>
            ))}
          </nav>
        </div>
        {isOpen && waits.length > 0 && (
          <small className="clip" title={waits.map(waitingText).join("\n")}>
            {waits.map(waitingText).join(" · ")}
          </small>
        )}
        <Progress counts={counts} />
      </header>
      <div className="run-details">
        {run.error && <Notice tone={run.status === "failed" ? "bad" : "still"}>{run.error}</Notice>}
        {run.caveat && <Notice tone="waiting">{run.caveat}</Notice>}
        <News key={runId} sessionId={sessionId} runId={runId} />
        <Requests sessionId={sessionId} workId={runId} />
        <Slot name="runDetails" props={{ sessionId, runId }} />
      </div>
      <Boundary fallback={<Loading />}>{drawing}</Boundary>
      {node && <NodeDetail key={node.node} sessionId={sessionId} run={run} node={node} linkTo={linkTo} />}
      {fold && <FoldDetail fold={fold} linkTo={linkTo} />}
    </div>
  );
}
