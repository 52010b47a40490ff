import * as z from "zod";
import { method, optionalFlag, optionalText, positive } from "../common.ts";
import { runReport } from "./delegation.ts";

export const workflowTools = {
  workflow: method(
    "Run a saved workflow by name, and wait for its result. Pick this when the user names one, or when one fits the work better than a DAG of your own. An unknown name gets the list of them.",
    {
      name: optionalText.describe("Its name, or the path of its file."),
      workflow: optionalText.describe("The same as `name`."),
      args: z.unknown().optional().describe("Its arguments, as JSON."),
      task: optionalText.describe("Its input, as text."),
      maxConcurrent: positive.optional(),
      maxCostUsd: z.number().positive().optional(),
      wait: optionalFlag.describe("false runs it in the background; its result then arrives by itself."),
    },
    runReport.shape,
  ),
};
