// A step workflow's file. `workflow.schema.json` is generated from this, so the descriptions show in editors.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the descriptions quote the format
import * as z from "zod";
import { boolean, message, optionalBoolean, optionalString, string } from "./common.ts";
import { workerFields } from "./methods/delegation.ts";

const step = z.strictObject({
  id: string
    .regex(/^[\p{L}\p{N}_-]{1,128}$/u, "use 1 to 128 letters, digits, _ and -")
    .describe("Unique in the workflow."),
  agent: string.trim().optional().describe("A roster agent, such as scout, reviewer, writer or builder."),
  workflow: string
    .min(1)
    .optional()
    .describe("A saved workflow to run in place of an agent: a name, or a path from this file."),
  task: message
    .optional()
    .describe(
      "The prompt. ${ID} is a step's output, ${ID.a.b} a field of the JSON in it, ${input} the run's text and ${args.NAME} an argument.",
    ),
  needs: z.array(string).optional().describe("The steps that must complete first."),
  input: z
    .record(string, z.unknown())
    .optional()
    .describe("Values added to the task as JSON, or a sub-workflow's arguments."),
  when: z
    .union([boolean, z.record(string, z.unknown())], {
      error: 'must be JSONLogic, such as {">": [{"var": "scan.count"}, 0]}',
    })
    .optional()
    .describe("JSONLogic over the outputs of its ancestors. False skips the step."),
  fail_fast: optionalBoolean.describe("If this step fails, the run is cancelled."),
  confirm: z
    .union([boolean, message], { error: "must be true, or the question to ask" })
    .optional()
    .describe("A person must agree first, and may then grant the step's `permissions`."),
  kind: z.enum(["generator", ""]).optional().describe("A generator's reply adds steps to the run."),
  consumes_channel: z.array(string).optional().describe("The channels that it may read with swarm_receive."),
  remote: optionalBoolean.describe("Runs on a worker."),
  affinity: z.looseObject({ worker_pool: optionalString }).optional().describe("Runs on a worker of this pool."),
  ...workerFields,
  permissions: workerFields.permissions.describe("The mode that it requests. It never gets more than the run has."),
});
export type Step = z.output<typeof step>;

/** A model wrote it, so it has no say in what the user is asked. */
export const generatedStep = step.extend({ confirm: optionalBoolean });

/** Editors check this too. The host does so itself, in better words. */
const doneBy = { oneOf: [{ required: ["agent", "task"] }, { required: ["workflow"] }] };

export const stepWorkflow = z.strictObject({
  $schema: optionalString,
  name: optionalString.describe("The file's name, if left out."),
  description: optionalString,
  execution_mode: z
    .enum(["bsp", "streaming", ""])
    .optional()
    .describe("bsp, the default, goes level by level. streaming starts each step when its own needs have ended."),
  token_budget: z.number().int().nonnegative().optional().describe("For the whole run. 0 is no limit."),
  steps: z.array(step.meta(doneBy)).min(1, "must have at least one step"),
});
