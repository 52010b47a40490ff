import * as z from "zod";
import {
  boolean,
  budget,
  handle,
  inSession,
  message,
  method,
  mode,
  number,
  optionalBoolean,
  optionalString,
  scoped,
  string,
  target,
  usage,
} from "../common.ts";
import { taskReport } from "../views.ts";

const ofTurn = { ...inSession, task_id: string };

export const turnMethods = {
  "turn.send": scoped(
    method(
      "Sends a turn to the host, or to the instance that `target` names.",
      {
        ...inSession,
        content: message,
        target: z.object({ agent: string, handle }).optional(),
        media: z.array(string).max(32).optional(),
        busy: z.enum(["inject", "queue"]).optional(),
        permissions: mode.optional().describe("For this turn alone."),
        budget: budget.optional(),
        idempotency_key: string.max(256).optional(),
      },
      { turn_id: string, task_id: string, accepted: boolean, steer_id: optionalString, new_instance: optionalBoolean },
    ),
  ),
  "turn.cancel": scoped(
    method(
      "Cancels a lane's running and queued turns, and returns once they have ended. With `keep_queued`, the messages that wait behind the current turn run next.",
      { ...inSession, target: target.optional(), keep_queued: boolean.optional() },
      { cancelled: boolean },
    ),
  ),
  "turn.settle": method(
    "Returns once a host turn, the background work that the host started since, and the wake-ups from that, have all ended or need a decision. `last` is the latest turn among them; `usage` is the session's.",
    ofTurn,
    { last: taskReport, usage },
  ),
  "turn.abort": method("Cancels all that `turn.settle` would wait for.", ofTurn, { cancelled: number }),
};
