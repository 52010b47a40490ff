import type { AgentRow, Config } from "../../protocol/config.ts";
import { RookeryError } from "../../protocol/errors.ts";
import { suggest } from "../../protocol/format/text.ts";
import type { Home } from "../../records/home.ts";
import { packageFile } from "../../records/package-files.ts";
import { type Environment, secretValues } from "../config/environment.ts";
import type { Agent } from "../core/session/backend.ts";
import { remoteAgent } from "../core/session/roster.ts";
import type { Setup } from "../core/session/services.ts";
import { type AgentType, rowOfType, SHIPPED_TYPES } from "./agent-types.ts";
import { routeFor } from "./models.ts";
import { acpAgent, discoverAgents } from "./vendors/discovery.ts";
import { presetOf } from "./vendors/presets.ts";

const GENERAL = "general";

/** Names that other hosts' prompts and files use. A row of the same name comes first. */
const ALIASES = new Map([
  ...["general-purpose", "raven", "Raven", "Raven-General", "Raven-Code"].map((name) => [name, GENERAL] as const),
  ...["scout", "explore", "Explore"].map((name) => [name, "explorer"] as const),
]);

function surveyorRow(home: Home): AgentRow & Pick<Agent, "metered"> {
  return {
    name: "surveyor",
    kind: "acp",
    description: "No model. Reports facts about the directory: changed files, text searches, TODOs, largest files.",
    command: process.execPath,
    args: [packageFile("dist", "surveyor.js"), "--state", home.file("surveyor")],
    readOnly: true,
    metered: true,
  };
}

function withTraits(row: AgentRow, home: Home, config: Config, env: Environment): Agent {
  if (row.pool) return remoteAgent(row, row.pool, config);
  if (row.kind === "acp") return acpAgent(row, home, config, env);
  if (row.kind !== "builtin")
    return { ...row, stateful: row.kind === "cli" && row.resumeArgs !== undefined, confined: false };
  const { problem } = routeFor(row.model, config, env);
  return {
    ...row,
    permissions: row.readOnly ? "read-only" : row.permissions,
    stateful: true,
    confined: true,
    mediated: true,
    metered: true,
    unavailable: problem,
  };
}

export function buildSetup(home: Home, config: Config, env: Environment, notices: string[], types: AgentType[]): Setup {
  const rows = new Map((config.agents ?? []).map((row) => [row.name, row]));
  for (const row of discoverAgents(home, env)) if (!rows.has(row.name)) rows.set(row.name, row);
  const chosen =
    config.defaultAgent === undefined
      ? firstVendor([...rows.values()], home, config, env)
      : rows.get(config.defaultAgent);
  if (config.defaultAgent !== undefined && config.defaultAgent !== GENERAL && !chosen) {
    throw new RookeryError(
      "config_validation_error",
      `defaultAgent: "${config.defaultAgent}" is not one of the config's agents. ${suggest(config.defaultAgent, [GENERAL, ...rows.keys()])}`,
    );
  }
  // With no default model, a builtin row that names its own is the only model there is.
  const base = chosen ?? (routeFor(undefined, config, env).route ? undefined : [...rows.values()].find(hasOwnModel));
  const description = "A general agent for any task, on the default agent's backend.";
  const general: AgentRow = chosen
    ? { ...chosen, name: GENERAL, description }
    : { name: GENERAL, kind: "builtin", model: base?.model, description };
  for (const row of [general, surveyorRow(home)]) if (!rows.has(row.name)) rows.set(row.name, row);
  const agents = new Map([...rows].map(([name, row]) => [name, withTraits(row, home, config, env)]));
  if (chosen && rows.get(GENERAL) === general) Object.assign(agents.get(GENERAL) as Agent, { basedOn: chosen.name });
  for (const type of [...SHIPPED_TYPES, ...types]) {
    if (config.agents?.some(({ name }) => name === type.name)) continue;
    const named = rows.get(type.model ?? "");
    const on = named ?? chosen ?? (rows.get(GENERAL) as AgentRow);
    const row = rowOfType(named ? { ...type, model: undefined } : type, on);
    agents.set(row.name, {
      ...withTraits(row, home, config, env),
      basedOn: on.name,
      requests: type.requests ?? type.permissions,
    });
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
  return { config, agents, aliases: ALIASES, host, secrets, notices: [...notices, ...lost] };
}

/** For someone with a vendor's login and no model key. One that lacks its adapter says so when it is used. */
function firstVendor(rows: AgentRow[], home: Home, config: Config, env: Environment): AgentRow | undefined {
  if (
    config.models?.default ||
    routeFor(undefined, config, env).route ||
    rows.some((row) => hasOwnModel(row) || row.name === GENERAL)
  )
    return undefined;
  const vendors = rows.filter((row) => presetOf(row) && row.enabled !== false);
  return vendors.find((row) => !withTraits(row, home, config, env).unavailable) ?? vendors[0];
}

function hasOwnModel(row: AgentRow): boolean {
  return row.kind === "builtin" && row.model !== undefined && row.enabled !== false;
}
