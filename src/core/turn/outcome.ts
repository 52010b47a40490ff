// How a turn ends. An empty or oversized reply is a failure.

import { messageOf, overLimit } from "../../../protocol/errors.ts";
import { cut } from "../../../protocol/format/text.ts";
import { redact } from "../../config/environment.ts";
import { Crashed, CutOff, Outage, type PendingSteer, QuotaSpent } from "../session/backend.ts";
import type { Session } from "../session/session.ts";
import type { TurnEnd } from "../state/entries.ts";
import type { Task, TurnRecord } from "../state/state.ts";
import { retryOrFail } from "../task/continuing.ts";

const MAX_ERROR = 8000;

export interface TurnOutcome {
  status: TurnEnd;
  output?: string;
  error?: string;
  quota?: QuotaSpent;
  outage?: boolean;
}

export function outcomeOfReply(session: Session, task: Task, output: string): TurnOutcome {
  const { messageBytes } = session.setup.config.limits;
  if (!/\S/.test(output) && !task.earlier)
    return { status: "failed", error: "The agent ended its turn without saying anything." };
  if (output.length * 3 > messageBytes && Buffer.byteLength(output) > messageBytes)
    return outcomeOfError(session, task, overLimit("messageBytes", messageBytes, "The reply is too long"));
  return { status: "completed", output: redact(output, session.setup.secrets) };
}

export function outcomeOfError(session: Session, task: Task, error: unknown): TurnOutcome {
  const reason = redact(messageOf(error) ?? "", session.setup.secrets);
  const text = cut(reason, MAX_ERROR) || "The agent failed and gave no reason.";
  if (error instanceof QuotaSpent && error.noCredit)
    return { status: "failed", error: `The account of "${task.facts.agent}" has no credit. ${text}`, quota: error };
  // A person's turn is not held back: they are told at once.
  if (error instanceof QuotaSpent)
    return { status: task.facts.depth ? "interrupted" : "failed", error: text, quota: error };
  if (error instanceof Crashed) return retryOrFail(task, text);
  return { status: error instanceof CutOff ? "interrupted" : "failed", error: text, outage: error instanceof Outage };
}

/** Ends a turn in the journal, with a true receipt for each steer that it never took in. */
export function recordTurnEnd(session: Session, turn: TurnRecord, outcome: TurnOutcome, workedMs?: number): void {
  for (const steer of turn.task.steers ?? []) {
    if (!steer.receipt) session.append({ type: "receipt", steer: steer.id, turn: turn.id, receipt: "unread" });
  }
  session.append({
    type: "turn.ended",
    turn: turn.id,
    status: outcome.status,
    output: outcome.output,
    error: outcome.error,
    workedMs,
  });
}

/** The steers that a cut-off left for the turn which takes the work up. */
export function steersOwed(session: Session, { task, placed }: TurnRecord): PendingSteer[] {
  if (!placed && task.turns.at(-2)?.status !== "interrupted") return [];
  // Only `read` proves that a steer is in the conversation; an external agent may have lost one that it accepted.
  const owed = task.steers?.filter(({ receipt }) => (placed ? !receipt : receipt !== "read")) ?? [];
  return owed.map(({ id, ref }) => ({ id, text: session.read<"steer">(ref).text }));
}
