// Chat Completions, and the servers that speak it with rules of their own.
import { openai } from "./openai.ts";
import { functionFaults, isWholeDataUrl, objectsIn, schemasIn } from "./rules.ts";

export const chat = {
  *faults({ body: { messages, tools } }) {
    if (tools?.length === 0) yield "Invalid 'tools': empty array.";
    for (const [i, tool] of (tools ?? []).entries()) yield* functionFaults(tool.function, `tools[${i}].function`);
    const open = new Set();
    for (const message of [...messages, { role: "end" }]) {
      if (message.role !== "tool" && open.size)
        yield "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.";
      if (message.role === "tool" && !open.delete(message.tool_call_id))
        yield "Invalid parameter: messages with role 'tool' must be a response to a preceding message with 'tool_calls'.";
      for (const { image_url } of objectsIn(message.content)) {
        if (image_url && message.role !== "user") yield "Image URLs are only allowed for messages with role 'user'.";
        if (image_url && !isWholeDataUrl(image_url.url, "image/")) yield "You uploaded an unsupported image.";
      }
      for (const { id } of message.tool_calls ?? []) open.add(id);
    }
  },
  error: openai.error,
};

const dialect = (faults, more = {}) => ({
  ...chat,
  *faults(request) {
    yield* chat.faults(request);
    yield* faults(request.body);
  },
  ...more,
});

/** It makes a grammar of the tools' schemas (common/json-schema-to-grammar.cpp), and names no tool when it can't. */
export const llamaCpp = dialect(function* ({ tools = [], messages }) {
  // As it is when started with no projector for images.
  for (const { type } of objectsIn(messages)) {
    if (type === "image_url") yield "image input is not supported - hint: you may need to provide the mmproj";
    if (type === "file") yield "unsupported content[].type";
  }
  for (const schema of tools.flatMap((tool) => [...schemasIn(tool.function.parameters)])) {
    if (schema.pattern && !/^\^.*\$$/.test(schema.pattern))
      yield "JSON schema conversion failed:\nPattern must start with '^' and end with '$'";
    if (schema.not) yield `JSON schema conversion failed:\nUnrecognized schema: ${JSON.stringify(schema)}`;
  }
});

/** Groq, and Cerebras likewise. */
export const groq = dialect(function* ({ messages, model, reasoning_effort }) {
  if (reasoning_effort && model.startsWith("llama")) yield "`reasoning_effort` is not supported with this model";
  const at = messages.findIndex((message) => "reasoning_content" in message);
  if (at >= 0)
    yield `'messages.${at}' : for 'role:assistant' the following must be satisfied[('messages.${at}' : property 'reasoning_content' is unsupported)]`;
});

const ENCRYPTED = { type: "reasoning.encrypted", data: "c2lnbmVk", format: "google-gemini-v1", index: 0 };

export const openRouter = dialect(
  function* ({ messages, model }) {
    for (const { tool_calls, reasoning_details = [] } of messages) {
      if (tool_calls && model.startsWith("google/") && !reasoning_details.some(({ data }) => data === ENCRYPTED.data))
        yield "Gemini models require OpenRouter reasoning details to be preserved in each request.";
      if (reasoning_details.some(({ format, signature }) => format === "anthropic-claude-v1" && !signature))
        yield "Invalid `signature` in `thinking` block";
    }
  },
  {
    error: (raw) => ({ error: { message: "Provider returned error", code: 400, metadata: { raw } } }),

    /** Claude's reasoning comes in fragments, with the signature in the last. Gemini's signature comes alone. */
    event(event, request) {
      const [{ delta, finish_reason } = {}] = event.choices ?? [];
      const { model } = request.body;
      const fragment = { type: "reasoning.text", format: "anthropic-claude-v1", index: 0 };
      if (delta?.reasoning_content) {
        [delta.reasoning, delta.reasoning_content] = [delta.reasoning_content, undefined];
        request.reasoned = model.startsWith("anthropic/");
        if (request.reasoned) delta.reasoning_details = [{ ...fragment, text: delta.reasoning }];
      }
      if (finish_reason && request.reasoned) delta.reasoning_details = [{ ...fragment, signature: "c2lnbmVk" }];
      if (finish_reason && model.startsWith("google/")) delta.reasoning_details = [ENCRYPTED];
      return event;
    },
  },
);
