import * as z from "zod";
import { method, optionalBoolean, optionalString, positive, string } from "../common.ts";
import { runReport } from "./delegation.ts";

export const workflowTools = {
  workflow: method(
    `Run many sub-agents to a fixed plan. It costs far more than one agent, so pick it when the user asks for a workflow, when one check must cover many files, or when findings should be challenged before they are believed.
With \`name\`, it runs a saved workflow and waits for its result. These are shipped: audit {target, dimensions, depth: quick|normal|deep} finds faults and keeps those that skeptics can't refute ("the diff" is a target); investigate {question, target, breadth: focused|normal|wide} gives one cited answer; panel {question, n, criteria} weighs rival proposals; implement {spec, target, depth} builds, reviews and tests a change. An unknown name gets the list of all.
With \`script\`, it runs JavaScript that you write, in the background: call workflow_guide first. What the script returns arrives by itself in a later message, so don't poll.`,
    {
      name: optionalString.describe("A saved workflow's name, or the path of its file."),
      workflow: optionalString.describe("The same as `name`."),
      script: optionalString.describe("The whole script, from `export const meta`."),
      scriptPath: optionalString.describe("A script's file, in place of `script`."),
      args: z.unknown().optional().describe("Its arguments, as JSON. Lists of files go here, not in the script."),
      task: optionalString.describe("Its input, as text."),
      model: optionalString.describe("For a script's workers that name none."),
      allowedTools: z.array(string).optional().describe("For a script's workers that name none."),
      maxConcurrent: positive.optional(),
      maxCostUsd: z.number().positive().optional(),
      wait: optionalBoolean.describe("true for a name and false for a script, if left out."),
      resumeFromRunId: optionalString.describe(
        "An ended run of this script. Calls that you didn't change are not redone.",
      ),
    },
    runReport.shape,
  ),
};
