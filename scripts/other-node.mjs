// Some checks need another Node than the one that runs them. This installs conda-forge's build of it, once.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

/** The folder that holds `node` and `npm` of this major version. */
export function otherNode(major) {
  if (process.versions.node.startsWith(`${major}.`)) return dirname(process.execPath);
  const prefix = join(homedir(), ".cache", "rookery-dev", `node-${major}`);
  if (!existsSync(join(prefix, "bin", "node"))) {
    try {
      execFileSync("micromamba", ["create", "-qy", "-p", prefix, "-c", "conda-forge", `nodejs=${major}`], {
        stdio: ["ignore", 2, 2],
      });
    } catch (cause) {
      throw new Error(`This needs Node ${major}. Run it with that Node, or install micromamba to fetch it.`, { cause });
    }
  }
  return join(prefix, "bin");
}
