// Looking at a change, commenting on its lines, and seeing what changed since.
import { RookeryError } from "../../../protocol/errors.ts";
import { cut, oneLine } from "../../../protocol/format/text.ts";
import type { LineComment } from "../../../protocol/methods/review.ts";
import type { ParsedParams, Result } from "../../../protocol/methods.ts";
import { redact } from "../../config/environment.ts";
import { agentOf } from "../../core/session/roster.ts";
import type { Session } from "../../core/session/session.ts";
import type { Task } from "../../core/state/state.ts";
import { delegate } from "../../core/task/delegate.ts";
import { USER } from "../../core/turn/caller.ts";
import { steer } from "../../core/turn/steering.ts";
import type { Git } from "../../lib/git.ts";
import { diffOf } from "./changes.ts";
import { taskChange } from "./checkpoints.ts";
import { followUp } from "./follow-up.ts";
import { type Change, changedFiles, Reviews, type Round } from "./review-list.ts";
import { changeOf, showChange } from "./shown.ts";
import { findSubject, withWorktrees } from "./subject.ts";
import { gitIn } from "./worktrees.ts";

const MAX_QUOTED_CHARS = 200;

interface Trees {
  from: string;
  to: string;
}

function parseRange(range: string): Trees {
  const [from = "", to = ""] = range.split("..");
  return { from, to };
}

/** The change as it is now. If it is `shown`, a merge may land it. */
async function wholeOf(session: Session, { id, tasks, tree }: Change, shown: boolean) {
  if (tree) {
    const subject = findSubject(session, id);
    const { change, diff }: { change: Trees & { snapshot: string }; diff?: string } = await (shown
      ? showChange(session, subject, true)
      : withWorktrees(subject, () => changeOf(session, subject)));
    return { ...change, diff, git: gitIn(session, tree.repository) };
  }
  const writers = tasks.filter(changedFiles).sort((a, b) => a.ref - b.ref);
  const last = writers.toSorted((a, b) => (a.end ?? Number.MAX_VALUE) - (b.end ?? Number.MAX_VALUE)).at(-1);
  const end = last && (await taskChange(session, last));
  const start = writers[0] && writers[0] !== last ? await taskChange(session, writers[0]) : end;
  if (!start || !end) throw new RookeryError("not_found", `${id} has changed no files.`);
  return { ...end, from: start.from, diff: undefined, snapshot: undefined };
}

export async function look(
  session: Session,
  change: Change,
  { since, range, max_chars }: ParsedParams<"review.diff">,
): Promise<Result<"review.diff">> {
  const whole = await wholeOf(session, change, !range);
  const { git } = whole;
  const round = session.service(Reviews).things.get(change.id)?.at(-1);
  // From another base, other people's work would pass for the agent's answer.
  const earlier = round?.from === whole.from && (await git.succeeds("cat-file", "-e", round.to)) ? round.to : undefined;
  const { from, to } = range ? parseRange(range) : { from: (since && earlier) || whole.from, to: whole.to };
  const isCurrent = to === whole.to && (from === whole.from || from === earlier);
  const diff = (isCurrent && from === whole.from && whole.diff) || (await diffOf(git, { from, to }));
  return {
    diff: cut(diff, max_chars),
    truncated: diff.length > max_chars,
    range: `${from}..${to}`,
    snapshot: isCurrent ? whole.snapshot : undefined,
    reviewed: Boolean(earlier),
    since: from === earlier && (since || from !== whole.from),
  };
}

/** Each comment under the line that it is about, since the agent's own numbers may have moved on. */
async function quoted(git: Git, { from, to }: Trees, comments: LineComment[]) {
  const files = new Map<string, string[]>();
  const result: { path: string; text: string }[] = [];
  const inOrder = comments.toSorted((a, b) => a.path.localeCompare(b.path) || a.line - b.line);
  for (const { path, line, side, text } of inOrder) {
    const blob = `${side === "old" ? from : to}:${path}`;
    if (!files.has(blob)) {
      const content = String(await git.bytes(["cat-file", "blob", blob], { codes: [0, 128] }));
      files.set(blob, content ? content.replace(/\n$/, "").split("\n") : []);
    }
    const code = files.get(blob)?.[line - 1];
    if (code === undefined) {
      const where = `${oneLine(path)} ${side === "old" ? "before" : "after"} this change`;
      throw new RookeryError(
        "invalid_params",
        `There is no line ${line} in ${where}. Paths start at the top of the repository.`,
      );
    }
    const place = side === "old" ? `${path}, removed line ${line}` : `${path}:${line}`;
    result.push({ path, text: `${place}\n> ${oneLine(code, MAX_QUOTED_CHARS)}\n${text.trim()}` });
  }
  return result;
}

async function deliver(
  session: Session,
  { id, label }: Change,
  task: Task,
  prompt: string,
): Promise<Round["sent"][number]> {
  const lane = task.status === "running" ? task.instance?.key : undefined;
  const steered = lane === undefined ? undefined : await steer(session, lane, prompt);
  if (steered?.status === "injected") return { task_id: steered.turn.task.id, delivery: "steer", part: id };
  const { kind, handle } = task.facts;
  const say = () =>
    delegate(session, USER, undefined, () => ({ agent: agentOf(session, task), handle, prompt, label, chat: true }));
  const next = kind === "chat" ? (await say()).task : followUp(session, task, prompt, label);
  return { task_id: next.id, delivery: "follow_up", part: id };
}

export async function sendComments(
  session: Session,
  change: Change,
  { comments, range, idempotency_key: key }: ParsedParams<"review.send">,
): Promise<Round["sent"]> {
  const reviews = session.service(Reviews);
  const repeated = key && reviews.things.get(change.id)?.find((round) => round.key === key);
  if (repeated) return repeated.sent;
  if (change.tree?.state === "discarded") throw new RookeryError("invalid_params", `${change.id} was discarded.`);
  const whole = await wholeOf(session, change, false);
  const trees = range ? parseRange(range) : whole;
  const { parts = [change] } = change;
  const authorOf = ({ path }: { path: string }) =>
    parts.findLast(({ tree }) => tree?.files.includes(path)) ?? parts.at(-1);
  const sent: Round["sent"] = [];
  for (const [part, own] of Map.groupBy(await quoted(whole.git, trees, comments), authorOf)) {
    if (part?.work.is !== "task") continue;
    const opening = "The user has reviewed your change. Deal with each comment, and then say what you did.";
    const prompt = redact([opening, ...own.map(({ text }) => text)].join("\n\n"), session.secrets.values);
    sent.push(await deliver(session, part, part.work, prompt));
  }
  reviews.record(change.id, { from: whole.from, to: trees.to, key, sent });
  return sent;
}
