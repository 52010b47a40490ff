// What the core needs from the parts above it. `host.ts` fills this in.

import { type Config, MODEL_ROLES } from "../../../protocol/config.ts";
import type { Mode } from "../../../protocol/enums.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import { oneLine, suggest } from "../../../protocol/format/text.ts";
import type { Home } from "../../../records/home.ts";
import type { Environment, Secret } from "../../config/environment.ts";
import type { FileReport } from "../../config/setup-files.ts";
import type { Trust } from "../../config/trust.ts";
import type { Log } from "../../lib/log.ts";
import type { Processes } from "../../lib/processes.ts";
import type { Timers } from "../../lib/timers.ts";
import type { Verdict } from "../state/entries.ts";
import type { Task } from "../state/state.ts";
import type { Agent, Backend } from "./backend.ts";
import type { Hooks } from "./hooks.ts";
import type { Session } from "./session.ts";
import type { Slots } from "./slots.ts";

/** The config and roster that hold in one directory and environment. */
export interface Setup {
  config: Config;
  agents: ReadonlyMap<string, Agent>;
  aliases: ReadonlyMap<string, string>;
  /** The agent that holds the main conversation. It may be unavailable. */
  host: Agent;
  /** In a session's setup, also those of its files. */
  secrets: readonly Secret[];
  files: readonly FileReport[];
  notices: readonly string[];
}

/** What a child process's ROOKERY_TOKEN stands for. */
export interface Scope {
  sessionId: string;
  mode: Mode;
  depth: number;
  /** The instance that holds it, unless its process is shared. */
  instance?: string;
  /** The task that holds it, if its agent has no instances. */
  task?: string;
}

export interface Services {
  readonly home: Home;
  readonly log: Log;
  readonly processes: Processes;
  readonly slots: Slots;
  readonly trust: Trust;
  readonly timers: Timers;
  readonly hooks: readonly Hooks[];
  now(): number;
  /** Checks a reply against what its task's options ask for. */
  review(session: Session, task: Task, signal: AbortSignal): Promise<Verdict>;
  setup(workdir: string | undefined, env: Environment): Setup;
  /** A promise only the first time, while its code loads. */
  backend(kind: Agent["kind"]): Backend | Promise<Backend>;
  /** Tells the loaded backends that a conversation is not needed for now. */
  release(conversation: string): Promise<void>;
  /** The variables by which a child process reaches this host. */
  credentials(scope: Scope): Record<string, string>;
}

export const HOW_TO_CONNECT =
  "Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, run `rookery agents add claude` (or codex) to use your login, or name a model or an agent in config.json.";

export function findAgent(setup: Setup, name: string): Agent | undefined {
  return setup.agents.get(name) ?? setup.agents.get(setup.aliases.get(name) ?? "") ?? pluginAgent(setup, name);
}

/** `plugin:name` is that plugin's agent, or else the agent of that name, such as a copy in the project. */
function pluginAgent(setup: Setup, name: string): Agent | undefined {
  const [, plugin, own] = /^([\w.-]+):(?:[\w.-]+:)?([\w.-]+)$/.exec(name) ?? [];
  const agent = own === undefined ? undefined : (setup.agents.get(`${plugin}.${own}`) ?? setup.agents.get(own));
  return agent?.file ? agent : undefined;
}

/**
 * Wherever a model or a role can be named, so can a roster agent. A role without a model of its own,
 * or no name at all, leaves the choice to `agent`.
 */
export function agentForModel(
  setup: Setup,
  name: string | undefined,
  agent = "general",
): { agent: string; model?: string } {
  const role = MODEL_ROLES.find((each) => each === name);
  const meant = role ? setup.config.models?.[role] : name;
  const other = meant === undefined ? undefined : findAgent(setup, meant);
  if (meant === undefined || !other) return { agent, model: meant };
  const own = findAgent(setup, agent);
  if (own === other || !hasFileLimits(own)) return { agent: meant };
  if (role) return { agent };
  throw new RookeryError("config_validation_error", `"${meant}" can't be held to the limits in ${own?.file}.`);
}

/** Its file has limits that would be lost if another agent did its work. */
export function hasFileLimits(agent: Agent | undefined): boolean {
  const tools = agent?.kind === "builtin" && agent.tools;
  return Boolean(agent?.file && (tools || agent.rules || agent.maxSteps || agent.isolation || agent.refusal));
}

/** Those of these names that are on the roster. */
export function agentsNamed(setup: Setup, names: Iterable<string> = []): Agent[] {
  return [...names].flatMap((name) => findAgent(setup, name) ?? []);
}

export function usableAgents({ agents }: Setup): Agent[] {
  return [...agents.values()].filter((agent) => agent.enabled !== false && !agent.unavailable);
}

export function usableAgent(setup: Setup, name: string): Agent {
  const agent = findAgent(setup, name);
  if (!agent) {
    const usable = usableAgents(setup);
    const choices = suggest(
      name,
      usable.map((row) => row.name),
    );
    throw new RookeryError("config_validation_error", `There is no agent "${oneLine(name)}". ${choices}`);
  }
  if (agent.enabled === false) {
    throw new RookeryError(
      "config_validation_error",
      `The agent "${name}" is disabled. Set "enabled": true in its config.`,
    );
  }
  if (agent.unavailable) throw new RookeryError("model_not_available", `"${name}" can't run. ${agent.unavailable}`);
  return agent;
}
