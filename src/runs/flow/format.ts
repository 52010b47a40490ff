import { isRecord } from "../../../protocol/validate.ts";
import type { Document } from "../../core/json-document.ts";
import type { Format } from "../workflows/format.ts";

export const flowFormat: Format = {
  name: "flow",
  claims: ({ document }) => isRecord(document?.value) && "arium" in document.value,
  parse: async (file) => (await import("./flow-workflow.ts")).flowWorkflow(file, file.document as Document),
};
