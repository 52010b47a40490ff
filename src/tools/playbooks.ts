import { oneLine } from "../../protocol/format/text.ts";
import type { playbookTools } from "../../protocol/methods/playbooks.ts";
import type { RunningTurn } from "../core/turn/turn.ts";
import { listPlaybooks, usePlaybook } from "../runs/formats/playbook/library.ts";
import { callKey } from "./call-key.ts";
import type { ToolHandlers } from "./tool.ts";

const MAX_DESCRIBED = 20;

/** The library as a model sees it. In a large one, those whose keywords are in the prompt are the ones described. */
export async function playbookText({ session, prompt }: Pick<RunningTurn, "session" | "prompt">): Promise<string> {
  const usable = (await listPlaybooks(session)).filter(({ mode }) => mode);
  if (!usable.length) return "";
  const said = usable.length > MAX_DESCRIBED ? prompt.toLowerCase() : "";
  const fits = ({ keywords = [] }: (typeof usable)[number]) =>
    Number(keywords.some((word) => said.includes(word.toLowerCase())));
  const lines = usable
    .sort((a, b) => fits(b) - fits(a))
    .map(({ name, description = "", keywords = [], params = {}, blanks = [] }, i) => {
      if (i >= MAX_DESCRIBED) return `- ${name}`;
      const asked = Object.entries(params)
        .filter(([, { type }]) => type !== "secret")
        .map(
          ([key, param]) =>
            `${key} (${param.enum?.join("|") ?? param.type}${param.required ? ", required" : ""}) ${oneLine(param.description ?? "")}`,
        );
      const details = Object.entries({ For: keywords, Params: asked, Fills: blanks }).filter(([, list]) => list.length);
      return [
        `- ${name}: ${oneLine(description, 300)}`,
        ...details.map(([label, list]) => `  ${label}: ${list.join("; ")}`),
      ].join("\n");
    });
  return `\n\nThe playbooks:\n${lines.join("\n")}`;
}

export const playbookToolHandlers: ToolHandlers<keyof typeof playbookTools> = {
  load_playbook: (args, { session, caller }) => usePlaybook(session, caller, args, { key: callKey(caller, args) }),
  create_playbook: async (args, { session, caller }) =>
    (await import("../runs/formats/playbook/create.ts")).createPlaybook(session, caller, args),
};
