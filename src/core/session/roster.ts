// Where a task runs: on this host, or on a worker of a pool.
import type { AgentConfig } from "../../../protocol/config.ts";
import { ANY_POOL, POOL_NAME } from "../../../protocol/enums.ts";
import { RookeryError } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/format/text.ts";
import { instanceKey, type Task } from "../state/state.ts";
import type { Agent } from "./backend.ts";
import { findAgent, type Setup, usableAgent } from "./services.ts";
import type { Session } from "./session.ts";

const NO_CLUSTER =
  'It needs a worker, and this host has no cluster. Put "cluster": {"nats": URL} in the home\'s config.json, then run `rookery restart`.';

export const PATHS_STAY_HERE =
  "a remote task can't read this machine's paths. Cite the content instead: {{ ID.output }}, {{ inputs.K }} or {{ ref:PATH }}.";

type Row = Pick<AgentConfig, "name"> & Partial<Omit<Agent<"remote">, "kind">>;

/** The worker holds its agent to the mode, and has each side effect journaled here before it happens. */
export function remoteAgent(row: Row, pool: string, { cluster }: Setup["config"]): Agent {
  const { name, description, enabled, readOnly, model, systemPrompt, mcps, timeout, concurrency, tools } = row;
  return {
    ...{ name, description, enabled, model, systemPrompt, mcps, timeout, concurrency, tools },
    kind: "remote",
    pool,
    permissions: readOnly ? "read-only" : row.permissions,
    stateful: true,
    confined: true,
    mediated: true,
    unavailable: cluster ? undefined : NO_CLUSTER,
  };
}

/** In a pool a name means the worker's agent, so it needn't be on this roster. A config here still limits it. */
function agentIn(setup: Setup, name: string, pool: string | undefined): Agent {
  if (pool === undefined) return usableAgent(setup, name);
  const row = findAgent(setup, name);
  if (pool === row?.pool || row?.enabled === false) return usableAgent(setup, name);
  const refuse = (cause: string) => new RookeryError("config_validation_error", cause);
  if (pool !== ANY_POOL && !POOL_NAME.test(pool))
    throw refuse(`"${oneLine(pool)}" is no pool's name: use 1 to 64 letters, digits, _ and -.`);
  if (!/^\w[\w.-]{0,63}$/.test(name)) throw refuse(`"${oneLine(name)}" is no agent's name.`);
  if (!setup.config.cluster) throw refuse(`"${name}" can't run. ${NO_CLUSTER}`);
  const { permissions, timeout, readOnly } = row ?? {};
  return remoteAgent({ name: row?.name ?? name, permissions, timeout, readOnly }, pool, setup.config);
}

/** The agent for new work. An instance stays where it began, so its follow-ups need name no pool. */
export function agentFor(session: Session, name: string, wanted: { pool?: string; handle?: string }): Agent {
  const { setup, state } = session;
  const key = wanted.handle && instanceKey(findAgent(setup, name)?.name ?? name, wanted.handle);
  const latest = key ? state.instances.get(key)?.latest : undefined;
  const home = latest?.facts.options?.pool;
  const agent = agentIn(setup, name, wanted.pool ?? home);
  if (!latest || latest.facts.agent !== agent.name || agent.pool === home) return agent;
  throw new RookeryError(
    "config_validation_error",
    `${key} lives ${home ? `in the pool "${home}"` : "on the host"}, and can't move. Use a new handle.`,
  );
}

export function agentOf({ setup }: Session, { facts }: Task): Agent {
  return agentIn(setup, facts.agent, facts.options?.pool);
}
