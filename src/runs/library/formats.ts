import { isRecord } from "../../../protocol/objects.ts";
import type { Document } from "../../config/document.ts";
import { parsePlaybook } from "../formats/playbook/playbook.ts";
import type { Format, WorkflowFile } from "./format.ts";

const hasKey = ({ document }: WorkflowFile, key: string) => isRecord(document?.value) && key in document.value;

/** The first that claims a file reads it. */
export const formats: Format[] = [
  {
    name: "steps",
    claims: (file) => hasKey(file, "steps") || hasKey(file, "execution_mode"),
    parse: async (file) => (await import("../formats/steps/format.ts")).parseStepWorkflow(file),
  },
  {
    name: "playbook",
    claims: ({ path }) => /\.md$/i.test(path),
    parse: parsePlaybook,
  },
  {
    name: "flow",
    claims: (file) => hasKey(file, "arium"),
    parse: async (file) =>
      (await import("../formats/flow/flow-workflow.ts")).flowWorkflow(file, file.document as Document),
  },
  {
    name: "script",
    claims: ({ path }) => /\.m?js$/i.test(path),
    parse: async (file) => (await import("../formats/script/plan.ts")).parseScript(file),
  },
];
