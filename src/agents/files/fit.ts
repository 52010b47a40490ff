// What an agent file comes to with the models and agents at hand.
import type { AgentConfig, Config } from "../../../protocol/config.ts";
import type { Environment } from "../../config/environment.ts";
import type { AgentType } from "../agent-types.ts";
import { routeFor } from "../models.ts";

const READERS = new Set(["read_file", "list_files", "grep", "git_read"]);

/** Only the builtin agent's calls pass through Rookery one by one. */
export const needsBuiltin = ({ file, tools, rules, maxSteps }: AgentType) =>
  Boolean(file && (tools || rules || maxSteps));

/** Another tool's file names that tool's models. */
function withModelAtHand(type: AgentType, base: AgentConfig, config: Config, env: Environment): AgentType {
  const { model, foreign, notes = [] } = type;
  const isAlias = /^(sonnet|opus|haiku)$/i.test(model ?? "");
  if (!model || !(foreign || isAlias)) return type;
  if (base.kind === "builtin" ? routeFor(model, config, env).route : !foreign) return type;
  return { ...type, model: undefined, notes: [`"${model}" is not at hand, so it uses the default model.`, ...notes] };
}

/** Holds the type to its limits on this base, or says why that can't be done. */
export function fitted(given: AgentType, base: AgentConfig, config: Config, env: Environment): AgentType {
  const type = withModelAtHand(given, base, config, env);
  const { tools, rules, maxSteps, file, notes = [] } = type;
  if (base.kind === "builtin" && !base.pool) return type;
  // A worker takes a list of tools.
  if (!needsBuiltin(type) || ((base.pool || base.kind === "remote") && !rules && !maxSteps)) return type;
  if (tools?.includes("read_file") && tools.every((tool) => READERS.has(tool)) && !rules && !maxSteps)
    return { ...type, permissions: "read-only", notes: [...notes, "Its tools only read, so it is read-only."] };
  const cause = `${file} limits its tools or steps, and "${base.name}" can't be held to that. Connect a model, so that it runs on the builtin agent.`;
  return { ...type, refusal: type.refusal ?? cause };
}
