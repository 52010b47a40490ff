// The host's tools for a model that lives in another program, and so has no turn and no inbox.
import { mkdirSync } from "node:fs";
import { hasEnded } from "../../../protocol/enums.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import { waitTool } from "../../../protocol/methods/toolbox.ts";
import { parseArguments } from "../../../protocol/validate.ts";
import { redact } from "../../config/environment.ts";
import type { Session } from "../../core/session/session.ts";
import { describeTool, guide, guideDefinition } from "../../tools/descriptions.ts";
import { inputSchemaOf } from "../../tools/schemas.ts";
import { shorten, type Tool, type ToolContext } from "../../tools/tool.ts";
import { wait } from "./wait-tool.ts";

type Registry = ReadonlyMap<string, Tool>;

const offered = (registry: Registry) =>
  new Map([...registry].filter(([, { needs, offeredTo }]) => !needs && (offeredTo?.(undefined) ?? true)));

/** The clause in which a tool promises a later message. */
const PROMISE = /(arrives?|comes?) (by itself|by themselves|through the inbox|without it)[^.]*/g;
const HANDOFF_SENTENCE = / [A-Z][^.]*handoff block[^.]*\./g;
const withoutInbox = (text: string) =>
  text.replace(PROMISE, "$1 through the `wait` tool").replace(HANDOFF_SENTENCE, "");

export async function listTools(registry: Registry, session: Session) {
  const described = await Promise.all(
    [...offered(registry)].map(([name, tool]) => describeTool(name, tool, { session, prompt: "" })),
  );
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

async function resultOf(tools: Registry, name: string, input: unknown, context: ToolContext): Promise<unknown> {
  const { session } = context;
  if (name === "wait") return wait(parseArguments(waitTool.params, input), session);
  const tool = tools.get(name);
  if (!tool)
    throw new RookeryError(
      "not_found",
      `There is no tool "${oneLine(name)}". ${suggest(name, [...tools.keys(), "wait"])}`,
    );
  const result = (await tool.run(parseArguments(tool.params, input), context)) as {
    task_id?: string;
    run_id?: string;
    detail?: string;
  };
  const work = session.state.work.get(result.task_id ?? result.run_id ?? "");
  if (!work || hasEnded(work)) return result;
  const detail = result.detail && withoutInbox(result.detail);
  return { ...result, detail, next: `For the result, call wait with ids ["${work.id}"].` };
}

export async function callTool(
  registry: Registry,
  name: string,
  input: unknown,
  context: ToolContext,
): Promise<string> {
  const { session } = context;
  const tools = offered(registry);
  if (name === guideDefinition.name) return withoutInbox(await guide(input, tools, { session, prompt: "" }));
  const place = {
    redact: (text: string) => redact(text, session.setup.secrets),
    get recordDir() {
      mkdirSync(session.recordDir("outputs"), { recursive: true });
      return session.recordDir("outputs");
    },
  };
  return place.redact(shorten(place, JSON.stringify(await resultOf(tools, name, input, context))));
}
