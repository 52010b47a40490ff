// Finds the agents that the user already has.
import { join } from "node:path";
import type { AgentConfig, Config, PresetName } from "../../../protocol/config.ts";
import type { Home } from "../../../records/home.ts";
import type { Environment } from "../../config/environment.ts";
import type { Agent } from "../../core/session/backend.ts";
import { findProgram } from "../find-program.ts";
import { defaultSecrets } from "./account.ts";
import { LAUNCH_COMMANDS, PRESETS, presetNameOf } from "./presets.ts";

type AcpConfig = Extract<AgentConfig, { kind: "acp" }>;

/** Not `home.file`: the workers of a home share its adapters. */
export const adapterDirectory = (home: Home, name: PresetName) => join(home.root, "adapters", name);

/** What `rookery agents add` installed comes before PATH. */
function locate(home: Home, name: PresetName, env: Environment): string | undefined {
  const { command } = PRESETS[name];
  return (
    findProgram(`${adapterDirectory(home, name)}/node_modules/.bin/${command}`, env, "/") ??
    findProgram(command, env, "/")
  );
}

/** A config entry for each known agent on PATH, the presets first. One that lacks its adapter is there to say so. */
export function discoverAgents(home: Home, env: Environment): AcpConfig[] {
  const presets = (Object.keys(PRESETS) as PresetName[]).flatMap((name): AcpConfig[] => {
    const { title, command, args, adapts } = PRESETS[name];
    const isThere = locate(home, name, env) || (adapts && findProgram(adapts, env, "/"));
    return isThere ? [{ name, kind: "acp", description: `${title}, a general coding agent.`, command, args }] : [];
  });
  const others = Object.entries(LAUNCH_COMMANDS).flatMap(([name, [program, ...args]]): AcpConfig[] => {
    const command = findProgram(program, env, "/");
    return command ? [{ name, kind: "acp", description: `The coding agent ${program}.`, command, args }] : [];
  });
  return [...presets, ...others];
}

export function acpAgent(entry: AcpConfig, home: Home, config: Config, env: Environment): Agent<"acp"> {
  const name = presetNameOf(entry);
  if (!name) return { ...entry, stateful: true, confined: Boolean(entry.sandbox) };
  const preset = PRESETS[name];
  const command = entry.command === preset.command ? locate(home, name, { ...env, ...entry.env }) : entry.command;
  const lacking = preset.adapts ? `${preset.title} needs its ACP adapter.` : `${preset.title} is not installed.`;
  const misfit =
    entry.sandbox && !preset.sandbox && `${preset.title} can't run in the sandbox. Remove "sandbox" from its config.`;
  return {
    ...entry,
    preset: name,
    command: command ?? entry.command,
    args: entry.args ?? preset.args,
    passEnv: [...defaultSecrets(preset, { ...env, ...entry.env }), ...(entry.passEnv ?? [])],
    permissions: entry.readOnly ? "read-only" : entry.permissions,
    concurrency: entry.concurrency ?? config.limits.vendorConcurrency,
    usage: entry.usage ?? "turn",
    stateful: true,
    confined: true,
    unavailable: command ? misfit || undefined : `${lacking} Run \`rookery agents add ${name}\`.`,
  };
}
