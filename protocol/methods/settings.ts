import * as z from "zod";
import { inSession, method, optionalString, scoped, string } from "../common.ts";
import { MODEL_ROLES } from "../config.ts";

const role = z.enum(MODEL_ROLES);
const choice = string.min(1).nullable();

const settings = {
  path: string,
  default_agent: string.nullable(),
  agents: z.array(string).describe("Those that can be the default."),
  models: z.array(z.object({ role, model: string.nullable(), problem: optionalString })),
};

export const panelMethods = {
  "panel.nonce": method("A secret that signs one browser in, once, within 15 minutes.", {}, { nonce: string }),
  "commands.list": scoped(
    method(
      "The slash commands of the main conversation. With a session, also its skills and command files.",
      inSession,
      {
        commands: z.array(z.object({ name: string, usage: string, summary: string })),
      },
    ),
  ),
  "settings.get": method("The default agent and each role's model, as the home's config has them.", {}, settings),
  "settings.save": method(
    "Writes settings to the home's config, and keeps its comments. `null` clears one; one left out stays.",
    { default_agent: choice.optional(), models: z.partialRecord(role, choice).optional() },
    settings,
  ),
};
