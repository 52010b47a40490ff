// The `yaml playbook-spec` block of a playbook.md.
import * as z from "zod";
import { boolean, message, optionalBoolean, optionalString, string, timeLimit } from "../../../../protocol/common.ts";
import { dagNode } from "../../../../protocol/methods/delegation.ts";

const param = z.strictObject({
  type: z.enum(["string", "integer", "number", "boolean", "enum", "path", "secret"]).default("string"),
  required: optionalBoolean,
  default: z.unknown().optional(),
  enum: z
    .array(z.union([string, z.number()]))
    .min(1)
    .nullish(),
  description: optionalString,
});
export type Param = z.output<typeof param>;

const pairs = z.record(string, string).optional();

const server = z
  .strictObject({
    type: z.enum(["stdio", "http", "sse", "streamable-http", "streamableHttp"]).optional(),
    command: string.min(1).optional(),
    args: z.array(string).optional(),
    env: pairs,
    url: optionalString,
    headers: pairs,
    timeout: timeLimit.optional(),
    toolTimeout: timeLimit.optional(),
  })
  .refine(({ command, url }) => (command === undefined) !== (url === undefined), 'needs either "command" or "url"');

/** A blank is there to be filled. */
const playbookNode = dagNode.extend({ subagent: optionalString, prompt_template: optionalString });
export type PlaybookNode = z.output<typeof playbookNode>;

export const playbookSpec = z.strictObject({
  version: z.literal(1).default(1),
  task_summary: optionalString,
  mode: z.enum(["dag", "prompt"]),
  confirm: boolean.default(true),
  triggers: z.strictObject({ keywords: z.array(z.coerce.string()) }).optional(),
  params: z
    .record(string.regex(/^(?!fills$)[A-Za-z_]\w*$/, 'use letters, digits and _, and not "fills"'), param)
    .default({}),
  mcp_servers: z.record(string, server).default({}),
  nodes: z.array(playbookNode).default([]),
  prompts: message.optional(),
});
export type PlaybookSpec = z.output<typeof playbookSpec>;
