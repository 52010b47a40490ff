import { hasEnded, isStuck } from "../../../protocol/enums.ts";
import { resolveHint } from "../../../protocol/format/hints.ts";
import { causeOfFailure, hasFinished, type ListedTask, waitsForReview } from "../../../protocol/format/overview.ts";
import { oneLine, plural } from "../../../protocol/format/text.ts";
import type { InstanceView } from "../../../protocol/views.ts";
import { shownStatus, waitingText } from "../../../protocol/waiting.ts";
import { printCluster } from "../cluster-status.ts";
import type { Context, Flags } from "../context.ts";
import { age, print, printTable, progress, result } from "../output.ts";
import { howToAnswer, type Question } from "../questions.ts";

const RECENT = 20;

function printDecisions(tasks: ListedTask[], questions: Question[]): void {
  for (const row of tasks) {
    for (const { status, task_id } of [...(row.kind === "dag" ? [{ ...row, task_id: row.id }] : []), ...row.nodes]) {
      if (!task_id || !isStuck({ status })) continue;
      const what = oneLine(row.task_summary, 60);
      progress(`Needs a decision (${what}): ${resolveHint(task_id)}`, "yellow");
    }
  }
  for (const question of questions) {
    const what = oneLine("command" in question ? question.command : question.question);
    progress(`Waits for you (${what}): ${howToAnswer(question)}`, "yellow");
  }
}

const taskRow = (row: ListedTask) => [
  row.id,
  row.kind === "dag" ? "run" : row.kind,
  shownStatus(row),
  `${row.counts.completed}/${row.counts.total}`,
  age(row.ended_at ?? row.started_at),
  row.task_summary,
];

const instanceRow = (row: InstanceView) => [
  `${row.agent}/${row.handle}${row.worker ? ` on ${row.worker}` : ""}`,
  shownStatus(row),
  age(row.turnStartedAtMs ?? row.updatedAtMs),
  row.waiting ? waitingText(row.waiting) : (row.error ?? row.step ?? row.title ?? ""),
];

const handOversIn = ({ kind, nodes }: ListedTask) =>
  nodes.flatMap(({ node_id, agent, handed_over_from: former }) => {
    const what = kind === "dag" ? `${node_id} was begun` : "begun";
    return former ? `${what} by ${former.join(", then ")}, and handed over to ${agent}` : [];
  });

/** A row's cause or reason goes under its table, where it has a whole line. */
function notesOn(row: ListedTask): string[] {
  const cause = causeOfFailure(row);
  const notes = [...handOversIn(row), ...(row.waits ?? []).map(waitingText), ...(cause ? [oneLine(cause, 300)] : [])];
  return notes.map((note) => `${row.id}: ${note}`);
}

export async function ps(context: Context<Flags & { all?: boolean }>): Promise<void> {
  const { client, flags } = context;
  const [session_key, status] = await Promise.all([context.findSession(), client.call("cluster.status")]);
  const cluster = status.nats ? status : undefined;
  if (!session_key)
    return result(flags.json, { instances: [], tasks: [], requests: [], questions: [], cluster }, () => {
      print("This directory has no session yet.");
      printCluster(status);
    });
  const [{ instances }, { tasks }, { requests, questions }, { worktrees }] = await Promise.all([
    client.call("subagents.instances", { session_key }),
    client.call("tasks.list", { session_key }),
    client.call("approval.pending", { session_key }),
    client.call("worktree.list", { session_key }),
  ]);
  const review = worktrees.filter(waitsForReview);
  const recent = <Row extends { status: string }>(rows: Row[]) =>
    rows.filter((row, i) => flags.all || i < RECENT || !hasEnded(row));
  result(flags.json, { session_id: session_key, instances, tasks, requests, questions, review, cluster }, () => {
    if (!instances.length && !tasks.length) print("Nothing has been delegated in this session.");
    printDecisions(tasks, [...requests, ...questions]);
    let sections = 0;
    const section = (header: string[], rows: string[][], notes: string[] = []) => {
      if (!rows.length) return;
      if (sections++) print("");
      printTable(header, rows);
      for (const note of notes) print(note);
    };
    const taskSection = (title: string, rows: ListedTask[]) =>
      section([title, "KIND", "STATUS", "DONE", "AGE", "SUMMARY"], rows.map(taskRow), rows.flatMap(notesOn));
    const finished = recent(tasks.filter(hasFinished).sort((a, b) => (b.ended_at ?? 0) - (a.ended_at ?? 0)));
    const others = recent(tasks.filter((row) => !hasFinished(row) && (flags.all || !hasEnded(row))));
    section(
      ["TO REVIEW", "CHANGE", "SUMMARY"],
      review.map(({ task_id, stat, files, label }) => [task_id, stat ?? plural(files.length, "file"), label]),
    );
    taskSection("FINISHED", finished);
    taskSection("IN PROGRESS", others);
    // A failure is told once, with its task.
    const told = new Set([...finished, ...others].flatMap(({ nodes }) => nodes.map(({ task_id }) => task_id)));
    const isNews = (row: InstanceView) => flags.all || row.status !== "failed" || !told.has(row.taskId);
    section(["INSTANCE", "STATUS", "AGE", "DOING"], recent(instances.filter(isNews)).map(instanceRow));
    printCluster(status);
  });
}
