// The images and PDFs in tools' results.
import type { FilePart, ToolResultPart } from "./messages.ts";
import type { PromptMessage } from "./sdk-messages.ts";

const resultsOf = (message: PromptMessage): ToolResultPart[] => (message.role === "tool" ? message.content : []);

export const toolFiles = (messages: readonly PromptMessage[]): FilePart[] =>
  messages.flatMap(resultsOf).flatMap(({ files = [] }) => files);

/** For an API that takes files only from the user. */
export function withFilesApart(message: PromptMessage): PromptMessage[] {
  const results = resultsOf(message);
  const content = results.flatMap(({ files, toolName, toolCallId }) =>
    files?.length ? [{ type: "text" as const, text: `From the result of ${toolName} (${toolCallId}):` }, ...files] : [],
  );
  if (!content.length) return [message];
  return [
    { role: "tool", content: results.map((result) => ({ ...result, files: undefined })) },
    { role: "user", content },
  ];
}

/** Tells the model of each file that it isn't given. `refusalOf` says why, or nothing for a file to keep. */
export function withoutFiles(message: PromptMessage, refusalOf: (file: FilePart) => string | undefined): PromptMessage {
  if (message.role !== "tool") return message;
  const content = message.content.map((result) => {
    const { kept = [], refused = [] } = Object.groupBy(result.files ?? [], (file) =>
      refusalOf(file) ? "refused" : "kept",
    );
    const notes = refused.map((file) => `\n[You can't see ${file.filename}. ${refusalOf(file)}]`);
    return { ...result, output: { ...result.output, value: result.output.value + notes.join("") }, files: kept };
  });
  return { role: "tool", content };
}
