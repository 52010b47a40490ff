// What a flow file may say. The keys are flo-ai's, plus `agent`, `permissions`, `isolation`, `variables` and `max_steps`.
import * as z from "zod";
import { mode, optionalBoolean, optionalString, positive, string } from "../../../../protocol/common.ts";
import { isRecord } from "../../../../protocol/objects.ts";

const name = string.min(1).max(200);
const fields = z.record(string, z.unknown());
const scalar = z.union([string, z.number(), z.boolean()]);

/** A list of one may be written without its brackets. */
const listOf = <Item extends z.ZodType>(item: Item) =>
  z.preprocess((value) => (value === undefined || Array.isArray(value) ? value : [value]), z.array(item));

/** An entry may be written as just its name. */
const orName = <Entry extends z.ZodType>(entry: Entry) =>
  z.preprocess((value) => (typeof value === "string" ? { name: value } : value), entry);

/** YAML reads a key with nothing after it as null, which here means that it was left out. */
const section = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.preprocess(
    (value) =>
      isRecord(value) && Object.values(value).includes(null)
        ? Object.fromEntries(Object.entries(value).filter(([, each]) => each !== null))
        : value,
    z.strictObject(shape),
  );

const input_filter = listOf(name).optional();
const sampling = { temperature: z.number().min(0).max(2).optional(), max_tokens: positive.optional() };

const model = orName(
  z.looseObject({ provider: optionalString, name: optionalString, model_id: optionalString, ...sampling }),
);
export type ModelSyntax = z.output<typeof model>;

export interface FieldSyntax {
  name?: string;
  type: "str" | "int" | "float" | "bool" | "enum" | "literal" | "object" | "array";
  description?: string;
  required?: boolean;
  default_value_prompt?: string;
  values?: { value: string | number | boolean; description?: string; examples?: unknown[] }[];
  fields?: FieldSyntax[];
  items?: FieldSyntax;
}

const field: z.ZodType<FieldSyntax> = z.lazy(() =>
  section({
    name: name.optional(),
    type: z.enum(["str", "int", "float", "bool", "enum", "literal", "object", "array"]),
    description: optionalString,
    required: optionalBoolean,
    default_value_prompt: optionalString,
    values: z
      .array(
        z.preprocess(
          (value) => (typeof value === "object" ? value : { value }),
          section({ value: scalar, description: optionalString, examples: z.array(z.unknown()).optional() }),
        ),
      )
      .min(1)
      .optional(),
    fields: z.array(field).min(1).optional(),
    items: field.optional(),
  }),
);

const agentShape = {
  name,
  role: optionalString,
  job: optionalString,
  prompt: optionalString,
  description: optionalString,
  act_as: optionalString,
  base_url: optionalString,
  model: model.optional(),
  settings: z.looseObject({ ...sampling, reasoning_pattern: optionalString }).nullish(),
  tools: listOf(orName(z.looseObject({ name }))).optional(),
  parser: section({
    name: optionalString,
    version: scalar.optional(),
    description: optionalString,
    fields: z.array(field).min(1),
  }).optional(),
  examples: z.array(section({ input: string, output: z.unknown() })).optional(),
  agent: name.optional(),
  permissions: mode.optional(),
  isolation: z.literal("worktree").optional(),
};

const agent = section({ ...agentShape, input_filter, yaml_config: optionalString, yaml_file: optionalString });
export type AgentSyntax = z.output<typeof agent>;

const metadata = z.looseObject({ name: scalar.nullish(), description: string.nullish() }).optional();

/** What `yaml_config` and an agent's `yaml_file` hold. */
export const agentFile = section({
  apiVersion: optionalString,
  metadata,
  agent: section({ ...agentShape, name: name.optional() }),
});

const functionNode = section({
  name,
  function_name: name,
  description: optionalString,
  prefilled_params: fields.optional(),
  input_filter,
});
export type FunctionSyntax = z.output<typeof functionNode>;

const described = z.record(string, string).optional();

const router = section({
  name,
  type: z.enum(["field_match", "smart", "task_classifier", "conversation_analysis", "reflection", "plan_execute"]),
  description: optionalString,
  agent: name.optional(),
  model: model.optional(),
  settings: z
    .looseObject({
      ...sampling,
      allow_early_exit: optionalBoolean,
      context_description: optionalString,
      analysis_depth: positive.optional(),
    })
    .optional(),
  input_filter,
  field: name.optional(),
  routes: z.record(string, name).optional(),
  default: name.optional(),
  routing_options: described,
  task_categories: z
    .record(
      string,
      section({ description: string, keywords: listOf(scalar).optional(), examples: listOf(scalar).optional() }),
    )
    .optional(),
  routing_logic: described,
  flow_pattern: z.array(name).optional(),
  agents: described,
});
export type RouterSyntax = z.output<typeof router>;

const iterators = z
  .array(
    section({
      name,
      execute_node: name,
      description: optionalString,
      input_filter,
      forward_all_results: optionalBoolean,
    }),
  )
  .optional();

const workflow = section({
  start: name,
  edges: z.array(section({ from: name, to: listOf(name), router: name.optional() })).default([]),
  end: listOf(name),
  max_steps: positive.optional(),
});
export type WorkflowSyntax = z.output<typeof workflow>;

const parts = {
  agents: z.array(orName(agent)).optional(),
  function_nodes: z.array(functionNode).optional(),
  routers: z.array(router).optional(),
  iterators,
  foreach_nodes: iterators,
};

type Parts = z.output<z.ZodObject<typeof parts>>;

export interface BodySyntax extends Parts {
  ariums?: SubSyntax[];
  workflow: WorkflowSyntax;
}

export interface SubSyntax extends Partial<BodySyntax> {
  name: string;
  input_filter?: string[];
  inherit_variables?: boolean;
  variables?: Record<string, unknown>;
  yaml_file?: string;
}

const ariums: z.ZodType<SubSyntax[] | undefined> = z.lazy(() =>
  z
    .array(
      section({
        name,
        description: optionalString,
        input_filter,
        inherit_variables: optionalBoolean,
        variables: fields.optional(),
        yaml_file: optionalString,
        ...parts,
        ariums: ariums.optional(),
        workflow: workflow.optional(),
      }),
    )
    .optional(),
);

export const flowFile = section({
  apiVersion: optionalString,
  metadata,
  arium: section({ ...parts, ariums: ariums.optional(), workflow }),
});
