import * as z from "zod";
import { method, optionalText, scoped, text } from "../common.ts";
import { MODEL_ROLES } from "../config.ts";

const role = z.enum(MODEL_ROLES);
const choice = text.min(1).nullable();

const settings = {
  path: text,
  default_agent: text.nullable(),
  agents: z.array(text).describe("Those that can be the default."),
  models: z.array(z.object({ role, model: text.nullable(), problem: optionalText })),
};

export const panelMethods = {
  "panel.nonce": method("A secret that signs one browser in, once, within 15 minutes.", {}, { nonce: text }),
  "commands.list": scoped(
    method(
      "The slash commands of the main conversation.",
      {},
      {
        commands: z.array(z.object({ name: text, usage: text, summary: text })),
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
