import * as z from "zod";
import { flag, method, optionalText, scoped } from "../common.ts";

export const runTestMethods = {
  "workflow.test": scoped(
    method(
      "Whether a JSONLogic condition holds for the JSON in a run's result. Without a run, only checks the condition.",
      { condition: z.unknown(), run_id: optionalText },
      { holds: flag },
    ),
  ),
};
