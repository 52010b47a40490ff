import * as z from "zod";
import { boolean, inSession, message, method, optionalBoolean, optionalString, scoped, string } from "../common.ts";
import { runStatus } from "../views.ts";

const anyObject = z.record(string, z.unknown());

const using = {
  name: string.min(1),
  params: anyObject.optional().describe("Values for its params. Leave out what the user has not said."),
  fills: z
    .record(string, anyObject)
    .optional()
    .describe('Only for the fields that it leaves blank: {"NODE": {"promptTemplate": "…"}}.'),
};

const outcome = {
  kind: z.enum(["dag", "guidance", "gaps"]),
  reply: string,
  run_id: optionalString,
  status: runStatus.optional(),
  notices: z.array(string).optional(),
};

const row = {
  name: string,
  path: string,
  trusted: boolean,
  description: optionalString,
  mode: z.enum(["dag", "prompt"]).optional(),
  keywords: z.array(string).optional(),
  params: anyObject.optional(),
  blanks: z.array(string).optional().describe("The fields that `fills` must complete, as NODE.FIELD."),
  error: optionalString,
};

export const playbookTools = {
  load_playbook: method(
    "Use one of the user's playbooks: a saved procedure for a kind of work. When one fits the request, prefer it to a plan of your own. Loading it runs it, in the background, and the result arrives by itself (kind `dag`). Or it tells you what is missing (`gaps`), or how to build the graph yourself (`guidance`).",
    using,
    outcome,
  ),
  create_playbook: method(
    "Save a procedure as a playbook, when the user wants to repeat it later. The user sees the file before it is written. It runs nothing.",
    {
      name: string.regex(/^[a-z0-9][a-z0-9-]{0,63}$/, "use 1 to 64 lower-case letters, digits and -"),
      workflow: message.describe(
        "The whole procedure in words: the steps, who does each, what feeds what, and what varies from run to run. Or the text of a finished playbook.md.",
      ),
    },
    { name: string, path: string, content: string },
  ),
};

export const playbookMethods = {
  "playbooks.list": scoped(
    method("The playbooks that can be run by name.", inSession, { playbooks: z.array(z.object(row)) }),
  ),
  "playbooks.get": scoped(
    method(
      "One playbook, with its nodes and its text.",
      { ...inSession, name: using.name },
      {
        playbook: z.object({
          ...row,
          task_summary: string,
          confirm: boolean,
          nodes: z.array(anyObject),
          prompts: optionalString,
          content: string,
        }),
      },
    ),
  ),
  "playbooks.validate": scoped(
    method(
      "Checks a playbook, and says what it still needs. Calls nothing.",
      { ...inSession, ...using },
      { ok: boolean, errors: z.array(string), gaps: z.array(string) },
    ),
  ),
  "playbooks.run": method(
    "As `load_playbook`. `confirmed` says that the user has already agreed.",
    { ...inSession, ...using, confirmed: optionalBoolean },
    outcome,
  ),
};
