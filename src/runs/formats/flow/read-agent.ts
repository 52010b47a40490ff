import type { Mode } from "../../../../protocol/enums.ts";
import { entryOf } from "../../../../protocol/objects.ts";
import type { TaskOptions } from "../../../../protocol/task-options.ts";
import { Diagnostics } from "../../../config/diagnostics.ts";
import { checkDocument } from "../../../config/document.ts";
import { parseYamlDocument } from "../../../config/yaml.ts";
import { agentForModel, findAgent, type Setup, usableAgent } from "../../../core/session/services.ts";
import { checkConfinement } from "../../../core/turn/caller.ts";
import type { Worker } from "../../drivers/flow/flow.ts";
import { asText } from "../../drivers/flow/memory.ts";
import { readReferred } from "../../library/resolve-path.ts";
import { objectSchema } from "./parser-schema.ts";
import { askForGrant, fillIn, type Scope } from "./scope.ts";
import { type AgentSyntax, agentFile, type ModelSyntax } from "./syntax.ts";

/** flo-ai's names for providers. `rootflo` is a catalogue, so its ids stand alone and go through `models.aliases`. */
const PROVIDERS: Record<string, string> = { claude: "anthropic", gemini: "google", rootflo: "" };

/** To list one of these is to ask for more than read-only. */
const CHANGING_TOOL = /^(write_file|edit_file|shell|web_fetch|web_search|mcp__.*)$/;

function modelName({ provider = "", name, model_id }: ModelSyntax, setup: Setup): string | undefined {
  const bare = name ?? model_id;
  if (bare === undefined || findAgent(setup, bare) || entryOf(setup.config.models?.aliases ?? {}, bare)) return bare;
  return [entryOf(PROVIDERS, provider.toLowerCase()) ?? provider.toLowerCase(), bare].filter(Boolean).join("/");
}

type Choice = Pick<AgentSyntax, "agent" | "model" | "settings" | "base_url">;

/** The roster agent and model for an agent node or a router. */
export async function workerFor(
  choice: Choice,
  atMost: Mode,
  options: TaskOptions,
  diagnostics: Diagnostics,
  scope: Scope,
) {
  const { setup } = scope.invocation.session;
  const named = choice.model && modelName(choice.model, setup);
  const { agent, model } = choice.agent
    ? { agent: choice.agent, model: named }
    : agentForModel(setup, named ?? "workflow");
  // A file can be checked, and saved, on a machine that has no model.
  const lack = scope.invocation.checkOnly && findAgent(setup, agent)?.unavailable;
  if (!lack) await diagnostics.attempt(() => checkConfinement(usableAgent(setup, agent), atMost));
  else if (!scope.needs.agents.has(agent)) scope.needs.notices.push(`"${agent}" can't run yet. ${lack}`);
  scope.needs.agents.add(agent);
  if (choice.base_url || choice.model?.base_url || choice.model?.api_key) {
    diagnostics.notice("base_url and api_key are not applied. Addresses and keys come from providers in config.json.");
  }
  const { temperature, max_tokens: maxOutputTokens } = { ...choice.model, ...choice.settings };
  const sampling = (temperature ?? maxOutputTokens) === undefined ? undefined : { temperature, maxOutputTokens };
  return { agent, atMost, options: { ...options, model, sampling } } satisfies Worker;
}

function instructionsOf(agent: Omit<AgentSyntax, "name">, diagnostics: Diagnostics, scope: Scope): string | undefined {
  const [role, job] = (["role", agent.job === undefined ? "prompt" : "job"] as const).map(
    (key) => agent[key] && fillIn(agent[key], diagnostics.at(key), scope).trim(),
  );
  const examples = (agent.examples ?? []).map(
    ({ input, output }) => `Example input:\n${input}\nExample output:\n${asText(output)}`,
  );
  const stepwise = agent.settings?.reasoning_pattern === "COT" && "Work through it step by step before you answer.";
  return [role && `Your role: ${role}`, job, stepwise, ...examples].filter(Boolean).join("\n\n") || undefined;
}

/** An agent with a job has only the tools that it lists. One without is a roster agent, and keeps its own. */
async function readDefinition(agent: AgentSyntax, diagnostics: Diagnostics, scope: Scope): Promise<Worker> {
  const hasJob = Boolean(agent.job ?? agent.prompt);
  if (
    !hasJob &&
    !agent.agent &&
    !findAgent(scope.invocation.session.setup, agent.name) &&
    (agent.model || agent.role)
  ) {
    diagnostics.problem(`the agent "${agent.name}" needs a job.`);
    return { agent: agent.name };
  }
  const tools = agent.tools?.map(({ name }) => name) ?? (hasJob && !agent.agent ? [] : undefined);
  agent.tools?.forEach((tool, i) => {
    if (Object.keys(tool).length > 1) diagnostics.at("tools", i).notice("only a tool's name is applied.");
  });
  askForGrant(scope.needs, agent.permissions);
  const atMost = agent.permissions ?? (tools?.some((tool) => CHANGING_TOOL.test(tool)) ? "ask" : "read-only");
  const options = {
    systemPrompt: instructionsOf(agent, diagnostics, scope),
    isolation: agent.isolation,
    tools,
    schema: agent.parser && objectSchema(agent.parser.fields, diagnostics.at("parser", "fields")),
  };
  const choice = hasJob ? agent : { ...agent, agent: agent.agent ?? agent.name };
  return workerFor(choice, atMost, options, diagnostics, scope);
}

export async function readAgent(
  agent: AgentSyntax,
  diagnostics: Diagnostics,
  scope: Scope,
): Promise<Worker | undefined> {
  const { name, yaml_config, yaml_file } = agent;
  if ([agent.job ?? agent.prompt, yaml_config, yaml_file].filter((way) => way !== undefined).length > 1) {
    return diagnostics.problem("give only one of job, yaml_config and yaml_file.");
  }
  if (yaml_config === undefined && yaml_file === undefined) return readDefinition(agent, diagnostics, scope);
  const at = diagnostics.at(yaml_file === undefined ? "yaml_config" : "yaml_file");
  return at.attempt(async () => {
    const referrer = { path: scope.file.path, isUser: false };
    const file = yaml_file === undefined ? undefined : readReferred(scope.invocation.session, yaml_file, referrer);
    const firstLine = file ? 1 : Number(at.location.split(":").at(-2)) + 1;
    const document = await parseYamlDocument(file?.path ?? scope.file.path, file?.text ?? yaml_config ?? "", firstLine);
    const defined = { ...checkDocument(agentFile, document).agent, ...agent, name };
    return Diagnostics.checking(document, scope.needs.notices, (top) =>
      readDefinition(defined, top.at("agent"), scope),
    );
  });
}
