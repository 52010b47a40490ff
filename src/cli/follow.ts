// Stays with work until it ends: shows its progress, asks its questions, and stops it on Ctrl-C.

import { createInterface } from "node:readline/promises";
import type { Client } from "../../protocol/client.ts";
import { hasEnded, questionIdOf, sessionIdOf } from "../../protocol/enums.ts";
import { RookeryError } from "../../protocol/errors.ts";
import type { SessionEvent } from "../../protocol/events.ts";
import { resolveHint } from "../../protocol/format/hints.ts";
import type { TaskReport } from "../../protocol/views.ts";
import type { Context, WorkFlags } from "./context.ts";
import { insideAgent } from "./host-process.ts";
import { belongsTo, LiveView } from "./live-view.ts";
import { EXIT, printJson, printReply, progress, result } from "./output.ts";
import { askInPlace, describe, howToAnswer, type Question } from "./questions.ts";
import { isSessionNotice, watchWaiting } from "./waiting.ts";

/** A wait outlasts a restart of the host: the work does too. */
export async function patiently<T>(wait: () => Promise<T>): Promise<T> {
  for (let lost = 0; ; lost++) {
    const start = Date.now();
    try {
      return await wait();
    } catch (error) {
      const gone = error instanceof RookeryError && error.kind === "disconnected";
      if (!gone || /does not answer|client is closed/.test(error.message) || lost > 100) throw error;
      if (Date.now() - start < 100) await new Promise((resolve) => setTimeout(resolve, 100));
    }
  }
}

/** Puts the work's questions to the user one by one. Resolves with the first, if there is no terminal to ask on. */
function handleQuestions(client: Client, workId: string, view: LiveView) {
  const open = new Map<string, AbortController>();
  let queue = Promise.resolve();
  const { promise: unanswerable, resolve } = Promise.withResolvers<Question>();
  const stop = client.onQuestion(({ method, params }) => {
    if (method === "approval.closed" || method === "clarify.closed") return open.get(questionIdOf(params))?.abort();
    // An agent can't answer, and the user is asked where they are.
    if (insideAgent || !params.work_ids.includes(workId)) return;
    if (!process.stdin.isTTY || !process.stderr.isTTY) return resolve(params);
    const closed = new AbortController();
    open.set(questionIdOf(params), closed);
    queue = queue.then(async () => {
      if (closed.signal.aborted) return;
      view.endLine();
      const terminal = createInterface({ input: process.stdin, output: process.stderr }).on("SIGINT", () =>
        process.emit("SIGINT"),
      );
      await askInPlace(client, terminal, params, closed.signal).catch(() => {});
      terminal.close();
    });
  });
  return {
    unanswerable,
    stop() {
      stop();
      for (const closed of open.values()) closed.abort();
    },
  };
}

export interface Following<Outcome> {
  /** The task or run. */
  id: string;
  /** A seq from before it started. */
  afterSeq: number;
  view: LiveView;
  show(event: SessionEvent): void;
  wait(): Promise<Outcome>;
}

/** Gives the outcome, or else the exit code of why it didn't wait for one. */
export async function follow<Outcome extends object>(
  { client, flags }: Context,
  work: Following<Outcome>,
): Promise<Outcome | number> {
  const { id, view } = work;
  let interrupted = false;
  const interrupt = () => {
    if (interrupted) process.exit(EXIT.interrupted);
    interrupted = true;
    view.note("Cancelling…");
    client.call("subagent.interrupt", { subagent_id: id }).catch(() => {});
  };
  process.on("SIGINT", interrupt);
  const questions = handleQuestions(client, id, view);
  const stopWatching = watchWaiting(client, { id }, (text) => view.waiting(text));
  try {
    await client.subscribe(sessionIdOf(id), work.show, { afterSeq: work.afterSeq });
    const first = await Promise.race([patiently(work.wait).then((outcome) => ({ outcome })), questions.unanswerable]);
    if ("outcome" in first) return interrupted ? EXIT.interrupted : first.outcome;
    view.note(`${describe(first)}\nThe work waits. To answer: ${howToAnswer(first)}`, "yellow");
    if (flags.json) printJson({ id, status: "waiting", question: first });
    return EXIT.waiting;
  } finally {
    stopWatching();
    questions.stop();
    process.off("SIGINT", interrupt);
  }
}

/** Work that a task may hand on to. */
export interface Sequel {
  show(event: SessionEvent): void;
  /** Follows it and gives the exit code, if there is any such work. */
  follow(output: string): Promise<number> | undefined;
}

/** Follows a task that was just started, unless --background says not to, and prints what came of it. */
export async function finishTask(
  context: Context<WorkFlags>,
  started: { task_id: string },
  afterSeq: number,
  name: string,
  sequel?: Sequel,
): Promise<number> {
  const { client, flags } = context;
  const { task_id } = started;
  if (flags.background) {
    result(flags.json, started, task_id);
    if (!flags.json) progress(`${name} is at work. \`rookery logs -f ${task_id}\` follows it.`);
    return EXIT.ok;
  }
  const view = new LiveView(Boolean(process.stdout.isTTY && !flags.json));
  const { promise: shown, resolve: sawEnd } = Promise.withResolvers<void>();
  const notices = new Set<string>();
  const report = await follow(context, {
    id: task_id,
    afterSeq,
    view,
    show(event) {
      if (!belongsTo(event, task_id) && !isSessionNotice(event)) return;
      view.show(event);
      if (event.type === "notice") notices.add(event.payload.text);
      sequel?.show(event);
      if (event.type === "task.ended") sawEnd();
    },
    async wait() {
      const outcome = await client.call("task.wait", { task_id });
      // The answer can overtake the last of the text.
      if (hasEnded(outcome)) await shown;
      return outcome;
    },
  });
  view.endLine();
  if (typeof report === "number") return report;
  const next = sequel?.follow(report.output ?? "");
  if (next) return next;
  return concludeTask(context, report, name, view.showedText, notices);
}

/** Prints what came of a task, but for the text and the notices that were shown already, and gives the exit code. */
export function concludeTask(
  { flags }: Context,
  report: TaskReport,
  name: string,
  showedText = false,
  notices = new Set<string>(),
): number {
  const { task_id } = report;
  if (flags.json) printJson(report);
  else if (report.output !== undefined && !showedText) printReply(report.output);
  if (report.worktree?.diff_file)
    progress(`On ${report.worktree.branch}: ${report.worktree.stat}. To bring it back: rookery merge ${task_id}`);
  const problem = report.worktree?.problem;
  if (problem && !notices.has(problem)) progress(problem, "yellow");
  if (report.status === "completed") return EXIT.ok;
  progress(
    `${name} ${report.status === "running" ? "waits for a decision below it. See `rookery ps`." : `${report.status}: ${report.error}`}`,
    "red",
  );
  if (hasEnded(report)) return EXIT.failed;
  if (report.status !== "running") progress(`To decide: ${resolveHint(task_id)}`);
  return EXIT.waiting;
}
