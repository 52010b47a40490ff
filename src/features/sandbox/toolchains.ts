// What programs need from a hidden home in order to run.
import { existsSync, lstatSync, readdirSync, readlinkSync } from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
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

const isLink = (path: string) => lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();

/** The folders of the links on the way to a program. A link can't be mounted by itself. */
function foldersOnTheWay(path: string): string[] {
  if (!isLink(path)) return [];
  const folder = realPath(dirname(path));
  return [folder, ...foldersOnTheWay(resolve(folder, readlinkSync(path)))];
}

/** A program, what it links to, and the installation of that. */
export function programPaths(program: string, home: string): string[] {
  if (!existsSync(program)) return [];
  const file = realPath(program);
  return [file, ...foldersOnTheWay(program), ...installationOf(dirname(file), home)];
}

function linksIn(directory: string): string[] {
  try {
    const links = readdirSync(directory, { withFileTypes: true }).filter((entry) => entry.isSymbolicLink());
    return links.map(({ name }) => join(directory, name));
  } catch {
    return [];
  }
}

/** `needsOpening` is false for a folder that is in sight anyway, or whose links an agent could have made. */
export function toolchainPaths(path: string, home: string, needsOpening: (directory: string) => boolean): string[] {
  const programs = path.split(delimiter).flatMap((given) => {
    if (!isAbsolute(given) || !needsOpening(given)) return [];
    const directory = realPath(given);
    const linked = linksIn(directory).flatMap((link) => programPaths(link, home));
    return [given, directory, ...installationOf(directory, home), ...linked];
  });
  return [...programs, ...IN_HOME.map((name) => join(home, name))];
}
