import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { PresetName } from "../../../protocol/config.ts";
import { messageOf, RookeryError } from "../../../protocol/errors.ts";
import { type Environment, redact, secretValues, withoutSecrets } from "../../config/environment.ts";
import type { Services } from "../../core/session/services.ts";
import { awaitCommand } from "../../lib/run-command.ts";
import { adapterDirectory } from "./discovery.ts";
import { PRESETS } from "./presets.ts";

const INSTALL_SECONDS = 900;
const OUTPUT_SHOWN = 2000;

const underWay = new Map<string, Promise<void>>();

async function install(services: Services, name: PresetName, userEnv: Environment): Promise<void> {
  const { npm, command } = PRESETS[name];
  const { config } = services.setup(undefined, userEnv);
  const env = withoutSecrets(userEnv, config, ["NPM_TOKEN", "NODE_AUTH_TOKEN"]);
  const refuse = (detail: string) => new RookeryError("config_validation_error", `Nothing was installed. ${detail}`);
  const run = async (program: string, args: string[], cwd: string) => {
    const owned = services.processes.start(program, args, { cwd, env });
    const { ok, text } = await awaitCommand(owned, INSTALL_SECONDS, new AbortController().signal)
      .catch((error) => ({ ok: false, text: messageOf(error) }))
      .finally(owned.end);
    if (ok) return;
    throw refuse(`${program} failed:\n${redact(text, secretValues(userEnv, config)).slice(-OUTPUT_SHOWN)}`);
  };
  // An installation that works stays until the new one is whole.
  const directory = adapterDirectory(services.home, name);
  const draft = `${directory}.new`;
  try {
    mkdirSync(draft, { recursive: true });
    writeFileSync(join(draft, "package.json"), "{}");
    await run("npm", ["install", "--no-audit", "--no-fund", "--save-exact", `${npm.name}@${npm.version}`], draft);
    if (!existsSync(join(draft, "node_modules", ".bin", command))) throw refuse(`npm left no "${command}".`);
    rmSync(directory, { recursive: true, force: true });
    renameSync(draft, directory);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/** Installs a preset's pinned package into the home. */
export function installPreset(services: Services, name: PresetName, env: Environment): Promise<void> {
  const key = adapterDirectory(services.home, name);
  return underWay.getOrInsertComputed(key, () => install(services, name, env).finally(() => underWay.delete(key)));
}
