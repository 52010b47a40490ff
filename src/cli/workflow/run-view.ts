import { hasEnded, type NodeStatus } from "../../../protocol/enums.ts";
import type { EventType, Payload, SessionEvent } from "../../../protocol/events.ts";
import { phaseText } from "../../../protocol/format/run.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { duration } from "../../../protocol/format/time.ts";
import type { PhaseCounts } from "../../../protocol/progress.ts";
import type { NodeFile } from "../../../protocol/views.ts";
import { LiveView } from "../live-view.ts";
import { paint, plain, type progress } from "../output.ts";
import { isSessionNotice } from "../waiting.ts";

type Style = Parameters<typeof progress>[1];

/** The line that an event of the run adds to its progress. An event for phases or logs needs only an entry here. */
const LINES: { [Type in EventType]?: (payload: Payload<Type>) => [text: string, style?: Style] } = {
  "workflow.phase": ({ title }) => [`── ${oneLine(title, 200)}`, "cyan"],
  "workflow.log": ({ text, warning }) => [text, warning ? "yellow" : undefined],
  "workflow.caveat": ({ text }) => [text, "yellow"],
  notice: ({ text }) => [text, "yellow"],
  "dag.run_updated": ({ status }) => [`The run is ${status}.`],
};

const MARKS: Record<NodeStatus, [mark: string, style: Style] | undefined> = {
  pending: undefined,
  running: ["▸", "dim"],
  completed: ["✓", "green"],
  failed: ["✗", "red"],
  cancelled: ["✗", "dim"],
  skipped: ["-", "dim"],
  exception: ["!", "yellow"],
  interrupted: ["!", "yellow"],
};

const MAX_LIVE_ROWS = 8;
const REDRAW_MS = 200;

interface ShownNode {
  name: string;
  status: NodeStatus;
  /** The latest status that got a line. A node is pending between its turns, which is no new start. */
  told?: NodeStatus;
  since?: number;
  /** Its latest tool. */
  doing?: string;
}

/** A run and its sub-runs as they go: a line for each node that ends, and on a terminal a live block of the running ones. */
export class RunView extends LiveView {
  /** What goes before the names of each run's nodes. */
  readonly #prefixes = new Map<string, string>();
  readonly #nodes = new Map<string, ShownNode>();
  readonly #byWork = new Map<string, ShownNode>();
  /** A sub-run starts just before its parent says that it is one. */
  #started: Payload<"dag.run_started"> | undefined;
  readonly #ticker = process.stderr.isTTY ? setInterval(() => this.#draw(), REDRAW_MS).unref() : undefined;
  #rowsDrawn = 0;
  /** Those of the outermost run that have workers. */
  #phases: PhaseCounts[] = [];

  constructor(runId: string, known: NodeFile[] = []) {
    super(false);
    this.#prefixes.set(runId, "");
    for (const { node, node_summary, status, started_at, task_id } of known) {
      const shown = Object.assign(this.#node(runId, node, node_summary), { status, since: started_at });
      if (!task_id) continue;
      this.#byWork.set(task_id, shown);
      this.#prefixes.set(task_id, `${shown.name} / `);
    }
  }

  close(): void {
    clearInterval(this.#ticker);
    this.endLine();
    if (this.#phases.length) this.note(this.#phaseRows().join(" · "));
  }

  override endLine(): void {
    if (this.#rowsDrawn) process.stderr.write(`\x1b[${this.#rowsDrawn}A\x1b[J`);
    this.#rowsDrawn = 0;
  }

  override show(event: SessionEvent): void {
    const { type, payload } = event;
    if (type === "dag.run_started") this.#started = payload;
    const worker = "turn_id" in payload ? this.#byWork.get(payload.turn_id?.split(".")[0] ?? "") : undefined;
    if (worker && type === "tool.start") worker.doing = payload.name;
    else if (worker && type === "notice") this.note(`${worker.name}: ${payload.text}`, "yellow");
    else if (isSessionNotice(event)) super.show(event);
    if (worker || !("run_id" in payload) || !this.#prefixes.has(payload.run_id ?? "")) return;
    if (type === "dag.run_started" || type === "dag.nodes_added") this.#add(payload);
    else if (type === "dag.node_updated") this.#update(payload);
    else if (type === "workflow.agents" && !this.#prefixes.get(payload.run_id))
      this.#phases = payload.phases.filter(({ title, total }) => title && total);
    const line = (LINES[type] as ((payload: unknown) => [string, Style?]) | undefined)?.(payload);
    if (line) this.note(...line);
  }

  #node(runId: string, id: string, label?: string): ShownNode {
    const name = this.#prefixes.get(runId) + oneLine(label || id, 60);
    return this.#nodes.getOrInsertComputed(`${runId} ${id}`, () => ({ name, status: "pending" }));
  }

  #add({ run_id, nodes }: Payload<"dag.nodes_added">): void {
    for (const { id, node_summary } of nodes) this.#node(run_id, id, node_summary);
  }

  #update({ run_id, node: id, status, task_id, error }: Payload<"dag.node_updated">): void {
    const node = this.#node(run_id, id);
    if (task_id) this.#byWork.set(task_id, node);
    if (task_id && task_id === this.#started?.run_id) {
      this.#prefixes.set(task_id, `${node.name} / `);
      this.#add(this.#started);
    }
    const [mark, style] = MARKS[status] ?? [];
    const isNews = node.status !== status && node.told !== status;
    node.status = status;
    if (mark) node.told = status;
    if (status === "running") node.since ??= Date.now();
    if (!mark || !isNews || (status === "running" && this.#ticker)) return;
    const took = node.since && hasEnded(node) ? ` (${duration(Date.now() - node.since)})` : "";
    const word = status === "completed" || status === "running" ? "" : ` ${status}`;
    this.note(`${mark} ${node.name}${word}${took}${error ? `: ${oneLine(error, 300)}` : ""}`, style);
  }

  #phaseRows(): string[] {
    return this.#phases.slice(-MAX_LIVE_ROWS).map((phase) => `${oneLine(phase.title)}: ${phaseText(phase)}`);
  }

  #draw(): void {
    // The user is typing an answer.
    if (process.stdin.isRaw) return;
    const nodes = [...this.#nodes.values()];
    const running = nodes.filter(({ status }) => status === "running");
    const rows = running
      .slice(0, MAX_LIVE_ROWS)
      .map(({ name, since = Date.now(), doing = "" }) => `▸ ${name} ${duration(Date.now() - since)} ${doing}`);
    rows.push(
      ...this.#phaseRows(),
      `${nodes.filter(hasEnded).length} of ${nodes.length} done, ${running.length} running`,
    );
    // A row that wrapped could not be erased, and a character can be two columns wide.
    const room = (row: string) => Math.floor(((process.stderr.columns || 80) - 1) / (/[^ -~▸]/.test(row) ? 2 : 1));
    this.endLine();
    process.stderr.write(
      rows.map((row) => `${paint("cyan", plain(oneLine(row, room(row))), process.stderr)}\n`).join(""),
    );
    this.#rowsDrawn = rows.length;
  }
}
