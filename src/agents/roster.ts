import type { AgentConfig, Config } from "../../protocol/config.ts";
import { RookeryError } from "../../protocol/errors.ts";
import { suggest } from "../../protocol/format/text.ts";
import type { Home } from "../../records/home.ts";
import { entryFile } from "../../records/package-files.ts";
import { type Environment, secretValues } from "../config/environment.ts";
import type { SetupFiles } from "../config/setup-files.ts";
import type { Agent } from "../core/session/backend.ts";
import { remoteAgent } from "../core/session/roster.ts";
import type { Setup } from "../core/session/services.ts";
import { type AgentType, configOfType, withShipped } from "./agent-types.ts";
import { fitted, needsBuiltin } from "./files/fit.ts";
import { type Routed, routeFor } from "./models.ts";
import { acpAgent, discoverAgents } from "./vendors/discovery.ts";
import { presetOf } from "./vendors/presets.ts";

const GENERAL = "general";

/** Names that other hosts' prompts and files use. A configured agent of the same name comes first. */
const ALIASES = new Map([
  ...["general-purpose", "raven", "Raven", "Raven-General", "Raven-Code"].map((name) => [name, GENERAL] as const),
  ...["scout", "explore", "Explore"].map((name) => [name, "explorer"] as const),
]);

function surveyorConfig(home: Home): AgentConfig & Pick<Agent, "metered"> {
  return {
    name: "surveyor",
    kind: "acp",
    description: "No model. Reports facts about the directory: changed files, text searches, TODOs, largest files.",
    command: process.execPath,
    args: [entryFile("surveyor"), "--state", home.file("surveyor")],
    readOnly: true,
    metered: true,
  };
}

function withTraits(
  entry: AgentConfig,
  home: Home,
  config: Config,
  env: Environment,
  routes = new Map<string | undefined, Routed>(),
): Agent {
  if (entry.pool) return remoteAgent(entry, entry.pool, config);
  if (entry.kind === "acp") return acpAgent(entry, home, config, env);
  if (entry.kind !== "builtin")
    return {
      ...entry,
      stateful: entry.kind === "cli" && entry.resumeArgs !== undefined,
      confined: entry.kind === "cli" && Boolean(entry.sandbox),
    };
  const { problem } = routes.getOrInsertComputed(entry.model, (model) => routeFor(model, config, env));
  return {
    ...entry,
    permissions: entry.readOnly ? "read-only" : entry.permissions,
    stateful: true,
    confined: true,
    mediated: true,
    metered: true,
    unavailable: problem,
  };
}

export function buildSetup(home: Home, config: Config, env: Environment, files: SetupFiles, types: AgentType[]): Setup {
  const entries = new Map((config.agents ?? []).map((entry) => [entry.name, entry]));
  for (const entry of discoverAgents(home, env)) if (!entries.has(entry.name)) entries.set(entry.name, entry);
  const chosen =
    config.defaultAgent === undefined
      ? firstVendor([...entries.values()], home, config, env)
      : entries.get(config.defaultAgent);
  if (config.defaultAgent !== undefined && config.defaultAgent !== GENERAL && !chosen) {
    throw new RookeryError(
      "config_validation_error",
      `defaultAgent: "${config.defaultAgent}" is not one of the config's agents. ${suggest(config.defaultAgent, [GENERAL, ...entries.keys()])}`,
    );
  }
  // With no default model, a builtin agent that names its own is the only model there is.
  const base = chosen ?? (routeFor(undefined, config, env).route ? undefined : [...entries.values()].find(hasOwnModel));
  const description = "A general agent for any task, on the default agent's backend.";
  const general: AgentConfig = chosen
    ? { ...chosen, name: GENERAL, description }
    : { name: GENERAL, kind: "builtin", model: base?.model, description };
  for (const entry of [general, surveyorConfig(home)]) if (!entries.has(entry.name)) entries.set(entry.name, entry);
  const agents = new Map([...entries].map(([name, entry]) => [name, withTraits(entry, home, config, env)]));
  if (chosen && entries.get(GENERAL) === general) Object.assign(agents.get(GENERAL) as Agent, { basedOn: chosen.name });
  const aliases = new Map<string, string>(ALIASES);
  const builtin = routeFor(undefined, config, env).route && ({ name: GENERAL, kind: "builtin" } as const);
  // Many types share a few models.
  const routes = new Map<string | undefined, Routed>();
  for (const given of withShipped(types)) {
    if (config.agents?.some(({ name }) => name === given.name)) continue;
    if (given.foreign && entries.has(given.name)) {
      files.skip(given.file ?? "", "agent", `"${given.name}" is the name of one of Rookery's agents.`);
      continue;
    }
    const named = entries.get(given.model ?? "");
    const usual = chosen ?? (entries.get(GENERAL) as AgentConfig);
    const on = named ?? ((usual.kind !== "builtin" && !usual.pool && needsBuiltin(given) && builtin) || usual);
    const type = fitted(named ? { ...given, model: undefined } : given, on, config, env);
    const { file, rules, needs, isolation, maxSteps, refusal, notes } = type;
    const agent = withTraits(configOfType(type, on), home, config, env, routes);
    agents.set(agent.name, {
      ...agent,
      ...{ file, rules, needs, isolation, maxSteps, refusal, notes },
      basedOn: on.name,
      requests: type.requests ?? type.permissions,
      unavailable: refusal ?? agent.unavailable,
    });
    if (type.alias) aliases.set(type.alias, type.name);
  }
  const host = agents.get(chosen?.name ?? GENERAL) as Agent;
  if (!host.stateful) {
    throw new RookeryError(
      "config_validation_error",
      `defaultAgent: "${host.name}" is stateless, so it can't hold a conversation.`,
    );
  }
  const lost = (config.agents ?? []).flatMap(({ name, fallback }) =>
    fallback === undefined || agents.has(fallback) || ALIASES.has(fallback)
      ? []
      : [`The fallback of "${name}", "${fallback}", is no agent here. ${suggest(fallback, [...agents.keys()])}`],
  );
  const secrets = secretValues(env, config);
  return { config, agents, aliases, host, secrets, files: files.reports, notices: [...files.notices, ...lost] };
}

/** For someone with a vendor's login and no model key. One that lacks its adapter says so when it is used. */
function firstVendor(entries: AgentConfig[], home: Home, config: Config, env: Environment): AgentConfig | undefined {
  if (
    config.models?.default ||
    routeFor(undefined, config, env).route ||
    entries.some((entry) => hasOwnModel(entry) || entry.name === GENERAL)
  )
    return undefined;
  const vendors = entries.filter((entry) => presetOf(entry) && entry.enabled !== false);
  return vendors.find((entry) => !withTraits(entry, home, config, env).unavailable) ?? vendors[0];
}

function hasOwnModel(entry: AgentConfig): boolean {
  return entry.kind === "builtin" && entry.model !== undefined && entry.enabled !== false;
}
