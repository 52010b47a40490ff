// What the agents of one investigation know of each other. All of it is read from the journal.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { hasEnded } from "../../../protocol/enums.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { isRecord } from "../../../protocol/objects.ts";
import { RecordWriter } from "../../core/session/record-writer.ts";
import type { Session } from "../../core/session/session.ts";
import type { Task, Work } from "../../core/state/state.ts";

const MAX_TASKS = 40;
const MAX_SOURCES = 30;
/** Each vendor has its own names for these tools. */
const READS = /read|fetch|view/i;

/** What an agent's calls read without an error. */
function sourcesOf(session: Session, task: Task): string[] {
  const asked = new Map<string, string>();
  const read = new Set<string>();
  for (const ref of task.turns.flatMap((turn) => turn.entries)) {
    const entry = session.journal.read(ref);
    if (entry.type === "tool" && READS.test(entry.name) && isRecord(entry.input)) {
      const { path, file_path, filePath, url } = entry.input;
      const source = path ?? file_path ?? filePath ?? url;
      if (typeof source === "string") asked.set(entry.call, oneLine(source, 200));
    } else if (entry.type === "tool.ended" && entry.ok) {
      const source = asked.get(entry.call);
      if (source) read.add(source);
    }
  }
  return [...read];
}

function describe(session: Session, task: Task): string {
  const done = task.status === "completed";
  const sources = sourcesOf(session, task);
  const more = sources.length > MAX_SOURCES ? `, and ${sources.length - MAX_SOURCES} more` : "";
  return [
    `- ${done ? "done" : hasEnded(task) ? task.status : "active"}: ${JSON.stringify(task.facts.label)}`,
    ...(sources.length ? [`  Read: ${sources.slice(0, MAX_SOURCES).join(", ")}${more}`] : []),
    ...(done ? [`  Answer: ${session.service(RecordWriter).outcomePath(task)}`] : []),
  ].join("\n");
}

/** The ledger for a new member of a tree, and the records that it points to. Undefined for the first. */
export function ledgerOf(session: Session, tree: string | undefined): { text: string; readable: string[] } | undefined {
  if (tree === undefined) return undefined;
  const members = [...session.state.work.values()]
    .filter((work): work is Task => work.is === "task" && (work.facts.options?.research && treeOf(work)) === tree)
    .slice(-MAX_TASKS);
  if (!members.length) return undefined;
  const intro =
    "Other agents in this investigation. Leave their questions to them, and read a finished answer before you open its sources again.";
  return {
    text: `<exploration_ledger>\n${intro}\n${members.map((task) => describe(session, task)).join("\n")}\n</exploration_ledger>`,
    readable: members.map(({ id }) => session.recordDir(id)),
  };
}

/** All research that one task asks for, at any remove, is one tree. */
export function treeOf({ id, facts }: Task): string {
  return facts.options?.research?.tree ?? id;
}

/** The notes that some work, and all that it started, wrote with `write_artifact`. */
export function artifactsOf(session: Session, work: Work): { path: string; bytes: number }[] {
  if (work.is !== "task") return [];
  const folder = join(session.recordDir(work.id), "artifacts");
  const names = statSync(folder, { throwIfNoEntry: false }) ? readdirSync(folder).sort() : [];
  return [
    ...names.map((name) => join(folder, name)).map((path) => ({ path, bytes: statSync(path).size })),
    ...(work.started ?? []).flatMap((child) => artifactsOf(session, child)),
  ];
}
