// The sandbox library, in a process of its own. It is one object for a process, installs signal handlers, blocks on
// child processes, and guards files in `process.cwd()`. This process also outlives a killed host long enough to tidy up.
import { mkdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { NetworkConfigSchema, SandboxManager, type SandboxRuntimeConfig } from "@anthropic-ai/sandbox-runtime";
import { JSONRPCServer, type TypedJSONRPCServer } from "json-rpc-2.0";
import { SHELL } from "../../lib/run-command.ts";
import { holdPlaceholders } from "./placeholders.ts";
import type { Profile } from "./profile.ts";

export type HelperMethods = {
  /** The shell line that runs a command in the sandbox. */
  wrap(params: { id: string; profile: Profile; command: string }): string;
  /** The command has ended. Returns the hosts that it was refused. */
  release(params: { id: string }): string[];
};

const [bwrapPath, socatPath = ""] = process.argv.slice(2);
const config: SandboxRuntimeConfig = {
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: [], allowWrite: [], denyWrite: [] },
  // It would search only this process's directory. Each profile names the files to guard.
  ripgrep: { command: "true" },
  bwrapPath,
  socatPath,
};
const ready = SandboxManager.initialize(config);
const vendor = join(dirname(fileURLToPath(import.meta.resolve("@anthropic-ai/sandbox-runtime"))), "..", "vendor");
const running = new Map<string, { deniedHosts: string[]; releasePlaceholders(): void }>();

const literal = (path: string) => ({ path, literal: true as const });
const isHost = (host: string) => NetworkConfigSchema.safeParse({ allowedDomains: [host], deniedDomains: [] }).success;

/** The library has one list of denied hosts, so each command's hold for all that run beside it. */
function denyHosts(): void {
  const deniedDomains = [...new Set([...running.values()].flatMap(({ deniedHosts }) => deniedHosts))];
  if (String(deniedDomains) !== String(SandboxManager.getConfig()?.network.deniedDomains))
    SandboxManager.updateConfig({ ...config, network: { allowedDomains: [], deniedDomains } });
}

const server: TypedJSONRPCServer<HelperMethods> = new JSONRPCServer({ errorListener() {} });

server.addMethod("wrap", async ({ id, profile, command }) => {
  await ready;
  running.set(id, { deniedHosts: profile.deniedHosts, releasePlaceholders: holdPlaceholders(profile.guarded) });
  denyHosts();
  // A path that ends in a slash is an agent's folder, which must exist to be mounted.
  for (const path of profile.writable) if (path.endsWith("/")) mkdirSync(path, { recursive: true, mode: 0o700 });
  SandboxManager.registerCommandNetworkLists(id, { allowedDomains: profile.hosts.filter(isHost) });
  const own = [vendor, socatPath, SandboxManager.getLinuxHttpSocketPath(), SandboxManager.getLinuxSocksSocketPath()];
  const filesystem = {
    denyRead: profile.hidden.map(literal),
    allowRead: [...profile.readable, ...new Set(own)].filter((path) => path !== undefined).map(literal),
    allowWrite: profile.writable.map((path) => literal(resolve(path))),
    // The library opens this folder to every sandbox.
    denyWrite: [...profile.guarded, "/tmp/claude"].map(literal),
  };
  return SandboxManager.wrapWithSandbox(command, SHELL, { filesystem }, undefined, { commandId: id });
});

server.addMethod("release", ({ id }) => {
  running.get(id)?.releasePlaceholders();
  if (!running.delete(id)) return [];
  denyHosts();
  SandboxManager.unregisterCommandNetworkLists(id);
  SandboxManager.cleanupAfterCommand();
  const refusals = SandboxManager.getSandboxViolationStore().getViolationsForCommand(id);
  const hosts = refusals.flatMap(({ line }) => /^deny network-outbound (\S+)/.exec(line)?.[1] ?? []);
  return [...new Set(hosts.map((host) => host.replace(/:(80|443)$/, "")))];
});

async function stop(): Promise<void> {
  await SandboxManager.reset();
  for (const command of running.values()) command.releasePlaceholders();
  process.exit();
}

process.on("SIGTERM", stop);
process.stdout.on("error", stop);
createInterface({ input: process.stdin })
  .on("line", async (line) => process.stdout.write(`${JSON.stringify(await server.receiveJSON(line))}\n`))
  .on("close", stop);
