// The host's tools as models read them: briefly in a list, and in full on request.
import * as z from "zod";
import { optionalString } from "../../protocol/common.ts";
import { RookeryError } from "../../protocol/errors.ts";
import { oneLine, suggest } from "../../protocol/format/text.ts";
import { jsonSchemaOf } from "../../protocol/openrpc.ts";
import { parseArguments } from "../../protocol/validate.ts";
import { inputSchemaOf } from "./schemas.ts";
import type { Reader, Tool } from "./tool.ts";

const guideParams = z.object({ name: optionalString });

export const guideDefinition = {
  name: "tool_guide",
  description:
    "A tool's full description and arguments. Without a name, all the tools for delegating: task graphs, workflows, playbooks, schedules, loops, and watching or stopping agents.",
  inputSchema: inputSchemaOf(guideParams),
};

/** `inFull` is for a model that has no `tool_guide`. */
export async function describeTool(name: string, tool: Tool, reader: Reader, inFull = false) {
  const { description, params } = (!inFull && tool.brief) || tool;
  const choices = (await tool.choices?.(reader)) ?? "";
  return { name, description: description + choices, inputSchema: inputSchemaOf(params), hasChoices: choices !== "" };
}

/** What `tool_guide` answers to a model that may call `tools`. */
export async function guide(input: unknown, tools: ReadonlyMap<string, Tool>, reader: Reader): Promise<string> {
  const { name } = parseArguments(guideParams, input);
  if (!name)
    return [...tools].map(([each, { description }]) => `${each}: ${description.split(/(?<=\.)\s/)[0]}`).join("\n");
  const tool = tools.get(name);
  if (!tool)
    throw new RookeryError("not_found", `There is no guide to "${oneLine(name)}". ${suggest(name, tools.keys())}`);
  const { description } = await describeTool(name, tool, reader, true);
  return `${description}\n\nArguments: ${JSON.stringify(jsonSchemaOf(tool.params))}`;
}
