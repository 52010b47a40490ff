import { pathToFileURL } from "node:url";
import type { ContentBlock, InitializeResponse } from "@agentclientprotocol/sdk";
import type { Turn } from "../../core/session/backend.ts";
import { readAttachments } from "../../lib/media.ts";
import { missedInstructions } from "../builtin/instructions.ts";
import { presetOf } from "../vendors/presets.ts";
import { type AgentSession, savedOf } from "./agent-session.ts";

export const textBlock = (text: string): ContentBlock => ({ type: "text", text });

/** A turn's first prompt: its context, its text and its attachments. */
export async function openingOf(
  turn: Turn,
  session: AgentSession,
  greeting: InitializeResponse,
): Promise<ContentBlock[]> {
  const takes = greeting.agentCapabilities?.promptCapabilities;
  const attachments = (await readAttachments(turn.options.media)).map((file): ContentBlock => {
    if ("text" in file) return textBlock(file.text);
    if (takes?.image && file.mediaType.startsWith("image/"))
      return { type: "image", data: file.base64, mimeType: file.mediaType };
    const uri = pathToFileURL(file.path).href;
    if (takes?.embeddedContext)
      return { type: "resource", resource: { uri, blob: file.base64, mimeType: file.mediaType } };
    return { type: "resource_link", uri, name: file.path, mimeType: file.mediaType };
  });
  const brief = savedOf(turn).needsBrief ? await turn.brief() : undefined;
  const reads = savedOf(turn).hasContext ? undefined : presetOf(turn.agent)?.reads;
  const missed = reads && missedInstructions(turn, reads.instructions);
  const context = [session.unsentSystemPrompt, missed, brief, turn.preamble].flatMap((text) =>
    text ? [textBlock(`${text}\n\n`)] : [],
  );
  session.unsentSystemPrompt = undefined;
  const dropped = turn.droppedNotices();
  return [...context, textBlock(turn.prompt), ...attachments, ...(dropped ? [textBlock(`\n\n${dropped}`)] : [])];
}

/** A vendor's slash commands run unasked, and some change its mode or its settings. Below `full` they stay text. */
export function asText(prompt: ContentBlock[], { agent, mode }: Turn): ContentBlock[] {
  if (mode === "full" || !presetOf(agent)) return prompt;
  return prompt.map((block) =>
    block.type === "text" && /^\s*[/!$]/.test(block.text) ? textBlock(`Message: ${block.text}`) : block,
  );
}
