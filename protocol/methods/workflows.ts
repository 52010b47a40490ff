import * as z from "zod";
import { boolean, budget, inSession, method, mode, number, optionalString, scoped, string } from "../common.ts";
import { runProgress } from "../progress.ts";
import { runStatus } from "../views.ts";

const naming = {
  ...inSession,
  workflow: string.min(1).describe("A name, or the path of a file."),
  input: optionalString,
  args: z.unknown().optional(),
  permissions: mode.optional(),
};

export const workflowMethods = {
  "workflow.run": scoped(
    method(
      "Starts a saved workflow of any format.",
      { ...naming, budget: budget.optional() },
      { run_id: string, status: runStatus, notices: z.array(string) },
    ),
  ),
  "workflow.validate": scoped(
    method("Checks a workflow, and says what it would run. Calls nothing.", naming, {
      errors: z.array(string),
      notices: z.array(string),
      gaps: z.array(string).optional().describe("What it must still be given before it can start."),
      name: optionalString,
      nodes: z.array(
        z.object({ id: string, agent: string, label: optionalString, depends_on: z.array(string), permissions: mode }),
      ),
    }),
  ),
  "workflow.replan": method(
    "Ends the run of a task that waits for a decision, and starts a DAG in its place. `plan` is YAML or JSON with `nodes`.",
    { task_id: string, plan: string, file: optionalString.describe("The name that errors give the plan.") },
    { run_id: string, notices: z.array(string) },
  ),
  "workflow.redo": method(
    "Does one node of an ended run again, and then what depends on it. The reply names the outermost run, which goes on.",
    {
      run_id: string,
      node: string.describe("Its id, its task's id, or its label if no other has the same."),
      prompt: string.trim().min(1).optional().describe("In place of its whole prompt. It is no template."),
      agent: optionalString,
      budget: budget.optional().describe("New caps for the outermost run."),
    },
    { run_id: string, status: runStatus },
  ),
  "workflow.save": method(
    "Checks a workflow file, and stores it in the home as the next version of `NAMESPACE/NAME`.",
    { ...inSession, name: string, file: string },
    { reference: string, version: z.number(), path: string, notices: z.array(string) },
  ),
  "workflow.schema": scoped(
    method("The JSON Schema of a step workflow's file, for editors.", {}, { schema: z.record(string, z.unknown()) }),
  ),
  "workflow.definitions": scoped(
    method("The workflows that can be run by name.", inSession, {
      workflows: z.array(
        z.object({
          name: string,
          path: string,
          scope: z.enum(["project", "home", "shipped"]),
          trusted: boolean,
          format: optionalString,
          description: optionalString,
          args_schema: z.record(string, z.unknown()).optional(),
          error: optionalString,
        }),
      ),
    }),
  ),

  "workflow.test": scoped(
    method(
      "Whether a JSONLogic condition holds for the JSON in a run's result. Without a run, only checks the condition.",
      { condition: z.unknown(), run_id: optionalString },
      { holds: boolean },
    ),
  ),
  "workflow.progress": method(
    "A session's runs, latest first, each with its phases, counts and latest log lines. `GET /chat/SESSION/workflows` gives the same.",
    {
      ...inSession,
      run_id: optionalString.describe("Only this run."),
      task_id: optionalString.describe("Only the runs that this task's tool calls started."),
    },
    { workflows: z.array(runProgress), seq: number },
  ),
};
