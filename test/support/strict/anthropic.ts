// The Messages API. Thinking is as in `@ai-sdk/anthropic`'s model catalog and its docs, "Thinking Binding Controls".
import { createHash } from "node:crypto";
import { isWholeFile, objectsIn } from "./rules.ts";

/** These always think, and bind each thinking block to all that came before it. */
const BINDS = /^claude-(opus|sonnet)-5-[56]/;
const TAKES_EFFORT = /^claude-(opus-4-[5-9]|sonnet-4-6|\w+-5)/;
const BOUND = "bound-to-";

const blocksOf = ({ content }) => (typeof content === "string" ? [{ type: "text", text: content }] : content);

function signatureOf({ system, tools }, messages) {
  const json = JSON.stringify([system, tools, messages], (key, value) => (key === "cache_control" ? undefined : value));
  return BOUND + createHash("sha256").update(json).digest("hex");
}

function* toolFaults(tools) {
  if (new Set(tools.map(({ name }) => name)).size < tools.length) yield "tools: Tool names must be unique.";
  for (const [i, { name, type, input_schema: schema }] of tools.entries()) {
    if (type?.startsWith("web_search_")) {
      if (name !== "web_search") yield `tools.${i}.${type}.name: Input should be 'web_search'`;
      continue;
    }
    const path = `tools.${i}.custom`;
    if (!/^[\w-]{1,128}$/.test(name)) yield `${path}.name: String should match pattern '^[a-zA-Z0-9_-]{1,128}$'`;
    if (schema.type !== "object") yield `${path}.input_schema.type: Input should be 'object'`;
    if (schema.oneOf || schema.allOf || schema.anyOf)
      yield `${path}.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level`;
    if (Object.keys(schema.properties ?? {}).some((key) => !/^[\w.-]{1,64}$/.test(key)))
      yield `${path}.input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'`;
  }
}

function* fileFaults(messages) {
  for (const { type, source } of objectsIn(messages)) {
    if (source?.type !== "base64") continue;
    const isWhole = isWholeFile(source.media_type, source.data);
    if (type === "image" && source.data.length > 5 * 2 ** 20) yield "image exceeds 5 MB maximum";
    if (type === "image" && !(isWhole && source.media_type.startsWith("image/"))) yield "Could not process image";
    if (type === "document" && !(isWhole && source.media_type === "application/pdf"))
      yield "The PDF specified was not valid.";
  }
}

function* messageFaults(body, headers) {
  const { messages, thinking } = body;
  const drops =
    thinking?.block_binding?.prefix_mismatch_behavior === "drop_block" &&
    headers["anthropic-beta"]?.includes("thinking-binding-controls");
  const has = (message, test) => message && blocksOf(message).some(test);
  for (const [i, message] of messages.entries()) {
    if (!message.content.length) yield `messages.${i}: all messages must have non-empty content`;
    for (const [j, block] of blocksOf(message).entries()) {
      const path = `messages.${i}.content.${j}`;
      if (block.type === "text" && !block.text.trim())
        yield "messages: text content blocks must contain non-whitespace text";
      if (block.type === "tool_use" && !/^[\w-]+$/.test(block.id))
        yield `${path}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'`;
      if (block.type === "tool_use" && !has(messages[i + 1], (next) => next.tool_use_id === block.id))
        yield `messages.${i}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${block.id}`;
      if (block.type === "tool_result" && !has(messages[i - 1], (before) => before.id === block.tool_use_id))
        yield `${path}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${block.tool_use_id}`;
      if (block.type !== "thinking") continue;
      if (!block.signature) yield `${path}: Invalid \`signature\` in \`thinking\` block`;
      else if (
        block.signature.startsWith(BOUND) &&
        !drops &&
        block.signature !== signatureOf(body, messages.slice(0, i))
      )
        yield `${path}: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation.`;
    }
  }
}

export const anthropic = {
  *faults({ body, headers }) {
    if (!headers["anthropic-version"]) yield "anthropic-version: header is required";
    if (!body.max_tokens) yield "max_tokens: Field required";
    if (body.output_config?.effort && !TAKES_EFFORT.test(body.model))
      yield "This model does not support the effort parameter.";
    if (body.thinking?.type === "adaptive" && !TAKES_EFFORT.test(body.model))
      yield "adaptive thinking is not supported on this model";
    if (body.thinking?.budget_tokens >= body.max_tokens)
      yield "`max_tokens` must be greater than `thinking.budget_tokens`.";
    if (JSON.stringify(body).split('"cache_control":').length > 5)
      yield "A maximum of 4 blocks with cache_control may be provided.";
    yield* toolFaults(body.tools ?? []);
    yield* fileFaults(body.messages);
    yield* messageFaults(body, headers);
  },

  error: (message) => ({ type: "error", error: { type: "invalid_request_error", message } }),

  reply(reply, { body }) {
    if (!BINDS.test(body.model)) return reply;
    return { reasoning: "Let me think.", reasoningSignature: signatureOf(body, body.messages), ...reply };
  },

  /** The newer models give a signature and no words, unless asked for a summary. */
  event(event, { body }) {
    const hidden = BINDS.test(body.model) && body.thinking?.display !== "summarized";
    return hidden && event.delta?.type === "thinking_delta"
      ? { ...event, delta: { ...event.delta, thinking: "" } }
      : event;
  },
};
