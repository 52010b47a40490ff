import * as z from "zod";
import { inSession, method, mode, optionalString, scoped, string } from "../common.ts";
import { taskReport, waits } from "../views.ts";
import { runReport } from "./delegation.ts";

/** Many MCP clients give up on a call after a minute, and the outcome would be lost with it. */
export const TIMEOUT_SECONDS = 45;

const waitSeconds = z.number().nonnegative().max(3600).default(TIMEOUT_SECONDS);

/** For a model that has no inbox. */
export const waitTool = method(
  "Wait for tasks and runs that you started, and get their results. It returns once they have ended, when one needs a decision or the user's approval, or at the timeout. The work goes on either way: call it again with the ids in `running`.",
  {
    ids: z.array(string).min(1).max(1000).describe("Each a task_id or a run_id."),
    until: z.enum(["all", "any"]).default("all"),
    timeout_seconds: waitSeconds.describe("0 only looks. Your client may give up on a call after a minute."),
  },
  {
    running: z.array(string),
    waits: waits.optional(),
    needs_user: z.array(string).optional().describe("What only the user can answer, and how."),
    results: z.array(z.union([taskReport.extend({ output_file: optionalString }), runReport])),
  },
);

export const toolboxMethods = {
  "toolbox.list": scoped(
    method("The tools for a model outside the host, as `rookery mcp` serves them.", inSession, {
      tools: z.array(z.object({ name: string, description: string, inputSchema: z.record(string, z.unknown()) })),
    }),
  ),
  "toolbox.call": scoped(
    method(
      "Calls one of those tools with a model's rights, not the user's.",
      {
        ...inSession,
        name: string,
        input: z.unknown().optional(),
        permissions: mode.optional().describe("Narrower than the session's mode."),
        patience_seconds: waitSeconds.describe("A tool that waits then returns, and its work goes on."),
      },
      { text: string },
    ),
  ),
};
