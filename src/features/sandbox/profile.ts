// What one command may see, write and reach.
import { type Dirent, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { gitControlPaths } from "../../core/session/git-control.ts";
import { GUARDED_NAMES } from "../../core/session/paths.ts";
import type { SandboxScope } from "../../core/turn/command.ts";
import { isInside, realPath } from "../../lib/files.ts";
import { allowedPaths, deniedPaths } from "./path-rules.ts";
import { programPaths, toolchainPaths } from "./toolchains.ts";

export interface Profile {
  workdir: string;
  /** Each is replaced by an empty folder of the command's own. That makes `/tmp` private too. */
  hidden: string[];
  /** Exceptions to `hidden`. */
  readable: string[];
  writable: string[];
  /** Exceptions to `writable`. They needn't exist. */
  guarded: string[];
  hosts: string[];
  deniedHosts: string[];
}

const ALWAYS_HIDDEN = ["/tmp", "/var/tmp", "/run/user", "/home", "/root"];
const MAX_SCANNED_DIRECTORIES = 500;

function entriesOf(directory: string): Dirent[] {
  try {
    return readdirSync(directory, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** Git isn't asked: it would believe a repository that a command had laid out in the workspace. */
function repositoryOf(directory: string): { root: string; gitDirs: string[] } | undefined {
  const dotGit = join(directory, ".git");
  const pointsTo = (file: string) =>
    statSync(file, { throwIfNoEntry: false })?.isFile()
      ? realPath(resolve(dirname(file), readFileSync(file, "utf8").replace("gitdir:", "").trim()))
      : undefined;
  const gitDir = pointsTo(dotGit) ?? dotGit;
  if (existsSync(join(gitDir, "HEAD")))
    return { root: directory, gitDirs: [gitDir, pointsTo(join(gitDir, "commondir")) ?? gitDir] };
  return directory === dirname(directory) ? undefined : repositoryOf(dirname(directory));
}

/** The files that decide what runs later: all names at the top, and those that exist further down. */
function guardedIn(workdir: string): string[] {
  const found = [...GUARDED_NAMES].map((name) => join(workdir, name));
  const queue = [workdir];
  for (const directory of queue) {
    for (const entry of entriesOf(directory)) {
      if (GUARDED_NAMES.has(entry.name.toLowerCase())) found.push(join(directory, entry.name));
      else if (entry.isDirectory() && entry.name !== "node_modules" && queue.length < MAX_SCANNED_DIRECTORIES)
        queue.push(join(directory, entry.name));
    }
  }
  const controls = gitControlPaths(workdir).map((path) => realPath(path));
  return outermost([...found, ...controls.filter((path) => isInside(workdir, path))]);
}

function outermost(paths: string[]): string[] {
  const unique = [...new Set(paths)];
  return unique.filter((path) => !unique.some((other) => other !== path && isInside(other, path)));
}

/** All of `path` but the workdir. The library would mount a readable folder over a writable one inside it. */
function around(workdir: string, path: string): string[] {
  if (isInside(workdir, path)) return [];
  if (!isInside(path, workdir)) return [path];
  return entriesOf(path).flatMap((entry) => (entry.isSymbolicLink() ? [] : around(workdir, join(path, entry.name))));
}

export async function profileFor(
  scope: SandboxScope,
  env: Record<string, string>,
  rookeryHome: string,
  workspaces: readonly string[],
): Promise<Profile> {
  const { workdir, write, program, state = [], hosts, deniedHosts } = scope;
  const home = realPath(env.HOME || homedir());
  const found = repositoryOf(workdir);
  // A repository of the user's dotfiles is no reason to show the home.
  const repository = found && !isInside(found.root, home) ? found : undefined;
  const root = repository?.root ?? workdir;
  const others = workspaces.filter((path) => !isInside(root, path) && !isInside(path, root) && dirname(path) !== "/");
  const privates = [home, realPath(rookeryHome), realPath(tmpdir()), ...ALWAYS_HIDDEN];
  const hidden = [...new Set([...privates, ...others])].filter((path) => path !== "/" && path !== workdir);
  const isHidden = (path: string) => hidden.some((directory) => isInside(directory, path));
  const needsOpening = (path: string) =>
    [path, realPath(path)].some(isHidden) && ![path, realPath(path)].some((each) => isInside(root, each));
  const own = program && needsOpening(program) ? programPaths(program, home) : [];
  const tools = [...own, ...toolchainPaths(env.PATH ?? "", home, needsOpening)].filter(
    (path) => isHidden(path) && existsSync(path) && !privates.some((each) => isInside(realPath(path), each)),
  );
  const readable = outermost([
    root,
    ...(repository?.gitDirs ?? []),
    ...tools,
    ...allowedPaths(scope.allowPaths, workdir),
  ]);
  return {
    workdir,
    hidden: [...hidden, ...(await deniedPaths(scope.denyPaths, workdir))],
    readable: [
      ...(write ? readable.flatMap((path) => around(workdir, path)) : [...readable, workdir]),
      ...scope.readable,
    ],
    writable: write ? [workdir, ...state] : [...state],
    guarded: write ? guardedIn(workdir) : [],
    hosts,
    deniedHosts,
  };
}
