import { cut, tailOf } from "../../../protocol/format/text.ts";
import { userText } from "./conversation.ts";
import type { StoredMessage } from "./messages.ts";
import { ContextOverflow, type Model } from "./model.ts";

const MAX_TOOL_TEXT = 2000;
const MIN_EXCERPT = 2000;

const INSTRUCTIONS = `You are given the transcript of an agent's conversation, which has grown too long. Write the notes from which that agent will carry on, as it will see nothing else of it.
Keep: what was asked and every correction, in the asker's words where they matter; decisions and their reasons; what was found, changed and still to be done; exact paths, names and ids.
Reply with the notes alone.`;

function asText(message: StoredMessage): string {
  const parts = message.content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "tool-call") return `[calls ${part.toolName} ${cut(JSON.stringify(part.input), MAX_TOOL_TEXT)}]`;
    if (part.type === "tool-result") return cut(part.output.value, MAX_TOOL_TEXT);
    return part.type === "file" ? `[the file ${part.filename}]` : "";
  });
  return `${message.role}: ${parts.filter(Boolean).join("\n")}`;
}

/** Has the model sum up a conversation. If even that is too long for it, the middle is left out. */
export async function summarise(model: Model, messages: readonly StoredMessage[]): Promise<string> {
  const transcript = messages.map(asText).join("\n\n");
  for (let room = model.route.contextWindow * 2; ; room = Math.min(room, transcript.length) / 2) {
    const tail = tailOf(transcript, Math.floor(room * 0.75));
    const excerpt =
      transcript.length > room ? `${cut(transcript, Math.floor(room / 4))}\n\n[…]\n\n${tail}` : transcript;
    try {
      const reply = await model.call({
        messages: [{ role: "system", content: INSTRUCTIONS }, userText(excerpt)],
        silent: true,
      });
      const notes = reply.parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("");
      if (!notes) throw new Error("The context is full, and the model gave no summary of it.");
      return notes;
    } catch (error) {
      if (!(error instanceof ContextOverflow) || room < MIN_EXCERPT) throw error;
    }
  }
}
