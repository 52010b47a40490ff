import * as z from "zod";
import { message, method, optionalCount, optionalText, positive, text } from "../common.ts";
import { taskStatus } from "../views.ts";

const session_id = text.describe("What background returned, any task's id, or AGENT/HANDLE.");

export const messagingTools = {
  send_message: method(
    "Tell a sub-agent something. If it is at work and can be steered, the message goes into its running turn. Otherwise it is queued as a new turn, whose reply arrives by itself.",
    { session_id, message },
    { delivery: z.enum(["steered", "queued"]), task_id: text, detail: text },
  ),
  read_session: method(
    "Read the latest of a sub-agent's transcript. Use it when the user asks, or to decide on a correction, not to wait for a result.",
    {
      session_id,
      limit: positive.max(200).default(20).describe("How many messages."),
      before: optionalCount.describe("The `earlier` of the last page."),
    },
    {
      status: taskStatus,
      record_dir: text,
      earlier: optionalCount,
      messages: z.array(z.object({ role: text, text, calls: z.array(text).optional(), error: optionalText })),
    },
  ),
  cancel_agent: method(
    "Stop all that a sub-agent is doing, with what it started. Its conversation is kept.",
    { session_id },
    { cancelled: z.array(text).describe("The tasks that it stopped."), status: taskStatus },
  ),
};
