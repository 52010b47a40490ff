// What programs need from a hidden home in order to run.
import { existsSync, readdirSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { realPath } from "../../lib/files.ts";

/** Runtimes, downloaded packages and git's settings. Their neighbours, such as `.cargo/credentials.toml`, stay hidden. */
const IN_HOME = [
  ".gitconfig",
  ".config/git/config",
  ".config/git/ignore",
  ".config/git/attributes",
  ".rustup",
  ".cargo/registry",
  ".cargo/git",
  "go/pkg/mod",
  ".m2/repository",
  ".tool-versions",
  ".asdf/installs",
  ".asdf/plugins",
  ".volta/tools",
  ".local/lib",
  ".local/share/mise",
  ".local/share/uv/python",
  ".cache/node/corepack",
  ".cache/ms-playwright",
];

/** The installation that a folder of programs belongs to, or else nothing. */
function installationOf(directory: string, home: string): string[] {
  const packages = /^.*?\/node_modules(?=\/|$)/.exec(directory);
  if (packages) return [packages[0]];
  const prefix = dirname(directory);
  if (!/^(s?bin|shims)$/.test(basename(directory)) || prefix === home || prefix === join(home, ".local")) return [];
  return ["lib", "libexec"].some((name) => existsSync(join(prefix, name))) ? [prefix] : [];
}

function linkTargets(directory: string): string[] {
  try {
    const links = readdirSync(directory, { withFileTypes: true }).filter((entry) => entry.isSymbolicLink());
    return links.map(({ name }) => realPath(join(directory, name)));
  } catch {
    return [];
  }
}

/** `needsOpening` is false for a folder that is in sight anyway, or whose links an agent could have made. */
export function toolchainPaths(path: string, home: string, needsOpening: (directory: string) => boolean): string[] {
  const programs = path.split(delimiter).flatMap((given) => {
    if (!isAbsolute(given) || !needsOpening(given)) return [];
    const directory = realPath(given);
    const linked = linkTargets(directory).flatMap((file) => [file, ...installationOf(dirname(file), home)]);
    return [given, directory, ...installationOf(directory, home), ...linked];
  });
  return [...programs, ...IN_HOME.map((name) => join(home, name))];
}
