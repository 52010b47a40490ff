// The host's tools for a model that lives in another program, and so has no turn and no inbox.
import { mkdirSync } from "node:fs";
import { hasEnded } from "../../../protocol/enums.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import { waitTool } from "../../../protocol/methods/toolbox.ts";
import { type ToolName, tools } from "../../../protocol/methods.ts";
import { parseArguments } from "../../../protocol/validate.ts";
import { redact } from "../../config/environment.ts";
import type { Session } from "../../core/session/session.ts";
import { isOfferedOutside } from "../../tools/audience.ts";
import { describeHostTools, guide, guideDefinition } from "../../tools/descriptions.ts";
import { callHostTool } from "../../tools/registry.ts";
import { inputSchemaOf } from "../../tools/schemas.ts";
import { shorten, type ToolContext } from "../../tools/tool.ts";
import { wait } from "./wait-tool.ts";

const NAMES = (Object.keys(tools) as ToolName[]).filter(isOfferedOutside);

/** The clause in which a tool promises a later message. */
const PROMISE = /(arrives?|comes?) (by itself|by themselves|through the inbox|without it)[^.]*/g;
const HANDOFF_SENTENCE = / [A-Z][^.]*handoff block[^.]*\./g;
const withoutInbox = (text: string) =>
  text.replace(PROMISE, "$1 through the `wait` tool").replace(HANDOFF_SENTENCE, "");

export async function listTools(session: Session) {
  const described = await describeHostTools(NAMES, { session, prompt: "" });
  return [
    ...described.map(({ name, description, inputSchema }) => ({
      name,
      description: withoutInbox(description),
      inputSchema,
    })),
    guideDefinition,
    { name: "wait", description: waitTool.summary, inputSchema: inputSchemaOf(waitTool.params) },
  ];
}

async function resultOf(name: string, input: unknown, context: ToolContext): Promise<unknown> {
  const { session } = context;
  if (name === "wait") return wait(parseArguments(waitTool.params, input), session);
  const known = NAMES.find((each) => each === name);
  if (!known)
    throw new RookeryError("not_found", `There is no tool "${oneLine(name)}". ${suggest(name, [...NAMES, "wait"])}`);
  const result = (await callHostTool(known, input, context)) as { task_id?: string; run_id?: string; detail?: string };
  const work = session.state.work.get(result.task_id ?? result.run_id ?? "");
  if (!work || hasEnded(work)) return result;
  const detail = result.detail && withoutInbox(result.detail);
  return { ...result, detail, next: `For the result, call wait with ids ["${work.id}"].` };
}

export async function callTool(name: string, input: unknown, context: ToolContext): Promise<string> {
  const { session } = context;
  if (name === guideDefinition.name) return withoutInbox(await guide(input, NAMES, { session, prompt: "" }));
  const place = {
    redact: (text: string) => redact(text, session.setup.secrets),
    get recordDir() {
      mkdirSync(session.recordDir("outputs"), { recursive: true });
      return session.recordDir("outputs");
    },
  };
  return place.redact(shorten(place, JSON.stringify(await resultOf(name, input, context))));
}
