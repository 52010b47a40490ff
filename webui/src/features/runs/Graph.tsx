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
import { useEffect, useEffectEvent, useMemo, useRef, useSyncExternalStore } from "react";
import { hasEnded } from "../../../../protocol/enums.ts";
import { shownStatus, waitingText } from "../../../../protocol/waiting.ts";
import { Button } from "../../ui/Button.tsx";
import { Status, toneOf } from "../../ui/Status.tsx";
import { Elapsed } from "../../ui/Time.tsx";
import type { Unit } from "./folding.ts";
import { countsText, foldLabel, labelOf, Progress, tally } from "./shared.tsx";

const SIZE = { width: 184, height: 56 };
const FIT = { padding: "16px", maxZoom: 1, minZoom: 0.45 } as const;
const GAPS = { nodesep: 14, ranksep: 44 };
/** Beyond this, finding the fewest crossings would hold up the page. */
const MAX_UNTANGLED = 300;
const MAX_FITTED = 100;

/** On a phone, a chain fits only from top to bottom. */
const narrow = matchMedia("(width < 760px)");

function onResize(listener: () => void): () => void {
  narrow.addEventListener("change", listener);
  return () => narrow.removeEventListener("change", listener);
}

type Box = Node<{ unit: Unit; href: string; picked: boolean }>;
type Shape = [id: string, after: string[], phase: string][];

function BoxView({
  data: { unit, href, picked },
  targetPosition = Position.Left,
  sourcePosition = Position.Right,
}: NodeProps<Box>) {
  const [node] = unit.members;
  if (!node) return null;
  const counts = unit.members.length > 1 ? tally(unit.members) : undefined;
  return (
    <>
      <Handle type="target" position={targetPosition} isConnectable={false} />
      <a
        className={`box nopan ${counts ? "folded" : ""}`}
        data-tone={counts ? undefined : toneOf(shownStatus(node))}
        href={href}
        aria-current={picked || undefined}
        title={
          counts
            ? countsText(counts)
            : [labelOf(node), node.waiting && waitingText(node.waiting)].filter(Boolean).join("\n")
        }
        draggable={false}
      >
        <span className="line">
          {counts ? <Layers size={13} aria-hidden /> : <Status status={shownStatus(node)} markOnly />}
          <b className="clip">{counts ? foldLabel(unit.members) : labelOf(node)}</b>
          {!counts && node.sub_run_id && <ChevronRight size={14} aria-label="opens its own graph" />}
        </span>
        <small className="line">
          {counts ? (
            <Progress counts={counts} />
          ) : (
            <span className="clip grow">{[node.phase, node.subagent].filter(Boolean).join(" · ")}</span>
          )}
          {counts ? (
            `${counts.completed}/${counts.total}`
          ) : node.started_at && (node.ended_at || shownStatus(node) === "running") ? (
            <Elapsed from={node.started_at} to={node.ended_at} />
          ) : (
            shownStatus(node)
          )}
        </small>
      </a>
      <Handle type="source" position={sourcePosition} isConnectable={false} />
    </>
  );
}

const NODE_TYPES = { box: BoxView };

/** A box's column is one past those that it follows. With `phases`, it is its phase's. */
function inColumns(shape: Shape, phases?: string[]) {
  const columns = new Map<string, number>();
  const heights: number[] = [];
  return shape.map(([id, after, phase]) => {
    const column = phases?.indexOf(phase) ?? Math.max(-1, ...after.map((each) => columns.get(each) ?? 0)) + 1;
    const row = heights[column] ?? 0;
    columns.set(id, column);
    heights[column] = row + 1;
    return { x: column * (SIZE.width + GAPS.ranksep), y: row * (SIZE.height + GAPS.nodesep) };
  });
}

function place(shape: Shape, isNarrow: boolean): { positions: { x: number; y: number }[]; upright: boolean } {
  const edges = shape.reduce((sum, [, after]) => sum + after.length, 0);
  // A script's workers declare no dependencies.
  if (!edges) return { positions: inColumns(shape, [...new Set(shape.map(([, , phase]) => phase))]), upright: false };
  if (shape.length + edges > MAX_UNTANGLED) return { positions: inColumns(shape), upright: false };
  // dagre keeps its nodes in plain objects, where an id such as "constructor" is already taken.
  const key = (id: string) => `#${id}`;
  const graph = new Layout().setGraph(isNarrow ? { rankdir: "TB", ...GAPS, ranksep: 24 } : { rankdir: "LR", ...GAPS });
  for (const [id] of shape) graph.setNode(key(id), { ...SIZE });
  // Given its edges backwards, dagre puts the nodes of a column in the order that they were declared in.
  for (const [id, after] of shape.toReversed()) for (const from of after) graph.setEdge(key(from), key(id), {});
  layout(graph);
  const positions = shape.map(([id]) => ({ x: graph.node(key(id)).x ?? 0, y: graph.node(key(id)).y ?? 0 }));
  return { positions, upright: isNarrow };
}

/** Gives back the earlier object for each that hasn't changed, so that only the others are drawn again. */
function useSteady<Item>(items: Item[]): Item[] {
  const earlier = useRef(new Map<string, Item>());
  const now = items.map((item) => {
    const text = JSON.stringify(item);
    return [text, earlier.current.get(text) ?? item] as const;
  });
  earlier.current = new Map(now);
  return now.map(([, item]) => item);
}

function Viewport({ units }: { units: Unit[] }) {
  const { fitView, zoomIn, zoomOut } = useReactFlow();
  const room = useViewportStore(({ width, height }) => width * height);
  const fit = useEffectEvent(() => {
    if (units.length <= MAX_FITTED) return fitView(FIT);
    // Too large to show whole, so it opens where the work has got to.
    const front = units.filter(({ members }) => members.some((node) => node.started_at && !hasEnded(node)));
    return fitView({ ...FIT, maxZoom: 0.7, nodes: front.length ? front : units.slice(0, 1) });
  });
  const boxes = units.length;
  useEffect(() => {
    if (room && boxes) void fit();
  }, [room, boxes]);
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
  const shape = JSON.stringify(units.map(({ id, after, members }) => [id, after, members[0]?.phase ?? ""]));
  const isNarrow = useSyncExternalStore(onResize, () => narrow.matches);
  const { positions, upright } = useMemo(() => place(JSON.parse(shape), isNarrow), [shape, isNarrow]);
  const nodes = units.map(
    (unit, i): Box => ({
      id: unit.id,
      type: "box",
      targetPosition: upright ? Position.Top : Position.Left,
      sourcePosition: upright ? Position.Bottom : Position.Right,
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
        nodes={useSteady(nodes)}
        edges={useSteady(edges)}
        nodeTypes={NODE_TYPES}
        aria-label="The run's graph"
        fitView={units.length <= MAX_FITTED}
        fitViewOptions={FIT}
        minZoom={0.05}
        onlyRenderVisibleElements={units.length > MAX_FITTED}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
      >
        <Background gap={20} />
        <Viewport key={String(upright)} units={units} />
      </ReactFlow>
    </div>
  );
}
