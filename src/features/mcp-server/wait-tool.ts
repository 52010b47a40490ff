// What stands in for the inbox of a model outside the host.

import type * as z from "zod";
import { hasEnded } from "../../../protocol/enums.ts";
import { cut, oneLine } from "../../../protocol/format/text.ts";
import type { waitTool } from "../../../protocol/methods/toolbox.ts";
import { RecordWriter } from "../../core/session/record-writer.ts";
import type { Session } from "../../core/session/session.ts";
import type { QuestionFacts } from "../../core/state/entries.ts";
import { lineage, speakerOf, type Work } from "../../core/state/state.ts";
import { waitsBelow } from "../../core/task/wait-reasons.ts";
import { waitFor } from "../../core/turn/wait.ts";
import { MAX_OUTPUT } from "../../tools/tool.ts";
import { findWork, runReport, taskReport } from "../../views/reports.ts";

/** Each cuts one wait short, so that the model can tell the user. Later waits sit it out. */
const told = new WeakSet<QuestionFacts>();
const toldStuck = new WeakMap<Work, number>();

const stageOf = (work: Work) => (work.is === "task" ? work.turns.length : 0);

export function askLine({ state }: Session, { id, work, action, question }: QuestionFacts): string {
  const asker = state.task(work);
  if (!action) return `${question} (rookery answer ${id} ANSWER)`;
  const what = oneLine(`${action.description}: ${action.subject}`, 400);
  return `${asker ? speakerOf(asker) : state.run(work) ? work : "This call"} asks: ${what} (rookery approve ${id})`;
}

function reportOf(session: Session, work: Work, room: number) {
  if (work.is === "run") return runReport(session, work);
  const report = taskReport(session, work);
  if (report.output === undefined || report.output.length <= room) return report;
  return {
    ...report,
    output: `${cut(report.output, room)}…`,
    output_file: session.service(RecordWriter).outcomePath(work),
  };
}

export async function wait(
  { ids, until, timeout_seconds }: z.output<typeof waitTool.params>,
  session: Session,
): Promise<z.output<typeof waitTool.result>> {
  const { state } = session;
  const works = new Set<Work>(ids.map((id) => findWork(session, id)));
  const isMine = (work: Work | undefined) => lineage(work).some((each) => works.has(each));
  const questions = () => [...state.questions.values()].filter(({ work }) => isMine(state.work.get(work)));
  const stuck = () => [...state.stuck].filter(isMine);
  const isOver = () =>
    (until === "any" && works.values().some(hasEnded)) ||
    questions().some((question) => !told.has(question)) ||
    stuck().some((work) => toldStuck.get(work) !== stageOf(work));
  const waitSignal = AbortSignal.timeout(Math.ceil(timeout_seconds * 1000));
  await waitFor(session, { waitSignal }, [...works], isOver);

  for (const question of questions()) told.add(question);
  for (const work of stuck()) toldStuck.set(work, stageOf(work));
  const cutOff = stuck().filter(({ status }) => status === "interrupted");
  const needed = [
    ...questions().map((question) => askLine(session, question)),
    ...cutOff.map(
      ({ is, id }) =>
        `${id} was interrupted (rookery ${is === "run" ? `workflow resume ${id}` : `resolve ${id} retry`})`,
    ),
  ];
  const blocked = new Set(stuck().flatMap(lineage));
  const shown = [...works].filter((work) => hasEnded(work) || blocked.has(work));
  const room = Math.floor(MAX_OUTPUT / 2 / shown.length);
  return {
    running: [...works].filter((work) => !hasEnded(work)).map(({ id }) => id),
    waits: waitsBelow(session, ...works),
    needs_user: needed.length ? needed : undefined,
    results: shown.map((work) => reportOf(session, work, room)),
  };
}
