import "@xyflow/react/dist/base.css";
import { Graph as Layout, layout } from "@dagrejs/dagre";
import {
  Background,
  Handle,
  type Node,
  type NodeProps,
  Panel,
  Position,
  ReactFlow,
  useReactFlow,
  useViewportStore,
} from "@xyflow/react";
import { ChevronRight, Layers, Maximize, Minus, Plus } from "lucide-react";
import { useEffect, useMemo } from "react";
import { Button } from "../../ui/Button.tsx";
import { Status, toneOf } from "../../ui/Status.tsx";
import { Elapsed } from "../../ui/Time.tsx";
import type { Unit } from "./folding.ts";
import { countsText, labelOf, Progress, tally } from "./shared.tsx";

const SIZE = { width: 184, height: 56 };
const FIT = { padding: "16px", maxZoom: 1, minZoom: 0.45 } as const;
const GAPS = { nodesep: 14, ranksep: 44 };
/** Beyond this, finding the fewest crossings would hold up the page. */
const MOST_UNTANGLED = 300;

type Box = Node<{ unit: Unit; href: string; picked: boolean }>;
type Shape = [id: string, after: string[]][];

function BoxView({ data: { unit, href, picked } }: NodeProps<Box>) {
  const [node] = unit.members;
  if (!node) return null;
  const counts = unit.members.length > 1 ? tally(unit.members) : undefined;
  return (
    <>
      <Handle type="target" position={Position.Left} isConnectable={false} />
      <a
        className={`box nopan ${counts ? "folded" : ""}`}
        data-tone={counts ? undefined : toneOf(node.status)}
        href={href}
        aria-current={picked || undefined}
        title={counts ? countsText(counts) : labelOf(node)}
        draggable={false}
      >
        <span className="line">
          {counts ? <Layers size={13} aria-hidden /> : <Status status={node.status} markOnly />}
          <b className="clip">{counts ? `${counts.total} × ${node.subagent}` : labelOf(node)}</b>
          {!counts && node.sub_run_id && <ChevronRight size={14} aria-label="opens its own graph" />}
        </span>
        <small className="line">
          {counts ? <Progress counts={counts} /> : <span className="clip grow">{node.subagent}</span>}
          {counts ? (
            `${counts.completed}/${counts.total}`
          ) : node.started_at && (node.ended_at || node.status === "running") ? (
            <Elapsed from={node.started_at} to={node.ended_at} />
          ) : (
            node.status
          )}
        </small>
      </a>
      <Handle type="source" position={Position.Right} isConnectable={false} />
    </>
  );
}

const NODE_TYPES = { box: BoxView };

function inColumns(shape: Shape) {
  const columns = new Map<string, number>();
  const heights: number[] = [];
  return shape.map(([id, after]) => {
    const column = Math.max(-1, ...after.map((each) => columns.get(each) ?? 0)) + 1;
    const row = heights[column] ?? 0;
    columns.set(id, column);
    heights[column] = row + 1;
    return { x: column * (SIZE.width + GAPS.ranksep), y: row * (SIZE.height + GAPS.nodesep) };
  });
}

function place(shape: Shape): { x: number; y: number }[] {
  if (shape.reduce((sum, [, after]) => sum + 1 + after.length, 0) > MOST_UNTANGLED) return inColumns(shape);
  // dagre keeps its nodes in plain objects, where an id such as "constructor" is already taken.
  const key = (id: string) => `#${id}`;
  const graph = new Layout().setGraph({ rankdir: "LR", ...GAPS });
  for (const [id] of shape) graph.setNode(key(id), { ...SIZE });
  for (const [id, after] of shape) for (const from of after) graph.setEdge(key(from), key(id), {});
  layout(graph);
  return shape.map(([id]) => ({ x: graph.node(key(id)).x ?? 0, y: graph.node(key(id)).y ?? 0 }));
}

function Viewport({ boxes }: { boxes: number }) {
  const { fitView, zoomIn, zoomOut } = useReactFlow();
  const room = useViewportStore(({ width, height }) => width * height);
  useEffect(() => {
    if (room && boxes) void fitView(FIT);
  }, [fitView, room, boxes]);
  return (
    <Panel position="bottom-left" className="zoom">
      <Button icon={Plus} label="Zoom in" onClick={() => zoomIn()} />
      <Button icon={Minus} label="Zoom out" onClick={() => zoomOut()} />
      <Button icon={Maximize} label="Fit the whole graph" onClick={() => fitView({ ...FIT, minZoom: 0.05 })} />
    </Panel>
  );
}

export function Graph({
  units,
  picked,
  linkTo,
}: {
  units: Unit[];
  picked: string | undefined;
  linkTo(id: string): string;
}) {
  // Statuses change all the time, and the shape seldom.
  const shape = JSON.stringify(units.map(({ id, after }) => [id, after]));
  const positions = useMemo(() => place(JSON.parse(shape)), [shape]);
  const nodes = units.map(
    (unit, i): Box => ({
      id: unit.id,
      type: "box",
      position: positions[i] ?? { x: 0, y: 0 },
      ...SIZE,
      measured: SIZE,
      data: {
        unit,
        href: linkTo(unit.id),
        picked: unit.id === picked || unit.members.some(({ node }) => node === picked),
      },
    }),
  );
  const edges = units.flatMap(({ id, after, members }) =>
    after.map((source) => ({
      id: `${source} ${id}`,
      source,
      target: id,
      className: members.some(({ status }) => status === "running") ? "feeding" : "",
    })),
  );
  return (
    <div className="graph">
      <ReactFlow
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        aria-label="The run's graph"
        fitView
        fitViewOptions={FIT}
        minZoom={0.05}
        onlyRenderVisibleElements={units.length > MOST_UNTANGLED / 3}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
      >
        <Background gap={20} />
        <Viewport boxes={units.length} />
      </ReactFlow>
    </div>
  );
}
