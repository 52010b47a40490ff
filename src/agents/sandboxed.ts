// Runs an external agent's own process in the sandbox, if its config asks for that.
import { once } from "node:events";
import { homedir } from "node:os";
import { join } from "node:path";
import { packageFile } from "../../records/package-files.ts";
import type { AgentEnv } from "../core/session/backend.ts";
import { startCommand } from "../core/turn/command.ts";
import type { OwnedProcess } from "../lib/processes.ts";
import { shellQuote } from "../lib/shell-quote.ts";
import { findProgram } from "./find-program.ts";
import { presetOf } from "./vendors/presets.ts";

type ProgramEnv = AgentEnv<"acp" | "cli">;

/** What its process may do to the workdir. Undefined if it runs outside. */
export function sandboxAccess({ agent, mode }: AgentEnv): "read" | "write" | undefined {
  if ((agent.kind !== "acp" && agent.kind !== "cli") || !agent.sandbox || mode === "full") return undefined;
  // Only a preset makes an agent ask before it writes.
  return !agent.readOnly && (mode === "edit" || (mode === "ask" && presetOf(agent))) ? "write" : "read";
}

/** Resolves once an agent's program runs. `ownHosts` gives the addresses at which Rookery serves it. */
export async function startAgent(
  agentEnv: ProgramEnv,
  args: readonly string[],
  env: Record<string, string>,
  ownHosts?: () => Promise<string[]>,
): Promise<OwnedProcess> {
  const { agent, workdir, confinement } = agentEnv;
  const access = sandboxAccess(agentEnv);
  if (!access) {
    const owned = startCommand(agentEnv, agent.command, args, env);
    await once(owned.child, "spawn");
    return owned;
  }
  const preset = presetOf(agent);
  const problem = await confinement?.sandbox?.problem(workdir, env);
  if (!confinement?.sandbox || problem)
    throw new Error(`Its config asks for the sandbox. ${problem ?? "There is none."}`);

  const own = [preset?.sandbox, typeof agent.sandbox === "object" ? agent.sandbox : undefined];
  const listed = (key: "hosts" | "read" | "write") => own.flatMap((needs) => needs?.[key] ?? []);
  const paths = (key: "read" | "write") =>
    listed(key).map((path) => (path.startsWith("~/") ? join(env.HOME || homedir(), path.slice(2)) : path));
  const baseUrl = URL.parse(env[preset?.baseUrl ?? ""] ?? "")?.host;
  const program = findProgram(agent.command, env, workdir) ?? agent.command;
  const scope = {
    ...confinement.rules,
    workdir,
    write: access === "write",
    program,
    readable: [...confinement.records, ...paths("read"), packageFile("src", "agents", "vendors", "settings")],
    state: paths("write"),
    hosts: [
      ...confinement.rules.hosts,
      ...listed("hosts"),
      ...(baseUrl ? [baseUrl] : []),
      ...((await ownHosts?.()) ?? []),
    ],
  };
  return confinement.sandbox.start(scope, `exec ${[program, ...args].map(shellQuote).join(" ")}`, env);
}
