import * as z from "zod";
import { method, optionalString, string } from "../common.ts";
import { inPlace } from "./system.ts";

export const projectSetupMethods = {
  "setup.files": method("The set-up files of a project and its user, and what became of each.", inPlace, {
    files: z.array(
      z.object({
        path: string,
        kind: z.enum(["config", "servers", "agent", "instructions", "skill", "command"]),
        status: z.enum(["read", "waiting", "skipped"]),
        detail: optionalString.describe("Why it was skipped, with the line."),
      }),
    ),
  }),
};
