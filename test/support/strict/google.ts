// Gemini's generateContent.
import { isWholeFile, objectsIn, schemasIn, without } from "./rules.ts";

const SIGNS = /models\/gemini-(3|\w+-latest)/;

function* declarationFaults({ name, parametersJsonSchema: root }, path) {
  if (!/^[a-zA-Z_][\w.:-]{0,127}$/.test(name)) yield `${path}.name: Invalid function name.`;
  if (root.type !== "object") yield `${path}.parameters_json_schema: must describe an object`;
  for (const schema of schemasIn(root))
    if (schema.$ref && Object.keys(without(schema, "$ref", "description", "default")).length)
      yield `Schema.ref '${schema.$ref}' was set alongside unsupported fields.`;
}

export const google = {
  *faults({ body: { contents, tools = [], generationConfig }, url }) {
    const thinking = generationConfig?.thinkingConfig;
    if (thinking && /models\/(gemini-2\.0|gemma-3)/.test(url)) yield "Thinking is not supported by this model.";
    if (thinking?.thinkingLevel && url.includes("gemini-2.5")) yield "Thinking level is not supported for this model.";
    for (const [i, declaration] of (tools[0]?.functionDeclarations ?? []).entries())
      yield* declarationFaults(declaration, `* GenerateContentRequest.tools[0].function_declarations[${i}]`);
    for (const { inlineData, functionResponse } of objectsIn(contents)) {
      if (inlineData && !isWholeFile(inlineData.mimeType, inlineData.data)) yield "Unable to process input image.";
      if (functionResponse?.parts && url.includes("gemini-2"))
        yield "Multimodal function responses are not supported for this model.";
    }
    for (const [i, { parts }] of contents.entries()) {
      if (!parts.length) yield `* GenerateContentRequest.contents[${i}].parts: contents.parts must not be empty.`;
      const calls = parts.filter((part) => part.functionCall);
      if (!calls.length) continue;
      if (contents[i + 1]?.parts.filter((part) => part.functionResponse).length !== calls.length)
        yield "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.";
      if (SIGNS.test(url) && !calls[0].thoughtSignature)
        yield "Function call is missing a thought_signature in functionCall parts.";
    }
  },

  error: (message) => ({ error: { code: 400, message, status: "INVALID_ARGUMENT" } }),

  reply: (reply, { body }) =>
    body.generationConfig?.thinkingConfig?.includeThoughts ? reply : without(reply, "reasoning"),

  event(event, { url }) {
    const call = event.candidates?.[0]?.content?.parts?.find((part) => part.functionCall);
    if (call && SIGNS.test(url)) call.thoughtSignature = "c2lnbmVk";
    return event;
  },
};
