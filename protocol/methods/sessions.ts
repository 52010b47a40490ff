import * as z from "zod";
import {
  boolean,
  budget,
  inSession,
  method,
  mode,
  number,
  only,
  optionalBoolean,
  optionalNumber,
  optionalString,
  positive,
  scoped,
  string,
} from "../common.ts";
import { APPROVAL_CHOICES } from "../enums.ts";
import { approvalRequest, clarifyRequest, messageRow, openDecision, seq, sessionInfo, sessionRow } from "../views.ts";

const settings = {
  title: string.max(200).optional(),
  permissions: mode.optional(),
  budget: budget.optional(),
  env: z.record(string, string).optional().describe("The environment for this session's agents. Held in memory only."),
};

export const page = { before: optionalNumber, limit: positive.optional() };
export const whole = optionalBoolean.describe("Don't shorten long messages and tool results.");
export const modeMenu = z.array(z.object({ id: string, name: optionalString }));

export const sessionMethods = {
  "session.create": method(
    "Starts a session.",
    {
      workdir: optionalString,
      client: string.min(1).max(200).optional().describe("The program that it belongs to, if not the user's own."),
      ...settings,
    },
    { session_id: string, info: sessionInfo },
  ),
  "session.configure": method("Changes a session's settings.", { ...inSession, ...settings }, { info: sessionInfo }),
  "session.list": method(
    "Sessions, latest first. `before` is an `updated_at`.",
    {
      ...page,
      query: optionalString,
      workdir: optionalString,
      own: optionalBoolean.describe("Leave out those that belong to a `client`."),
    },
    { sessions: z.array(sessionRow) },
  ),
  "session.resume": scoped(
    method(
      "A session's main conversation.",
      { ...inSession, ...page, whole },
      { session_id: string, info: sessionInfo, messages: z.array(messageRow), seq },
    ),
  ),
  "session.close": method("Frees an idle session's memory and agents. It opens again when used.", inSession, {
    ok: boolean,
  }),
  "session.delete": method(
    "Deletes an idle session, with its journal, records and worktrees. Refused if it has files that can't be brought back.",
    inSession,
    { deleted: boolean },
  ),
  "session.set_mode": method(
    "Reads or sets the effort tier that instances inherit.",
    { ...inSession, mode: optionalString, clear: optionalBoolean },
    { mode: string.nullable(), availableModes: modeMenu },
  ),
  "turn.subscribe": scoped(
    method(
      "Streams a session's events: all after `after_seq`, or else the running turns so far and what follows.",
      { ...inSession, after_seq: number.nonnegative().optional(), only: only.optional() },
      { subscription_id: string, running: boolean, seq },
    ),
  ),
  "session.notices": scoped(
    method(
      "The latest notices that belong to no turn: the session's own, or with `run_id` that run's.",
      { ...inSession, run_id: optionalString },
      { notices: z.array(z.object({ id: number, text: string, at_ms: number })) },
    ),
  ),
  "turn.unsubscribe": scoped(method("Ends a subscription.", { subscription_id: string }, { unsubscribed: boolean })),
  "approval.pending": scoped(
    method("Open approvals, questions and decisions, of one session or of all.", inSession, {
      requests: z.array(approvalRequest),
      questions: z.array(clarifyRequest),
      decisions: z.array(openDecision),
    }),
  ),
  "approval.respond": method(
    "Answers an approval. `ok` is false if it is no longer open.",
    { ...inSession, approval_id: string, choice: z.enum(APPROVAL_CHOICES), feedback: optionalString },
    { ok: boolean },
  ),
  "clarify.respond": method(
    "Answers a question. `ok` is false if it is no longer open.",
    { request_id: string, answer: string },
    { ok: boolean },
  ),
};
