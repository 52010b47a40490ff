// Reads from a journal's entries what was said or done, and what it cost.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Hit } from "../../../protocol/methods/search.ts";
import { tryParseJson } from "../../../protocol/objects.ts";
import { type Entry, HOST, type Spent } from "../../core/state/entries.ts";

interface OpenTask {
  agent: string;
  handle?: string;
  isCommand: boolean;
}

interface OpenTurn {
  task: string;
  /** Streamed text since the last tool call. A word may span two entries. */
  text: string;
  streamed?: boolean;
  calls: [id: string, text: string][];
  /** Usage rows whose model is told by a later entry. */
  unnamed: number[];
  metered?: boolean;
  priced?: boolean;
}

/** What must be remembered to go on reading a journal later. */
export interface Progress {
  title?: string;
  firstLabel?: string;
  workdir?: string;
  tasks: Record<string, OpenTask>;
  turns: Record<string, OpenTurn>;
}

export interface Sink {
  message(found: Pick<Hit, "task_id" | "instance" | "role" | "seq" | "at_ms">, text: string): void;
  /** Gives the row's id. */
  usage(agent: string, at: number, spent: Spent, gap?: "unmetered" | "unpriced"): number;
  nameModel(rows: number[], model: string): void;
}

const valuesOf = (input: unknown): string =>
  input && typeof input === "object" ? Object.values(input).map(valuesOf).join(" ") : String(input ?? "");

/** The journal has prompts and steers as they were typed, secrets included. The records have them masked. */
function recordOf(records: string, task: string, file: string): string | undefined {
  try {
    return readFileSync(join(records, task, file), "utf8");
  } catch {
    return undefined;
  }
}

export function extract(entry: Entry, progress: Progress, records: string, sink: Sink): void {
  const { tasks, turns } = progress;
  const found = (task_id: string, role: Hit["role"], text: string | undefined) => {
    const task = tasks[task_id];
    if (!task || !text?.trim()) return;
    const instance = task.handle === HOST ? "host" : [task.agent, task.handle].filter(Boolean).join("/");
    sink.message({ task_id, instance, role, seq: entry.seq, at_ms: entry.at }, text);
  };
  if (entry.type === "session") {
    progress.title = entry.title ?? progress.title;
    progress.workdir = entry.workdir ?? progress.workdir;
  } else if (entry.type === "task") {
    const { id, agent, handle, kind, label } = entry.facts;
    tasks[id] = { agent, handle, isCommand: kind === "command" };
    if (kind === "wake") return;
    progress.firstLabel ??= label;
    found(id, "user", recordOf(records, id, "prompt.md") ?? label);
  } else if (entry.type === "task.moved") {
    tasks[entry.task] = { agent: entry.agent, handle: entry.handle, isCommand: false };
  } else if (entry.type === "task.ended") {
    const meta = tryParseJson(recordOf(records, entry.task, "meta.json") ?? "");
    for (const { text } of (meta as { steers?: { text: string }[] } | undefined)?.steers ?? [])
      found(entry.task, "user", text);
    delete tasks[entry.task];
  } else if (entry.type === "turn") {
    turns[entry.id] = { task: entry.task, text: "", calls: [], unnamed: [] };
  }

  const turn = "turn" in entry && entry.turn ? turns[entry.turn] : undefined;
  const task = turn && tasks[turn.task];
  if (!turn || !task) return;
  if (entry.type === "text" && !entry.thinking) {
    turn.text += entry.text;
    turn.streamed = true;
  } else if (entry.type === "tool") {
    found(turn.task, "assistant", turn.text);
    turn.text = "";
    // An external agent may fill in a call after it has begun.
    turn.calls = turn.calls.filter(([id]) => id !== entry.call);
    turn.calls.push([entry.call, `${entry.name} ${valuesOf(entry.input)}`]);
  } else if (entry.type === "tool.ended") {
    const call = turn.calls.find(([id]) => id === entry.call);
    turn.calls = turn.calls.filter((each) => each !== call);
    found(turn.task, "tool", [call?.[1], entry.preview + (entry.rest ?? ""), entry.diff].join("\n"));
  } else if (entry.type === "usage") {
    turn.unnamed.push(sink.usage(task.agent, entry.at, entry, entry.unpriced ? "unpriced" : undefined));
    turn.metered = true;
    turn.priced ||= entry.usd !== undefined || entry.unpriced !== undefined;
  } else if (entry.type === "model.call") {
    const { provider, model, retracts } = entry.call;
    sink.nameModel(turn.unnamed.splice(0), `${provider}/${model}`);
    if (retracts?.text) turn.text = turn.text.slice(0, -retracts.text);
  } else if (entry.type === "turn.ended") {
    for (const [, text] of turn.calls) found(turn.task, "tool", text);
    found(turn.task, "assistant", turn.streamed ? turn.text : entry.output);
    found(turn.task, "error", entry.error);
    if (!task.isCommand && !turn.priced) sink.usage(task.agent, entry.at, {}, turn.metered ? "unpriced" : "unmetered");
    delete turns[entry.turn];
  }
}
