import { isRecord } from "../../../protocol/validate.ts";
import type { Format } from "../workflows/format.ts";

export const stepFormat: Format = {
  name: "steps",
  claims: ({ document }) =>
    isRecord(document?.value) && ("steps" in document.value || "execution_mode" in document.value),
  parse: async (file) => (await import("./step-workflow.ts")).parseStepWorkflow(file),
};

export const playbookFormat: Format = {
  name: "playbook",
  claims: ({ path }) => /\.md$/i.test(path),
  parse: async (file) => (await import("../playbooks/playbook.ts")).parsePlaybook(file),
};
