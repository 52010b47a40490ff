import { basename } from "node:path";
import type { Turn } from "../../core/session/backend.ts";
import { readAttachments } from "../../lib/media.ts";
import { summarise } from "./compaction.ts";
import { Conversation, estimateTokens, userText } from "./conversation.ts";
import type { StoredMessage } from "./messages.ts";
import { ContextOverflow, Model, type Reply } from "./model.ts";
import { brief, requestTopics } from "./prefix.ts";
import { answerOf } from "./sdk-messages.ts";
import { ToolCalls } from "./tool-calls.ts";

const COMPACT_AT = 0.8;
const RESUME = "You were cut off here. Go on with the task.";
const AGAIN =
  "You were cut off in this earlier request. It is asked again: check what is done already, then finish it.";

const UNFINISHED: Partial<Record<Reply["finish"], string>> = {
  length: "The reply was cut off at the model's output limit.",
  "content-filter": "The model refused, or its provider filtered the reply.",
};

async function promptMessage(turn: Turn, again: boolean): Promise<StoredMessage> {
  const attachments = (await readAttachments(turn.options.media)).map((file) =>
    "text" in file
      ? { type: "text" as const, text: turn.redact(file.text) }
      : { type: "file" as const, data: file.base64, mediaType: file.mediaType, filename: basename(file.path) },
  );
  const text = [turn.preamble, again && AGAIN, turn.prompt].filter(Boolean).join("\n\n");
  return { role: "user", content: [...attachments, { type: "text", text }] };
}

/** One message where it can be, since some chat templates want the roles to alternate. */
function withUpdate(update: string | undefined, opening: StoredMessage | undefined): StoredMessage | undefined {
  if (!update) return opening;
  const rest = opening?.role === "user" ? opening.content : [];
  return { role: "user", content: [{ type: "text", text: `${update}\n\n` }, ...rest] };
}

/** Call the model, run the tools that it asks for, and again, until it has answered and no steer is pending. */
export async function runLoop(turn: Turn<"builtin">): Promise<string> {
  const model = await Model.for(turn);
  const conversation = new Conversation(turn);
  const toolCalls = new ToolCalls(turn, conversation);
  const resumes = conversation.prompts.at(-1) === turn.promptId;
  /** Remembered only once the API has taken it, so that a message which it refuses can't spoil later turns. */
  let opening: StoredMessage | undefined = resumes
    ? userText([turn.preamble, RESUME].filter(Boolean).join("\n\n"))
    : await promptMessage(turn, conversation.prompts.includes(turn.promptId));
  const corrections: string[] = [];
  let answer: string[] = [];
  let overflowed = false;
  let justCompacted = false;

  /** What this turn was told stays word for word; all else becomes notes. */
  async function compact(): Promise<void> {
    const notes = await summarise(model, conversation.messages());
    const current = opening && !resumes ? [] : [turn.preamble, `Your current task:\n${turn.prompt}`, ...corrections];
    const dropped = Object.values(requestTopics(turn, conversation));
    const text = [`Notes on the conversation so far:\n${notes}`, ...dropped, turn.contextSummary(), ...current]
      .filter(Boolean)
      .join("\n\n");
    conversation.replaceWith({ message: userText(text), prompt: current.length ? turn.promptId : undefined });
    turn.notice("The context was full, so earlier messages were replaced by a summary.");
  }

  for (let step = 1; ; step++) {
    const { maxSteps = Infinity, file } = turn.agent;
    if (step > maxSteps) throw new Error(`It was not done after ${maxSteps} steps, which is the limit in ${file}.`);
    const size = conversation.tokens + estimateTokens(opening ? [opening] : []);
    justCompacted = overflowed || (size > model.route.contextWindow * COMPACT_AT && !conversation.isFresh);
    if (justCompacted) await compact();
    const tools = await turn.tools();
    const { steers } = turn;
    const { prefix, update, told } = brief(turn, conversation, model.route.id, tools);
    let accepted = false;
    const first = withUpdate(update, opening);
    const unsaid = [...(first ? [first] : []), ...steers.map((steer) => userText(steer.text))];
    let reply: Reply;
    try {
      reply = await model.call({
        messages: [{ role: "system", content: prefix.system }, ...conversation.messages(prefix), ...unsaid],
        tools: prefix.tools,
        onAccepted() {
          if (accepted) return;
          accepted = true;
          const changed = prefix === conversation.prefix ? undefined : prefix;
          if (first || changed)
            conversation.add({ prefix: changed, told, message: first, prompt: opening && turn.promptId });
          for (const steer of steers) {
            conversation.add({ message: userText(steer.text) });
            corrections.push(steer.text);
            turn.receipt(steer, "read");
          }
          opening = undefined;
        },
      });
      overflowed = false;
    } catch (error) {
      overflowed = error instanceof ContextOverflow && !justCompacted && !conversation.isFresh;
      if (overflowed) continue;
      throw error;
    }
    if (UNFINISHED[reply.finish]) throw new Error(UNFINISHED[reply.finish]);
    const calls = reply.parts.filter((part) => part.type === "tool-call");
    const texts = answerOf(reply.parts);
    if (calls.length || texts.length)
      conversation.add({ message: { role: "assistant", content: reply.parts }, tokens: reply.tokens });
    if (calls.length) {
      answer = [];
      await toolCalls.run(calls, tools, reply.garbled);
      continue;
    }
    // A reply to a late steer may only amend the one before, so both are the answer.
    if (texts.length) answer.push(texts.join(""));
    if (turn.finish()) return answer.join("\n\n");
    if (texts.length) turn.text("\n\n");
  }
}
