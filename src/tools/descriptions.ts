// The host's tools as models read them: briefly in a list, and in full on request.
import { RookeryError } from "../../protocol/errors.ts";
import { oneLine, suggest } from "../../protocol/format/text.ts";
import { type ToolName, tools } from "../../protocol/methods.ts";
import { jsonSchemaOf } from "../../protocol/openrpc.ts";
import { parseArguments } from "../../protocol/validate.ts";
import { usableAgents } from "../core/session/services.ts";
import type { RunningTurn } from "../core/turn/turn.ts";
import { playbookText } from "../runs/formats/playbook/tools.ts";
import { BRIEFS, GUIDE } from "./briefs.ts";
import { inputSchemaOf } from "./schemas.ts";

type Reader = Pick<RunningTurn, "session" | "prompt">;

export const guideDefinition = {
  name: GUIDE.name,
  description: GUIDE.summary,
  inputSchema: inputSchemaOf(GUIDE.params),
};

/** What there is to choose from, for a tool that takes a name. */
async function choicesOf(name: ToolName, reader: Reader): Promise<string> {
  if (name === "load_playbook") return playbookText(reader);
  if (name !== "spawn") return "";
  const rows = usableAgents(reader.session.setup).map(
    ({ name, description, kind }) => `- ${name}: ${description ?? `a ${kind} agent`}`,
  );
  return `\n\nThe roster:\n${rows.join("\n")}`;
}

/** `inFull` is for a model that has no `tool_guide`. */
export function describeHostTools(names: ToolName[], reader: Reader, inFull = false) {
  const described = names.map(async (name) => {
    const { summary, params } = (!inFull && BRIEFS[name]) || tools[name];
    const choices = await choicesOf(name, reader);
    return { name, description: summary + choices, inputSchema: inputSchemaOf(params), hasChoices: choices !== "" };
  });
  return Promise.all(described);
}

/** What `tool_guide` answers to a model that may call `names`. */
export async function guide(input: unknown, names: ToolName[], reader: Reader): Promise<string> {
  const { name: wanted } = parseArguments(GUIDE.params, input);
  if (!wanted) return names.map((name) => `${name}: ${tools[name].summary.split(/(?<=\.)\s/)[0]}`).join("\n");
  const name = names.find((each) => each === wanted);
  if (!name)
    throw new RookeryError("not_found", `There is no guide to "${oneLine(wanted)}". ${suggest(wanted, names)}`);
  const { summary, params } = tools[name];
  return `${summary}${await choicesOf(name, reader)}\n\nArguments: ${JSON.stringify(jsonSchemaOf(params))}`;
}
