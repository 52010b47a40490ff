// Providers cache a request by its start, and Anthropic signs thinking over all that came before it. So a conversation
// keeps the system prompt and tools that it began with, and whatever changes later is told in a message.
import { hash } from "node:crypto";
import type { BoundTool, Turn } from "../../core/session/backend.ts";
import type { Conversation, Prefix, Told, ToolDefinition } from "./conversation.ts";
import { agentPrompt, circumstances, systemPrompt } from "./system-prompt.ts";

export interface BuiltinTool extends BoundTool {
  /** Left out of the request to save tokens. The model learns of it from `tool_guide`. */
  deferred?: boolean;
}

/** How a model calls a tool that its conversation's prefix doesn't list. */
export const USE_TOOL: ToolDefinition = {
  name: "use_tool",
  description: "Call a tool that tool_guide or an <update> block described.",
  inputSchema: {
    type: "object",
    properties: { name: { type: "string" }, arguments: { type: "string", description: "A JSON object." } },
    required: ["name"],
  },
};

const TOOL_TOPIC = "tool:";

const digest = (text: string) => hash("sha256", text, "base64url").slice(0, 8);

const digests = (texts: Record<string, string>): Told =>
  Object.fromEntries(Object.entries(texts).map(([topic, text]) => [topic, digest(text)]));

function toolTopics(tools: readonly ToolDefinition[]): Record<string, string> {
  const texts = tools.map(({ name, description, inputSchema }) => [
    TOOL_TOPIC + name,
    `The tool ${name} (call it with ${USE_TOOL.name} if it isn't listed like this): ${description}\nArguments: ${JSON.stringify(inputSchema)}`,
  ]);
  return Object.fromEntries(texts);
}

/** Earlier requests that would otherwise look open to the model. */
export function requestTopics(turn: Turn, conversation: Conversation): Record<string, string> {
  const texts = conversation.prompts.flatMap((promptId) => {
    const request = turn.droppedRequest(promptId);
    return request ? [[`request:${request.id}`, request.notice]] : [];
  });
  return Object.fromEntries(texts);
}

/** Without `use_tool`, a model can be given no other tool than those that the prefix lists. */
function reaches({ tools: listed }: Prefix, tools: readonly ToolDefinition[]): boolean {
  const names = new Set(listed.map(({ name }) => name));
  return names.has(USE_TOOL.name) || tools.every(({ name }) => names.has(name));
}

export interface Briefing {
  prefix: Prefix;
  /** What has changed since the model was last told. */
  update: string | undefined;
  /** To be remembered once the API has taken the request. */
  told: Told;
}

/** The start of the next request, and what to add to its end so that the model is up to date. */
export function brief(
  turn: Turn<"builtin">,
  conversation: Conversation,
  model: string,
  available: readonly BuiltinTool[],
): Briefing {
  const tools = available
    .filter(({ deferred }) => !deferred)
    .map(({ name, description, inputSchema }) => ({ name, description: turn.redact(description), inputSchema }));
  const current = { ...circumstances(turn), ...toolTopics(tools) };
  const agent = digest(agentPrompt(turn));
  const kept = conversation.prefix;
  const holds = kept?.model === model && kept.agent === agent && reaches(kept, tools);
  const edits = tools.some(({ name }) => name === "edit_file");
  // An agent's own list holds for good, but a task's list only for that task.
  const mayGainTools = !turn.agent.tools || turn.options.tools?.length || available.some(({ deferred }) => deferred);
  const prefix = holds
    ? kept
    : {
        model,
        agent,
        system: turn.redact(systemPrompt(turn, edits)),
        tools: mayGainTools ? [...tools, USE_TOOL] : tools,
      };

  const known = holds ? conversation.told : digests(current);
  const news = Object.entries({ ...current, ...requestTopics(turn, conversation) }).filter(
    ([topic, text]) => known[topic] !== digest(text),
  );
  const gone = Object.keys(known).filter((topic) => topic.startsWith(TOOL_TOPIC) && known[topic] && !current[topic]);
  const lines = news.map(([, text]) => text);
  if (gone.length) lines.push(`Not available now: ${gone.map((topic) => topic.slice(TOOL_TOPIC.length)).join(", ")}.`);
  return {
    prefix,
    update: lines.length ? turn.redact(`<update>\n${lines.join("\n")}\n</update>`) : undefined,
    told: {
      ...(!holds && known),
      ...digests(Object.fromEntries(news)),
      ...Object.fromEntries(gone.map((topic) => [topic, ""])),
    },
  };
}
