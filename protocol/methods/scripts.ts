import * as z from "zod";
import { method, optionalFlag, optionalText, text } from "../common.ts";

export const scriptTools = {
  workflow_guide: method(
    "Read this before you write a script for the workflow tool. It gives the script API with patterns, and the models, agents and saved workflows at hand.",
    {},
    {
      guide: text,
      models: z.array(z.object({ id: text, roles: z.array(text) })),
      agents: z.array(z.object({ name: text, description: optionalText })),
      workflows: z.array(z.object({ name: text, description: optionalText, args: z.unknown().optional() })),
    },
  ),
  save_workflow: method(
    "Keep the script of a completed run under a name, so that it can be run again with other args. Use it when the user asks.",
    {
      run_id: text,
      name: text.regex(/^\w[\w-]{0,63}$/, "use 1 to 64 letters, digits, _ and -"),
      scope: z.enum(["project", "home"]).default("project").describe("home makes it available in every project."),
      overwrite: optionalFlag,
    },
    { name: text, path: text },
  ),
};
