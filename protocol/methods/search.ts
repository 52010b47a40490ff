import * as z from "zod";
import {
  boolean,
  inSession,
  message,
  method,
  number,
  optionalBoolean,
  optionalNumber,
  optionalString,
  positive,
  scoped,
  string,
  usage,
} from "../common.ts";
import { USAGE_GROUPS } from "../enums.ts";
import { turnRow } from "../views.ts";

const hit = z.object({
  session_id: string,
  title: string.describe("The session's."),
  workdir: string,
  task_id: string,
  instance: string.describe("AGENT/HANDLE, `host`, or the agent of a task that has no instance."),
  role: z.enum(["user", "assistant", "tool", "error"]),
  seq: number.describe("Of the journal entry with which it was complete."),
  at_ms: number,
  snippet: string.describe("Plain text around the words."),
});
export type Hit = z.output<typeof hit>;

const sums = usage.extend({ unpriced: optionalBoolean.describe("Some usage had no price; the cost leaves it out.") });
const usageRow = sums.extend({ key: string.describe("Empty for an unknown model."), title: optionalString });
export type UsageRow = z.output<typeof usageRow>;

export const searchMethods = {
  "search.query": method(
    'Messages that hold all of the words and "quoted phrases", latest first, in one session or else in all.',
    {
      ...inSession,
      query: message.max(1000),
      limit: positive.max(1000).default(20),
      offset: number.int().min(0).default(0),
    },
    { hits: z.array(hit), total: number },
  ),
  "usage.summary": method(
    "Tokens and dollars, in one session or else in all. Days come oldest first, and other rows dearest first.",
    { ...inSession, by: z.enum(USAGE_GROUPS).default("agent"), since_ms: optionalNumber.describe("Epoch ms.") },
    { rows: z.array(usageRow), total: sums },
  ),
  "work.find": scoped(
    method(
      "The task or run that a name stands for: an id, a node's id, AGENT/HANDLE, or the start of just one id or instance.",
      { ...inSession, name: message },
      {
        id: string,
        ended: boolean,
        agent: optionalString,
        handle: optionalString,
        after_seq: number.describe("A subscription from here sees all of it."),
      },
    ),
  ),
  "transcript.export": scoped(
    method(
      "A whole transcript. `name` is `host` or as for `work.find`; without it, all of the session.",
      { ...inSession, name: optionalString },
      {
        session_id: string,
        title: string,
        conversations: z.array(z.object({ name: string, rows: z.array(turnRow) })),
      },
    ),
  ),
};
