import * as z from "zod";
import { method, optionalBoolean, optionalString, string } from "../common.ts";

export const scriptTools = {
  workflow_guide: method(
    "Read this before you write a script for the workflow tool. It gives the script API with patterns, and the models, agents and saved workflows at hand.",
    {},
    {
      guide: string,
      models: z.array(z.object({ id: string, roles: z.array(string) })),
      agents: z.array(z.object({ name: string, description: optionalString })),
      workflows: z.array(z.object({ name: string, description: optionalString, args: z.unknown().optional() })),
    },
  ),
  save_workflow: method(
    "Keep the script of a completed run under a name, so that it can be run again with other args. Use it when the user asks.",
    {
      run_id: string,
      name: string.regex(/^\w[\w-]{0,63}$/, "use 1 to 64 letters, digits, _ and -"),
      scope: z.enum(["project", "home"]).default("project").describe("home makes it available in every project."),
      overwrite: optionalBoolean,
    },
    { name: string, path: string },
  ),
};
