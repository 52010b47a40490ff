// The Responses API.
import { functionFaults, isWholeDataUrl, objectsIn, without } from "./rules.ts";

const NO_REASONING = /^gpt-[34]/;

export const openai = {
  *faults({ body }) {
    const { input, tools = [] } = body;
    if (body.reasoning?.effort && NO_REASONING.test(body.model))
      yield "Unsupported parameter: 'reasoning.effort' is not supported with this model.";
    if (body.prompt_cache_key?.length > 64) yield "Invalid 'prompt_cache_key': string too long.";
    for (const [i, tool] of tools.entries()) if (tool.type === "function") yield* functionFaults(tool, `tools[${i}]`);
    for (const { type, image_url, file_data, filename } of objectsIn(input)) {
      if (type === "input_image" && !isWholeDataUrl(image_url, "image/"))
        yield "The image data you provided does not represent a valid image.";
      if (type === "input_file" && !(filename && isWholeDataUrl(file_data, "application/pdf")))
        yield "The file you uploaded is badly formatted or corrupted.";
    }
    const has = (type, { call_id }) => input.some((item) => item.type === type && item.call_id === call_id);
    for (const item of input) {
      if (item.type === "function_call" && !has("function_call_output", item))
        yield `No tool output found for function call ${item.call_id}.`;
      if (item.type === "function_call_output" && !has("function_call", item))
        yield `No tool call found for function call output with call_id ${item.call_id}.`;
      const isStored = item.type === "item_reference" || (item.type === "reasoning" && !item.encrypted_content);
      if (isStored && body.store === false)
        yield `Item with id '${item.id}' not found. Items are not persisted when \`store\` is set to false.`;
    }
  },

  error: (message) => ({ error: { message, type: "invalid_request_error", param: null, code: null } }),

  reply: (reply, { body }) => (body.reasoning?.summary ? reply : without(reply, "reasoning")),
};

/** An organisation that OpenAI has not verified. */
export const unverified = {
  ...openai,
  *faults(request) {
    yield* openai.faults(request);
    if (request.body.reasoning?.summary) yield "Your organization must be verified to generate reasoning summaries.";
  },
};
