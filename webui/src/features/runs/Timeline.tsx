import { VList } from "virtua";
import { duration } from "../../../../protocol/format/time.ts";
import type { NodeFile, RunDetail } from "../../../../protocol/views.ts";
import { shownStatus } from "../../../../protocol/waiting.ts";
import { toneOf } from "../../ui/Status.tsx";
import { useNow } from "../../ui/Time.tsx";
import { labelOf } from "./shared.tsx";

const TICKS = [0, 0.25, 0.5, 0.75];
/** A shorter wait for a slot is only the time that it takes to start. */
const NOTABLE_WAIT_MS = 250;

const LEGEND = {
  blocked: "waits on other nodes",
  "queued-for": "waits for a slot or its lane",
  "span working": "running",
  "span good": "completed",
};

interface Lane {
  name: string;
  nodes: NodeFile[];
}

function lanesOf(nodes: NodeFile[]): Lane[] {
  const lanes = new Map<string, Lane>();
  const begins = (node: NodeFile) => node.started_at ?? Number.MAX_SAFE_INTEGER;
  for (const node of nodes.toSorted((a, b) => begins(a) - begins(b))) {
    const name = `${node.subagent}/${node.instance ?? node.node}`;
    const lane = lanes.get(name) ?? { name, nodes: [] };
    lanes.set(name, lane);
    lane.nodes.push(node);
  }
  return [...lanes.values()];
}

/** The dependency that ended last, or that has yet to: the one that the node really waited on. */
function awaitedBy(node: NodeFile, byId: Map<string, NodeFile>): NodeFile | undefined {
  const ends = (each: NodeFile) => each.ended_at ?? Number.MAX_SAFE_INTEGER;
  return node.depends_on.flatMap((id) => byId.get(id) ?? []).sort((a, b) => ends(b) - ends(a))[0];
}

interface Props {
  run: RunDetail["run"];
  nodes: NodeFile[];
  picked: string | undefined;
  linkTo(id: string): string;
}

export function Timeline({ run, nodes, picked, linkTo }: Props) {
  const now = Math.max(useNow(), Date.now());
  const end = run.ended_at ?? now;
  const span = Math.max(end - run.started_at, 1);
  const byId = new Map(nodes.map((node) => [node.node, node]));
  const between = (from: number, to: number) => ({
    left: `${(100 * (from - run.started_at)) / span}%`,
    width: `${(100 * (to - from)) / span}%`,
  });

  function waits(node: NodeFile): string {
    const awaited = awaitedBy(node, byId);
    const queued = node.queued_at ? (node.started_at ?? node.ended_at ?? end) - node.queued_at : 0;
    return [awaited && `after ${labelOf(awaited)}`, queued > NOTABLE_WAIT_MS && `queued ${duration(queued)}`]
      .filter(Boolean)
      .join(", ");
  }

  function bars(node: NodeFile, first: boolean) {
    const { queued_at, started_at, ended_at = end } = node;
    const about = [labelOf(node), shownStatus(node), started_at && duration(ended_at - started_at), waits(node)]
      .filter(Boolean)
      .join(", ");
    return (
      <span key={node.node}>
        {first && node.depends_on.length > 0 && (
          <i className="blocked" style={between(run.started_at, queued_at ?? ended_at)} />
        )}
        {queued_at && <i className="queued-for" style={between(queued_at, started_at ?? ended_at)} />}
        {started_at && (
          <a
            className={`span ${toneOf(shownStatus(node))}`}
            style={between(started_at, ended_at)}
            href={linkTo(node.node)}
            title={about}
            aria-current={node.node === picked || undefined}
          >
            <span className="unseen">{about}</span>
          </a>
        )}
      </span>
    );
  }

  return (
    <div className="timeline">
      <small className="lane axis">
        <span>Lane</span>
        <span className="track">
          {TICKS.map((share) => (
            <span key={share} style={{ left: `${share * 100}%` }}>
              {share ? duration(span * share) : "0"}
            </span>
          ))}
        </span>
      </small>
      <VList className="lanes" data={lanesOf(nodes)}>
        {({ name, nodes: [first, ...rest] }: Lane) => (
          <div key={name} className="lane">
            {first && (
              <a className="lane-name" href={linkTo(first.node)} title={name}>
                <span className="clip">{rest.length ? name : labelOf(first)}</span>
                <small className="clip">{waits(first) || name}</small>
              </a>
            )}
            <span className="track">
              {first && bars(first, true)}
              {rest.map((node) => bars(node, false))}
            </span>
          </div>
        )}
      </VList>
      <small className="legend line wrap">
        {Object.entries(LEGEND).map(([className, meaning]) => (
          <span key={className} className="line">
            <i className={className} /> {meaning}
          </span>
        ))}
      </small>
    </div>
  );
}
