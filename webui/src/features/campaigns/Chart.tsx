import { useEffect, useRef, useState } from "react";
import { durationText } from "../../../../protocol/format/time.ts";
import type { CampaignView, TrialView } from "../../../../protocol/methods/oncall/index.ts";
import { isOpen } from "../../../../protocol/methods/oncall/text.ts";

const HEIGHT = 190;
const MARGIN = { top: 14, right: 14, bottom: 24, left: 62 };
const ROOM_PER_LABEL = 56;

interface Point {
  x: number;
  y: number;
  label: string;
  /** A trial's result, as opposed to a reading on the way. */
  mark?: "best" | "result" | "provisional";
}

/** Round values that span the range. */
function ticksOver(low: number, high: number): number[] {
  const span = high - low || Math.abs(high) || 1;
  const unit = 10 ** Math.floor(Math.log10(span / 3));
  const step = unit * ([1, 2, 5].find((each) => span / (each * unit) <= 4) ?? 10);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  const count = Math.min(6, Math.max(1, last - first)) + 1;
  return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(12)));
}

function tickText(value: number): string {
  if (value && Math.abs(value) < 1e-3) return value.toExponential();
  return value.toLocaleString("en", {
    notation: Math.abs(value) < 1e6 ? "standard" : "compact",
    maximumSignificantDigits: 6,
  });
}

function Plot({ points, baseline, name }: { points: Point[]; baseline?: number; name: string }) {
  const frame = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);
  const values = [...points.map(({ y }) => y), ...(baseline === undefined ? [] : [baseline])];
  const ticks = ticksOver(Math.min(...values), Math.max(...values));
  const [low = 0, high = 1] = [ticks[0], ticks.at(-1)];
  const isCurve = !points[0]?.mark;
  const pad = isCurve ? 0 : 0.5;
  const [from, to] = [(points[0]?.x ?? 0) - pad, (points.at(-1)?.x ?? 0) + pad];
  const right = Math.max(MARGIN.left, width - MARGIN.right);
  const across = (x: number) => MARGIN.left + ((x - from) / (to - from || 1)) * (right - MARGIN.left);
  const up = (y: number) => MARGIN.top + ((high - y) / (high - low || 1)) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  const labelled: Point[] = [];
  for (const point of points) {
    const last = labelled.at(-1);
    if (!last || across(point.x) - across(last.x) >= ROOM_PER_LABEL) labelled.push(point);
  }
  return (
    <div ref={frame} className="campaign-chart">
      <svg width={width} height={HEIGHT} role="img" aria-label={name}>
        {ticks.map((tick) => (
          <g key={tick}>
            <line className="grid" x1={MARGIN.left} x2={right} y1={up(tick)} y2={up(tick)} />
            <text x={MARGIN.left - 8} y={up(tick) + 4} textAnchor="end">
              {tickText(tick)}
            </text>
          </g>
        ))}
        {labelled.map(({ x, label }) => (
          <text key={x} x={across(x)} y={HEIGHT - 5} textAnchor="middle">
            {label}
          </text>
        ))}
        {baseline !== undefined && (
          <line className="baseline" x1={MARGIN.left} x2={right} y1={up(baseline)} y2={up(baseline)} />
        )}
        {isCurve ? (
          <polyline points={points.map(({ x, y }) => `${across(x)},${up(y)}`).join(" ")} />
        ) : (
          points.map(({ x, y, label, mark }) => (
            <circle key={x} className={mark} cx={across(x)} cy={up(y)} r={mark === "best" ? 6 : 4}>
              <title>{`${label}: ${y}`}</title>
            </circle>
          ))
        )}
      </svg>
    </div>
  );
}

function Figure({ title, points, view }: { title: string; points: Point[]; view: CampaignView }) {
  const has = (mark: Point["mark"]) => points.some((point) => point.mark === mark);
  return (
    <figure className="card campaign-figure">
      <figcaption className="line wrap">
        <b className="campaign-facts">{title}</b>
        {has("best") && <small className="key best">best</small>}
        {has("provisional") && <small className="key provisional">so far</small>}
        {view.baseline && <small className="key baseline">baseline</small>}
      </figcaption>
      <Plot points={points} baseline={view.baseline?.value} name={title} />
    </figure>
  );
}

/** The metric of each trial that succeeded or still runs. */
export function ResultsChart({ view }: { view: CampaignView }) {
  const points = view.trials.flatMap((trial, x): Point[] => {
    const y = trial.readings[view.metric ?? ""];
    if (typeof y !== "number" || (trial.status !== "succeeded" && !isOpen(trial))) return [];
    const mark = trial.id === view.best?.trial ? "best" : isOpen(trial) ? "provisional" : "result";
    return [{ x, y, label: trial.id, mark }];
  });
  const better = view.goal ? `, ${view.goal === "min" ? "lower" : "higher"} is better` : "";
  return (
    view.trials.length > 1 &&
    points.length > 0 && <Figure title={`${view.metric} by trial${better}`} points={points} view={view} />
  );
}

export function CourseChart({ view, trial }: { view: CampaignView; trial: TrialView }) {
  const points = (trial.series ?? []).map(([x = 0, y = 0]) => ({ x, y, label: durationText(Math.round(x)) }));
  return points.length > 1 && <Figure title={`${view.metric} over time`} points={points} view={view} />;
}
