import * as z from "zod";
import { message, method, number, optionalBoolean, string } from "../common.ts";
import { taskReport } from "../views.ts";

const depth = z.enum(["quick", "normal", "deep"]);
export type ResearchDepth = z.output<typeof depth>;

const task = message.describe("The whole question, with what you know already: the agent sees nothing else.");
const web = optionalBoolean.describe("Let it search and read the web too, which the user may be asked about.");
const started = { session_id: string, ...taskReport.shape, notices: z.array(string).optional() };

export const researchTools = {
  research: method(
    "Have a read-only agent answer one question that takes a lot of reading, and wait for it. You get a summary, and the paths of its longer notes, so your own context stays small. Call it several times in one reply to look into separate things at once.",
    {
      task,
      depth: depth
        .default("normal")
        .describe("quick: one lookup. normal: a checked answer. deep: exhaustive, and split among more agents."),
      web,
    },
    { ...started, artifacts: z.array(z.object({ path: string, bytes: number })) },
  ),
  background: method(
    "Start a long read-only investigation that you don't need in order to go on. It returns at once, and the result arrives by itself in a later message: don't poll. Its session_id is for send_message, read_session and cancel_agent.",
    { task, web },
    started,
  ),
};
