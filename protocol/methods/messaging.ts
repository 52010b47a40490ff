import * as z from "zod";
import { message, method, optionalNumber, optionalString, positive, string } from "../common.ts";
import { taskStatus } from "../views.ts";

const session_id = string.describe("What background returned, any task's id, or AGENT/HANDLE.");

export const messagingTools = {
  send_message: method(
    "Tell a sub-agent something. If it is at work and can be steered, the message goes into its running turn. Otherwise it is queued as a new turn, whose reply arrives by itself.",
    { session_id, message },
    { delivery: z.enum(["steered", "queued"]), task_id: string, detail: string },
  ),
  read_session: method(
    "Read the latest of a sub-agent's transcript. Use it when the user asks, or to decide on a correction, not to wait for a result.",
    {
      session_id,
      limit: positive.max(200).default(20).describe("How many messages."),
      before: optionalNumber.describe("The `earlier` of the last page."),
    },
    {
      status: taskStatus,
      record_dir: string,
      earlier: optionalNumber,
      messages: z.array(
        z.object({ role: string, text: string, calls: z.array(string).optional(), error: optionalString }),
      ),
    },
  ),
  cancel_agent: method(
    "Stop all that a sub-agent is doing, with what it started. Its conversation is kept.",
    { session_id },
    { cancelled: z.array(string).describe("The tasks that it stopped."), status: taskStatus },
  ),
};
