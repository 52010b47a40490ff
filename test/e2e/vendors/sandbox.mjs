// Installs the vendors' agents apart from the project, and runs a program where they can reach only loopback.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { createHost } from "rookery";
import { PRESETS } from "../../../src/agents/vendors/presets.ts";

const CACHE = join(homedir(), ".cache", "rookery-dev", "agents");

/** Installs as `rookery agents add` does, and returns a PATH of only these agents and Node. */
export async function installAgents(names) {
  const host = await createHost({ home: CACHE, env: {} });
  const path = [dirname(process.execPath)];
  try {
    for (const agent of names ?? Object.keys(PRESETS)) {
      const { name, version } = PRESETS[agent].npm;
      const modules = join(CACHE, "adapters", agent, "node_modules");
      const manifest = join(modules, name, "package.json");
      if (!existsSync(manifest) || JSON.parse(readFileSync(manifest, "utf8")).version !== version) {
        console.error(`Installing ${name}@${version} in ${CACHE}`);
        await host.call("subagents.install", { agent, env: { ...process.env } });
      }
      path.push(join(modules, ".bin"));
    }
  } finally {
    await host.close();
  }
  return path.join(delimiter);
}

/** Runs a Node script in a network namespace of its own, with none of the user's variables but PATH. */
export function runOffline(args, agentsPath, stdio = "inherit") {
  const unshare = process.getuid() === 0 ? ["--net"] : ["--net", "--map-current-user", "--keep-caps"];
  const PATH = [process.env.PATH, "/usr/sbin", "/sbin"].join(delimiter);
  const env = { PATH, NO_COLOR: process.env.NO_COLOR, AGENTS_PATH: agentsPath };
  const inside = (...command) => [...unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", ...command];
  if (spawnSync("unshare", inside("true"), { env, stdio: "inherit" }).status !== 0)
    throw new Error(
      "The agents run only in a network namespace. That takes Linux, `unshare`, `ip`, and root or user namespaces.",
    );
  return spawnSync("unshare", inside(process.execPath, ...args), { env, stdio, encoding: "utf8" });
}
