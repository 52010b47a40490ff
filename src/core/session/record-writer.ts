import { existsSync } from "node:fs";
import { join } from "node:path";
import { hasEnded } from "../../../protocol/enums.ts";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { isoTime } from "../../../protocol/format/time.ts";
import { type RecordFiles, writeRecord } from "../../../records/record-files.ts";
import { redact } from "../../config/environment.ts";
import { formerAgents } from "../state/history.ts";
import { nodeStatus, type Run, type Task, type Work } from "../state/state.ts";
import { errorOf, summaryOf, textOf } from "./run-summary.ts";
import type { Session } from "./session.ts";

const TRAIL_MS = 100;
/** While tasks end faster than this, their files wait, so that writing them doesn't slow the work. */
const MAX_TRAIL_MS = 2000;
const SLICE_MS = 4;

function metaOf(work: Work, details: object): string {
  const { id, status, error, facts, used } = work;
  const usage = { input_tokens: used.input, output_tokens: used.output, cost_usd: used.usd, estimated: used.estimated };
  const times = { created_at: isoTime(work.createdAt), ended_at: isoTime(work.endedAt) };
  const meta = {
    id,
    label: facts.label,
    status,
    error,
    parent: facts.parent,
    node: facts.node,
    ...details,
    ...times,
    usage,
  };
  return `${JSON.stringify(meta, null, 2)}\n`;
}

/** The file that holds an ended task's or run's outcome. */
export function outcomeFile(work: Work): "result.md" | "out.md" | "error.md" {
  return work.is === "run" ? "result.md" : work.status === "completed" ? "out.md" : "error.md";
}

/** Keeps the plain-file copy of each task and run. It trails the journal, and catches up before a path is given out. */
export class RecordWriter {
  readonly #session: Session;
  readonly #stale = new Set<Work>();
  #timer: NodeJS.Timeout | undefined;
  #staleSince = 0;
  #lastTouch = 0;

  constructor(session: Session) {
    this.#session = session;
    session.observers.push((entry, changed) => {
      const work = entry.type === "turn" ? session.state.task(entry.task) : changed;
      if (work) this.touch(work);
    });
    session.onClose(() => clearTimeout(this.#timer));
  }

  touch(work: Work): void {
    this.#stale.add(work);
    this.#lastTouch = performance.now();
    if (this.#timer) return;
    this.#staleSince = this.#lastTouch;
    this.#timer = setTimeout(() => this.#trail(), TRAIL_MS).unref();
  }

  /** The path of a record, or of a file in it, which is then up to date on disk. */
  pathOf(work: Work, file = ""): string {
    const directory = this.#session.recordDir(work.id);
    if (this.#stale.has(work) || !existsSync(join(directory, file || "meta.json"))) {
      try {
        this.#write(work);
      } catch (error) {
        const detail = `${work.id} is ${work.status}, but its record could not be written (${messageOf(error)}).`;
        throw new RookeryError("storage_error", detail);
      }
    }
    return join(directory, file);
  }

  outcomePath(work: Work): string {
    return this.pathOf(work, outcomeFile(work));
  }

  /** Stores a list that is too long for a prompt, and returns its path. */
  storeList(name: string, content: string): string {
    const directory = this.#session.recordDir(name);
    writeRecord(directory, { "list.md": content });
    return join(directory, "list.md");
  }

  flush(): void {
    for (const work of this.#stale) this.#write(work);
  }

  #trail(): void {
    const start = performance.now();
    const busy = start - this.#lastTouch < TRAIL_MS / 2 && start - this.#staleSince < MAX_TRAIL_MS;
    this.#timer = undefined;
    try {
      for (const work of busy ? [] : this.#stale) {
        this.#write(work);
        if (performance.now() - start > SLICE_MS) break;
      }
    } catch (error) {
      // The journal has it all; the next change, or the next start, tries again.
      this.#session.background(error);
      return;
    }
    if (this.#stale.size) this.#timer = setTimeout(() => this.#trail(), busy ? TRAIL_MS : 0).unref();
  }

  #write(work: Work): void {
    writeRecord(this.#session.recordDir(work.id), work.is === "task" ? this.#taskFiles(work) : this.#runFiles(work));
    this.#stale.delete(work);
  }

  #taskFiles(task: Task): RecordFiles {
    const session = this.#session;
    const { agent, handle, kind } = task.facts;
    const masked = (text: string) => redact(text, session.setup.secrets);
    const steers = task.steers?.map(({ ref, receipt }) => ({ text: masked(session.read<"steer">(ref).text), receipt }));
    const completed = task.status === "completed";
    return {
      "prompt.md": masked(session.promptAt(task.ref)),
      "out.md": completed ? session.outputOf(task) : undefined,
      "error.md": completed || task.status === "running" ? undefined : task.error,
      "meta.json": metaOf(task, {
        kind,
        agent,
        handed_over_from: formerAgents(task),
        handle,
        turns: task.turns.length,
        steers,
        verdicts: task.verdicts,
      }),
    };
  }

  #runFiles(run: Run): RecordFiles {
    const meta = metaOf(run, { kind: "run", attempt: run.facts.attempt, summary: summaryOf(run) });
    if (!hasEnded(run)) return { "result.md": undefined, "meta.json": meta };
    const problems = [...run.nodes.values()]
      .filter((node) => nodeStatus(node) !== "completed")
      .map((node) => `- ${node.plan.id}: ${[nodeStatus(node), errorOf(node)].filter(Boolean).join(". ")}`);
    const parts = [
      run.status === "completed" ? run.caveat : `The run ended as ${run.status}. ${run.error ?? ""}`,
      textOf(this.#session, run),
      problems.length ? `## Not completed\n\n${problems.join("\n")}` : "",
    ];
    return { "result.md": parts.filter(Boolean).join("\n\n"), "meta.json": meta };
  }
}
