import * as z from "zod";
import { budget, count, flag, inSession, method, mode, optionalText, scoped, text } from "../common.ts";
import { runProgress } from "../progress.ts";
import { runStatus } from "../views.ts";

const naming = {
  ...inSession,
  workflow: text.min(1).describe("A name, or the path of a file."),
  input: optionalText,
  args: z.unknown().optional(),
  permissions: mode.optional(),
};

export const workflowMethods = {
  "workflow.run": scoped(
    method(
      "Starts a saved workflow of any format.",
      { ...naming, budget: budget.optional() },
      { run_id: text, status: runStatus, notices: z.array(text) },
    ),
  ),
  "workflow.validate": scoped(
    method("Checks a workflow, and says what it would run. Calls nothing.", naming, {
      errors: z.array(text),
      notices: z.array(text),
      gaps: z.array(text).optional().describe("What it must still be given before it can start."),
      name: optionalText,
      nodes: z.array(
        z.object({ id: text, agent: text, label: optionalText, depends_on: z.array(text), permissions: mode }),
      ),
    }),
  ),
  "workflow.replan": method(
    "Ends the run of a task that waits for a decision, and starts a DAG in its place. `plan` is YAML or JSON with `nodes`.",
    { task_id: text, plan: text, file: optionalText.describe("The name that errors give the plan.") },
    { run_id: text, notices: z.array(text) },
  ),
  "workflow.save": method(
    "Checks a workflow file, and stores it in the home as the next version of `NAMESPACE/NAME`.",
    { ...inSession, name: text, file: text },
    { reference: text, version: z.number(), path: text, notices: z.array(text) },
  ),
  "workflow.schema": scoped(
    method("The JSON Schema of a step workflow's file, for editors.", {}, { schema: z.record(text, z.unknown()) }),
  ),
  "workflow.definitions": scoped(
    method("The workflows that can be run by name.", inSession, {
      workflows: z.array(
        z.object({
          name: text,
          path: text,
          scope: z.enum(["project", "home", "shipped"]),
          trusted: flag,
          format: optionalText,
          description: optionalText,
          args_schema: z.record(text, z.unknown()).optional(),
          error: optionalText,
        }),
      ),
    }),
  ),

  "workflow.test": scoped(
    method(
      "Whether a JSONLogic condition holds for the JSON in a run's result. Without a run, only checks the condition.",
      { condition: z.unknown(), run_id: optionalText },
      { holds: flag },
    ),
  ),
  "workflow.progress": method(
    "A session's runs, latest first, each with its phases, counts and latest log lines. `GET /chat/SESSION/workflows` gives the same.",
    {
      ...inSession,
      run_id: optionalText.describe("Only this run."),
      task_id: optionalText.describe("Only the runs that this task's tool calls started."),
    },
    { workflows: z.array(runProgress), seq: count },
  ),
};
